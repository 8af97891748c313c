package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHoldAndTheBackgroundLaneAreShownAndResumeLiftsTheHold(t *testing.T) {
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer source.Close()
	o := newOperator(t, "PRODUCTS_SERVICE_URL="+source.URL)
	o.expect("get Q a", exitFailure)
	o.awaitStatus("THROTTLED")
	o.expect("status", exitUnhealthy, "gets no call until", "recalc resume categoryStats")

	o.expect("enqueue Q --background later", 0)
	require.Regexp(t, `later +background`, o.expect("ids Q", 0))
	o.expect("inspect Q later", 0, "waits in the background lane", "But the source asked for a pause")
	o.expect("resume Q", 0, "lifted the hold")
}
