package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/service/dashboard"
)

func TestServesOnlyItsFilesUnderAStrictPolicy(t *testing.T) {
	for path, want := range map[string]struct {
		status int
		kind   string
	}{
		"/ui/":                {http.StatusOK, "text/html"},
		"/ui/app.js":          {http.StatusOK, "text/javascript"},
		"/ui/base.css":        {http.StatusOK, "text/css"},
		"/ui/icon.svg":        {http.StatusOK, "image/svg+xml"},
		"/ui/missing.js":      {http.StatusNotFound, "text/plain"},
		"/ui/../dashboard.go": {http.StatusBadRequest, "text/plain"},
	} {
		reply := httptest.NewRecorder()
		dashboard.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Equal(t, want.status, reply.Code, path)
		assert.Contains(t, reply.Header().Get("Content-Type"), want.kind, path)
		assert.Regexp(t, "^default-src 'none';.* require-trusted-types-for 'script'", reply.Header().Get("Content-Security-Policy"), path)
	}
}
