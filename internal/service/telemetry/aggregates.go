package telemetry

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/status"
)

// WatchAggregates reports the aggregates' counters and queues, read at each scrape.
func (m *Metrics) WatchAggregates(aggregates []*recalc.Aggregate) {
	m.registry.MustRegister(aggregateCollector(aggregates))
}

type aggregateCollector []*recalc.Aggregate

// Describe sends nothing, since the queues' metrics come and go with the store.
func (aggregateCollector) Describe(chan<- *prometheus.Desc) {}

func (c aggregateCollector) Collect(out chan<- prometheus.Metric) {
	var wg sync.WaitGroup // asked together, the queues share a round trip
	for _, a := range c {
		wg.Go(func() {
			s := sink{out, a.Name()}
			s.work(a.Stats())
			// Zeros would look like an empty queue, so an unreadable one reports nothing.
			if queue, err := a.Status(context.Background()); err == nil {
				s.queue(queue)
			}
		})
	}
	wg.Wait()
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("recalc_"+name, help, append([]string{"aggregate"}, labels...), nil)
}

var (
	queueIDs      = describe("queue_ids", "Ids in each state, across the fleet.", "state")
	queueDepth    = describe("queue_depth", "What the cap counts: pending, due and retrying.")
	queueCapacity = describe("queue_capacity", "The cap.")
	queueOldest   = describe("queue_oldest_seconds", "Wait of the oldest pending or due id.")
	queueWorkers  = describe("queue_workers", "Replicas that are draining this queue or ready to.")
	queuePaused   = describe("queue_paused", "1 while paused.")
	queueStuck    = describe("queue_stuck", "1 for the reason the queue is not moving.", "cause")

	idsRequested    = describe("ids_requested_total", "Ids in accepted requests.")
	idsDeduplicated = describe("ids_deduplicated_total", "Requested ids that were already waiting: the source calls saved.")
	idsRefused      = describe("ids_refused_total", "Ids in requests that the cap or the store turned away.")
	idsDone         = describe("ids_done_total", "Ids recomputed and stored.")
	idsFailed       = describe("ids_failed_total", "Recomputations that failed.")
	idsParked       = describe("ids_parked_total", "Ids parked as dead.")
	cacheReads      = describe("cache_reads_total", "Reads; skipped ones could not ask the store.", "result")
	fillsRefused    = describe("fills_refused_total", "Loads that were not stored because something newer had begun.")
	loadsTooSlow    = describe("loads_too_slow_total", "Loads of a changing id that outlasted MAX_STALE_SECONDS.")
)

// sink sends one aggregate's samples.
type sink struct {
	out       chan<- prometheus.Metric
	aggregate string
}

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.aggregate}, labels...)...)
}

func (s sink) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), append([]string{s.aggregate}, labels...)...)
}

func (s sink) queue(q status.Queue) {
	for state, n := range map[status.State]int{
		status.Pending: q.Pending, status.Due: q.Due, status.Running: q.Running, status.Retrying: q.Retrying, status.Dead: q.Dead,
	} {
		s.gauge(queueIDs, float64(n), string(state))
	}
	s.gauge(queueDepth, float64(q.Depth))
	s.gauge(queueCapacity, float64(q.Capacity))
	s.gauge(queueOldest, q.OldestSeconds)
	s.gauge(queueWorkers, float64(q.Workers))
	s.gauge(queuePaused, oneIf(q.Paused))
	for _, cause := range []status.Cause{status.Paused, status.NoWorker, status.StoreFull, status.Throttled, status.SourceFailing} {
		s.gauge(queueStuck, oneIf(q.Stuck == cause), string(cause))
	}
}

func (s sink) work(stats recalc.Stats) {
	s.counter(idsRequested, stats.Requested)
	s.counter(idsDeduplicated, stats.Requested-stats.Queued)
	s.counter(idsRefused, stats.Refused)
	s.counter(idsDone, stats.Done)
	s.counter(idsFailed, stats.Failed)
	s.counter(idsParked, stats.Parked)
	s.counter(cacheReads, stats.Hits+stats.NegativeHits, "hit")
	s.counter(cacheReads, stats.Misses, "miss")
	s.counter(cacheReads, stats.Skipped, "skipped")
	s.counter(fillsRefused, stats.RefusedFills)
	s.counter(loadsTooSlow, stats.TooSlow)
}
