package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recalc/recalc/clients/store"
)

// These are close together just above the default window of 5 s.
var freshnessBuckets = []float64{.05, .25, .5, 1, 2.5, 5, 5.5, 6, 7.5, 10, 15, 30, 60, 120, 300, 900, 3600}

// BuildInfo reports that the process is there, and what it is.
func BuildInfo(version, role string) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "recalc_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version, "role": role},
	}, func() float64 { return 1 })
}

// StoreUp reports whether all of stores are usable, under the label store=name.
func StoreUp(name string, stores ...*store.Store) prometheus.Collector {
	unusable := func(s *store.Store) bool { return s.Down() || s.Refusal() != nil }
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "recalc_store_up", Help: "0 while the store is marked down or refuses recalc.", ConstLabels: prometheus.Labels{"store": name},
	}, func() float64 { return OneIf(!slices.ContainsFunc(stores, unusable)) })
}

// Freshness returns an aggregate's histogram, and the Config.OnFresh that feeds it.
func Freshness(aggregate string) (_ prometheus.Collector, onFresh func(wait time.Duration, ids int)) {
	histogram := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "recalc_freshness_seconds", Help: "Time from request to stored value, per id.",
		Buckets: freshnessBuckets, ConstLabels: prometheus.Labels{"aggregate": aggregate},
	})
	return histogram, func(wait time.Duration, ids int) {
		for range ids {
			histogram.Observe(wait.Seconds())
		}
	}
}
