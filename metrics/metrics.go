// Package metrics reports embedded aggregates to Prometheus under the service's
// metric names, so that the alerts and the dashboard in deploy work on them.
package metrics

import (
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/metrics"
)

const module = "github.com/recalc/recalc"

// Aggregate is a *recalc.Aggregate, or a *recalc.Typed of any type.
type Aggregate interface {
	metrics.Aggregate
	Config() recalc.Config
}

// Collector is a prometheus.Collector. Register one for the whole process. The
// zero value is ready, and it is safe for concurrent use.
type Collector struct {
	mu         sync.Mutex
	aggregates []Aggregate
	histograms []prometheus.Collector
}

// Add reports the counters, queues and stores of aggregates from now on. Their
// names must differ. Each scrape asks the store about every queue.
func (c *Collector) Add(aggregates ...Aggregate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.aggregates = append(c.aggregates, aggregates...)
}

// OnFresh returns the Config.OnFresh that feeds an aggregate's
// recalc_freshness_seconds. Call it once for each aggregate.
func (c *Collector) OnFresh(aggregate string) func(wait time.Duration, ids int) {
	histogram, onFresh := metrics.Freshness(aggregate)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.histograms = append(c.histograms, histogram)
	return onFresh
}

// Describe sends nothing, since the queues' metrics come and go with the store.
func (*Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	aggregates, parts := slices.Clone(c.aggregates), slices.Clone(c.histograms)
	c.mu.Unlock()

	parts = append(parts, buildInfo(), metrics.Collector[Aggregate](aggregates))
	stores := map[string][]*store.Store{}
	for _, a := range aggregates {
		cfg := a.Config()
		if stores["cache"] = append(stores["cache"], cfg.Store); cfg.QueueStore != cfg.Store {
			stores["queue"] = append(stores["queue"], cfg.QueueStore)
		}
	}
	for name, group := range stores {
		parts = append(parts, metrics.StoreUp(name, group...))
	}
	for _, part := range parts {
		part.Collect(out)
	}
}

var buildInfo = sync.OnceValue(func() prometheus.Collector {
	version := "devel"
	if info, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(info.Deps, func(m *debug.Module) bool { return m.Path == module }); i >= 0 {
			version = info.Deps[i].Version
		}
	}
	return metrics.BuildInfo(version, "library")
})
