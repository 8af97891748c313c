package metrics_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/metrics"
)

func TestAnEmbeddedAggregateHasWhatTheAlertsRead(t *testing.T) {
	t.Parallel()
	server, link := testenv.InMemory(t).Linked(t)
	collector, registry, st := new(metrics.Collector), prometheus.NewPedanticRegistry(), server.Open(t)
	registry.MustRegister(collector)
	var last *recalc.Typed[int]
	for _, name := range []string{"spend", "stock"} {
		var err error
		last, err = recalc.New(recalc.Config{Service: "shop", Name: name, Store: st, BatchDelay: recalc.NoDelay, OnFresh: collector.OnFresh(name)},
			func(context.Context, string) (int, error) { return 1, nil })
		require.NoError(t, err)
		collector.Add(last)
	}
	scrape := func() map[string]float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		sums := map[string]float64{}
		for _, f := range families {
			for _, m := range f.GetMetric() {
				sums[f.GetName()] += m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
		return sums
	}

	_, err := last.Enqueue(t.Context(), "a", "b")
	require.NoError(t, err)
	require.Subset(t, scrape(), map[string]float64{
		"recalc_build_info": 1, "recalc_store_up": 1, "recalc_queue_depth": 2, "recalc_queue_capacity": 20_000, "recalc_ids_requested_total": 2,
	})

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- last.Run(ctx) }()
	testenv.Await(t, "both ids to be timed", func() bool { return scrape()["recalc_freshness_seconds"] == 2 })
	stop()
	require.NoError(t, <-stopped)

	link.Refuse()
	testenv.Await(t, "the store to be reported down", func() bool { return scrape()["recalc_store_up"] == 0 })
}

func TestOnlyTheirImportersLinkPrometheusOrTheMemoryStore(t *testing.T) {
	t.Parallel()
	const module = "github.com/recalc/recalc"
	for pkg, unwanted := range map[string]string{
		"":                      "prometheus|miniredis|opentelemetry",
		"/cache":                "prometheus|miniredis|opentelemetry",
		"/metrics":              "miniredis",
		"/clients/store/memory": "prometheus",
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pkg).Output()
		require.NoError(t, err)
		require.Contains(t, string(deps), "go-redis")
		require.NotRegexp(t, unwanted, string(deps), pkg)
	}
}
