package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/status"
)

// concrete fills in a route's parameters.
var concrete = strings.NewReplacer("{name}", spend, "{id}", "a", "*", "").Replace

func TestEachTokenOpensExactlyItsRoutes(t *testing.T) {
	r := newRig(t, nil)
	open := []string{"GET /health", "GET /ready", "GET /metrics", "GET /openapi.json", "GET /ui/"}
	anyone := append([]string{postCategories, getCategory + "a"}, open...)
	read := []string{getSpend + "a", "GET /v1/aggregates/spend/values", "GET /v1/queues", "GET /v1/queues/spend"}
	passed := func(header string) (lines []string) {
		for _, route := range r.server.routes {
			if rep := r.do(concrete(route.name), "", header); rep.status != http.StatusUnauthorized && rep.status != http.StatusForbidden {
				lines = append(lines, concrete(route.name))
			}
		}
		return lines
	}
	assert.ElementsMatch(t, open, passed("Authorization: "))
	assert.Len(t, passed(r.bearer(jwt.MapClaims{"scope": "recalc:admin"})), len(r.server.routes)-1, "no token opens the webhook")
	for _, c := range []struct {
		claims jwt.MapClaims
		more   []string
	}{
		{jwt.MapClaims{}, nil},
		{jwt.MapClaims{"scope": "recalc:read"}, read},
		{jwt.MapClaims{"scope": "recalc:read:spend"}, read},
		{jwt.MapClaims{"scope": "recalc:read:other recalc:enqueue:other"}, []string{"GET /v1/queues"}},
		{jwt.MapClaims{"scope": "recalc:enqueue:spend"}, []string{postSpend}},
		{jwt.MapClaims{"type": "service", "sub": "orders"}, append([]string{postSpend}, read...)},
		{jwt.MapClaims{"type": "service", "sub": "shop"}, nil},
	} {
		assert.ElementsMatch(t, append(c.more, anyone...), passed(r.bearer(c.claims)), c.claims)
	}
	assert.NotContains(t, r.do("GET /v1/queues", "", r.bearer(jwt.MapClaims{"scope": "recalc:read:spend"})).body, categories)
}

func TestARefusedCallerIsToldWhy(t *testing.T) {
	r := newRig(t, nil)
	const line = "GET /v1/queues/nothing"
	rep := r.do(line, "", "Authorization: Basic YTpi")
	refused(t, rep, status.Unauthenticated, "Bearer")
	assert.Equal(t, "Bearer", rep.header.Get("WWW-Authenticate"))
	refused(t, r.do(line, "", "Authorization: bearer  "+r.admin), status.NotFound, `"nothing"`)
	// On the same connection, which has just seen the good token.
	refused(t, r.do(line, "", "Authorization: Bearer "+r.admin[:len(r.admin)-4]+"AAAA"), status.InvalidToken, "signature")
	refused(t, r.do(line, "", r.bearer(jwt.MapClaims{"exp": time.Now().Unix() - 1})), status.InvalidToken, "expired")
	refused(t, r.do(line, "", r.bearer(nil)), status.Forbidden, "recalc:read")
	refused(t, r.do("GET /v1/aggregates/spend/values/7", "", r.bearer(jwt.MapClaims{"scope": "recalc:read:other"})), status.Forbidden, "scope recalc:read:spend")
}

func TestUnknownPathsAndMethods(t *testing.T) {
	r := newRig(t, nil)
	for _, path := range []string{"/", "/v1/category-stats/", "/v1/category-stats/a/b", "/v1/queues//pause", "/v1/queues/spend/dead/a/b/c/d"} {
		refused(t, r.do("GET "+path, ""), status.NotFound, "/openapi.json")
	}
	rep := r.do("PUT /v1/queues/spend/settings", "{}")
	refused(t, rep, status.MethodNotAllowed, "PATCH")
	assert.Equal(t, "GET, PATCH, DELETE", rep.header.Get("Allow"))

	rep = r.do("HEAD /health", "")
	assert.Equal(t, http.StatusOK, rep.status)
	assert.Empty(t, rep.body)
	assert.Equal(t, "ui/", r.do("GET /ui", "").header.Get("Location"))
	assert.Equal(t, "page /ui/app.js", r.do("GET /ui/app.js", "").body)
}

func TestTraceIDsAreKeptOrMinted(t *testing.T) {
	r := newRig(t, nil)
	longest := strings.Repeat("x", 128)
	for _, line := range []string{"GET /health", "GET /nothing", "GET /metrics", "GET /ui/", getCategory + "a"} {
		assert.Equal(t, longest, r.do(line, "", "x-trace-id: "+longest).header.Get("x-trace-id"), line)
	}
	minted := map[string]bool{}
	for _, unfit := range []string{"", longest + "x", "tab\there", "é"} {
		id := r.do("GET /health", "", "x-trace-id: "+unfit).header.Get("x-trace-id")
		assert.Regexp(t, "^[0-9a-f]{32}$", id)
		minted[id] = true
	}
	assert.Len(t, minted, 4)
}

func TestNothingOpenShowsAnIDOrGrowsWithRequests(t *testing.T) {
	r := newRig(t, nil)
	r.do(postSpend, `{"ids":["s3cret"]}`)
	for _, line := range []string{getSpend + "broken-s3cret", "GET /s3cret", "S3CRET /health", "GET /v1/queues/s3cret"} {
		r.do(line, "")
	}
	for _, path := range []string{"/health", "/ready", "/metrics", "/openapi.json"} {
		assert.NotContains(t, strings.ToLower(r.do("GET "+path, "").body), "s3cret")
	}
	assert.Contains(t, r.do("GET /metrics", "").body, `recalc_http_requests_total{route="GET /v1/aggregates/{name}/values/{id}",status="502"} 1`)
}

func TestAPanicFailsOneRequest(t *testing.T) {
	r := newRig(t, nil, func(r *rig) { r.server.routes[0].serve = func(*exchange) error { panic("a fault") } })
	rep := r.do(getCategory+"a", "")
	refused(t, rep, status.Internal, "trace id")
	assert.Contains(t, r.log.String(), rep.header.Get("x-trace-id"))
	require.Equal(t, http.StatusOK, r.do(getSpend+"a", "").status)
	assert.Zero(t, r.server.limits.reads.used.Load())
}
