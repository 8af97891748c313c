// Package telemetry is recalc's metrics, traces and log.
//
// Every label is bounded, and none holds an id. A request pays for one counter
// and one histogram that were resolved at start; everything else is read when
// Prometheus asks.
package telemetry

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/metrics"
)

var latencyBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60}

// Metrics is one replica's registry.
type Metrics struct {
	Connections     prometheus.Gauge
	ConnectionsShed prometheus.Counter

	registry       *prometheus.Registry
	httpDuration   *prometheus.HistogramVec
	sourceRequests *prometheus.CounterVec
	sourceDuration *prometheus.HistogramVec
}

// NewMetrics returns a registry with the process's own metrics.
func NewMetrics(version, role string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	registry.MustRegister(metrics.BuildInfo(version, role))
	return &Metrics{
		registry: registry,
		Connections: add.NewGauge(prometheus.GaugeOpts{
			Name: "recalc_http_connections", Help: "Open connections.",
		}),
		ConnectionsShed: add.NewCounter(prometheus.CounterOpts{
			Name: "recalc_http_connections_shed_total", Help: "Connections closed to make room for new ones.",
		}),
		httpDuration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "recalc_http_request_duration_seconds", Help: "Time to answer a request.", Buckets: latencyBuckets,
		}, []string{"route"}),
		sourceRequests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "recalc_source_requests_total", Help: "Requests to the source, one per page or query.",
		}, []string{"aggregate", "outcome"}),
		sourceDuration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "recalc_source_request_duration_seconds", Help: "Time until the source's reply began, or its query ended.", Buckets: latencyBuckets,
		}, []string{"aggregate"}),
	}
}

// Handler serves the metrics. Each scrape asks the store about every queue.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// WatchStore reports whether s is usable, under the label store=name.
func (m *Metrics) WatchStore(name string, s *store.Store) {
	m.registry.MustRegister(metrics.StoreUp(name, s))
}

// WatchAggregates reports the aggregates' counters and queues, read at each scrape.
func (m *Metrics) WatchAggregates(aggregates []*recalc.Aggregate) {
	m.registry.MustRegister(metrics.Collector[*recalc.Aggregate](aggregates))
}

// Route counts the requests of one HTTP route.
type Route struct {
	desc     *prometheus.Desc
	duration prometheus.Observer
	byStatus [600]atomic.Uint64
}

// Route registers a route's metrics.
func (m *Metrics) Route(name string) *Route {
	r := &Route{
		desc:     prometheus.NewDesc("recalc_http_requests_total", "Requests answered.", []string{"status"}, prometheus.Labels{"route": name}),
		duration: m.httpDuration.WithLabelValues(name),
	}
	m.registry.MustRegister(r)
	return r
}

// Observe counts a request.
func (r *Route) Observe(status int, took time.Duration) {
	r.byStatus[status].Add(1)
	r.duration.Observe(took.Seconds())
}

// Describe implements prometheus.Collector.
func (r *Route) Describe(out chan<- *prometheus.Desc) { out <- r.desc }

// Collect implements prometheus.Collector.
func (r *Route) Collect(out chan<- prometheus.Metric) {
	for status := range r.byStatus {
		if n := r.byStatus[status].Load(); n > 0 {
			out <- prometheus.MustNewConstMetric(r.desc, prometheus.CounterValue, float64(n), strconv.Itoa(status))
		}
	}
}

// roundTripper adapts a function to http.RoundTripper.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Source counts and times the requests that next sends to an aggregate's source.
func (m *Metrics) Source(aggregate string, next http.RoundTripper) http.RoundTripper {
	counter := func(outcome string) prometheus.Counter { return m.sourceRequests.WithLabelValues(aggregate, outcome) }
	failed, throttled := counter("error"), counter("429")
	byClass := []prometheus.Counter{2: counter("2xx"), 3: counter("3xx"), 4: counter("4xx"), 5: counter("5xx")}
	duration := m.sourceDuration.WithLabelValues(aggregate)
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		start := time.Now()
		resp, err := next.RoundTrip(r)
		duration.Observe(time.Since(start).Seconds())
		switch {
		case err != nil:
			failed.Inc()
		case resp.StatusCode == http.StatusTooManyRequests:
			throttled.Inc()
		default:
			byClass[min(max(resp.StatusCode/100, 2), 5)].Inc()
		}
		return resp, err
	})
}

// Queries returns the function that counts and times an aggregate's SQL queries.
func (m *Metrics) Queries(aggregate string) func(took time.Duration, err error) {
	answered, failed := m.sourceRequests.WithLabelValues(aggregate, "ok"), m.sourceRequests.WithLabelValues(aggregate, "error")
	duration := m.sourceDuration.WithLabelValues(aggregate)
	return func(took time.Duration, err error) {
		duration.Observe(took.Seconds())
		if err != nil {
			failed.Inc()
		} else {
			answered.Inc()
		}
	}
}

// Freshness returns the function that records how long groups of an aggregate's ids waited.
func (m *Metrics) Freshness(aggregate string) func(wait time.Duration, ids int) {
	histogram, onFresh := metrics.Freshness(aggregate)
	m.registry.MustRegister(histogram)
	return onFresh
}
