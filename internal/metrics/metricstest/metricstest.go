// Package metricstest shows tests the metrics of a queue in a given state. Some
// series exist only while there is a warning, a pass or an outbox.
package metricstest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/metrics"
	"github.com/recalc/recalc/status"
)

// Troubled returns a queue that has every series.
func Troubled() status.Queue {
	return status.Queue{
		Name: "troubled", Background: 18000, LagSeconds: 72,
		Source: status.Source{Pace: 42.5, HeldUntil: new(time.Now().Add(time.Hour))},
		Pass:   &status.Pass{Done: 12000, Total: 30000, SecondsLeft: new(360.0), LastError: "404"},
		Outbox: &status.Outbox{Rows: 7, OldestSeconds: 3, SetAside: 2},
		Warnings: []status.Warning{
			{Kind: "failing_ids", Message: "one"}, {Kind: "failing_ids", Message: "another"}, {Kind: "forgotten_ids"},
		},
	}
}

// Scrape returns the metrics of q in the text format.
func Scrape(t *testing.T, q status.Queue) string {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector[fixed]{{q}})
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	return reply.Body.String()
}

// fixed is an aggregate whose queue never changes.
type fixed struct{ queue status.Queue }

func (f fixed) Name() string                                 { return f.queue.Name }
func (fixed) Stats() recalc.Stats                            { return recalc.Stats{} }
func (f fixed) Status(context.Context) (status.Queue, error) { return f.queue, nil }
