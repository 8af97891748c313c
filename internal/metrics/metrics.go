// Package metrics turns what aggregates report into Prometheus samples.
package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/status"
)

// Aggregate is what a Collector reads. *recalc.Aggregate is one.
type Aggregate interface {
	Name() string
	Stats() recalc.Stats
	Status(context.Context) (status.Queue, error)
}

// Collector reports its aggregates' counters and queues, read at each scrape.
type Collector[A Aggregate] []A

// Describe sends nothing, since the queues' metrics come and go with the store.
func (Collector[A]) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector[A]) Collect(out chan<- prometheus.Metric) {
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
	queueDepth    = describe("queue_depth", "What the cap counts: the live ids, pending and due.")
	queueCapacity = describe("queue_capacity", "The cap.")
	queueOldest   = describe("queue_oldest_seconds", "Wait of the oldest pending or due id.")
	queueWorkers  = describe("queue_workers", "Replicas that are draining this queue or ready to.")
	queuePaused   = describe("queue_paused", "1 while paused.")
	queueStuck    = describe("queue_stuck", "1 for the reason the queue is not moving.", "cause")
	queueLag      = describe("queue_lag_seconds", "Age of the oldest posted change that is not yet stored, through any retries.")
	queueWarnings = describe("queue_warnings", "Warnings in force, by kind.", "kind")

	sourcePace = describe("source_learned_pace", "Calls a second that the fleet keeps to after being throttled; 0 if it has not been.")
	sourceHold = describe("source_hold_seconds", "Time left of a pause that the source asked for.")

	passRunning = describe("pass_running", "1 while a pass over every id is under way or owed.")
	passListed  = describe("pass_listed_ids", "Ids that the pass has listed so far.")
	passDone    = describe("pass_done_ids", "Ids that the pass has finished.")
	passLeft    = describe("pass_left_seconds", "Time that the pass still needs, while it moves.")
	passFailing = describe("pass_listing_failed", "1 while the pass's latest listing has failed.")

	outboxRows     = describe("outbox_rows", "Changes in PostgreSQL that are yet to be relayed.")
	outboxOldest   = describe("outbox_oldest_seconds", "Age of the oldest of those changes.")
	outboxSetAside = describe("outbox_set_aside_keys", "Keys that could not be relayed.")

	idsRequested    = describe("ids_requested_total", "Ids in accepted requests.")
	idsDeduplicated = describe("ids_deduplicated_total", "Requested ids that were already waiting: the source calls saved.")
	idsRefused      = describe("ids_refused_total", "Ids in requests that the cap or the store turned away.")
	idsDone         = describe("ids_done_total", "Ids recomputed and stored.")
	idsFailed       = describe("ids_failed_total", "Recomputations that failed.")
	idsParked       = describe("ids_parked_total", "Ids that used up their attempts and became dead.")
	idsForgotten    = describe("ids_forgotten_total", "Dead ids dropped to make room for others.")
	unannounced     = describe("changed_without_request_total", "Values that background work found changed, although nobody had posted their id.")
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
		status.Pending: q.Pending, status.Due: q.Due, status.Running: q.Running, status.Retrying: q.Retrying,
		status.Background: q.Background, status.Dead: q.Dead,
	} {
		s.gauge(queueIDs, float64(n), string(state))
	}
	s.gauge(queueDepth, float64(q.Depth))
	s.gauge(queueCapacity, float64(q.Capacity))
	s.gauge(queueOldest, q.OldestSeconds)
	s.gauge(queueWorkers, float64(q.Workers))
	s.gauge(queuePaused, OneIf(q.Paused))
	for _, cause := range []status.Cause{status.Paused, status.NoWorker, status.StoreFull, status.Throttled, status.SourceFailing} {
		s.gauge(queueStuck, OneIf(q.Stuck == cause), string(cause))
	}
	s.gauge(queueLag, q.LagSeconds)
	s.warnings(q.Warnings)
	s.source(q.Source)
	s.pass(q.Pass)
	if q.Outbox != nil {
		s.gauge(outboxRows, float64(q.Outbox.Rows))
		s.gauge(outboxOldest, q.Outbox.OldestSeconds)
		s.gauge(outboxSetAside, float64(q.Outbox.SetAside))
	}
}

// warnings counts them by kind, since two samples with the same labels would fail the scrape.
func (s sink) warnings(warnings []status.Warning) {
	byKind := map[string]float64{}
	for _, w := range warnings {
		byKind[w.Kind]++
	}
	for kind, n := range byKind {
		s.gauge(queueWarnings, n, kind)
	}
}

func (s sink) source(source status.Source) {
	var hold time.Duration
	if source.HeldUntil != nil {
		hold = max(time.Until(*source.HeldUntil), 0)
	}
	s.gauge(sourceHold, hold.Seconds())
	s.gauge(sourcePace, source.Pace)
}

func (s sink) pass(p *status.Pass) {
	s.gauge(passRunning, OneIf(p != nil))
	if p == nil {
		return
	}
	s.gauge(passListed, float64(p.Total))
	s.gauge(passDone, float64(p.Done))
	s.gauge(passFailing, OneIf(p.LastError != ""))
	if p.SecondsLeft != nil {
		s.gauge(passLeft, *p.SecondsLeft)
	}
}

// OneIf is a condition as a gauge's value.
func OneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (s sink) work(stats recalc.Stats) {
	s.counter(idsRequested, stats.Requested)
	s.counter(idsDeduplicated, stats.Requested-stats.Queued)
	s.counter(idsRefused, stats.Refused)
	s.counter(idsDone, stats.Done)
	s.counter(idsFailed, stats.Failed)
	s.counter(idsParked, stats.Parked)
	s.counter(idsForgotten, stats.DeadDropped)
	s.counter(unannounced, stats.Unannounced)
	s.counter(cacheReads, stats.Hits+stats.NegativeHits, "hit")
	s.counter(cacheReads, stats.Misses, "miss")
	s.counter(cacheReads, stats.Skipped, "skipped")
	s.counter(fillsRefused, stats.RefusedFills)
	s.counter(loadsTooSlow, stats.TooSlow)
}
