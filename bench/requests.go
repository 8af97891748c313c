package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
	"github.com/recalc/recalc/bench/internal/rig"
	"github.com/recalc/recalc/bench/internal/source"
)

// hammer runs a load for a second, so that pools fill and Node.js compiles,
// and then for the timed stretch. Each request counts as perRequest ops.
func (t *trial) hammer(r *replica, load rig.Load, op string, perRequest int) (warm, timed rig.Outcome, err error) {
	load.Token, load.Duration = t.token, time.Second
	if warm, err = t.Generate(load); err != nil {
		return warm, timed, err
	}
	load.Duration, load.First = t.session.duration, warm.Succeeded+warm.Failed+2*load.Connections
	m, err := t.startMeter(r)
	if err != nil {
		return warm, timed, err
	}
	if timed, err = t.Generate(load); err != nil {
		return warm, timed, err
	}
	if timed.Succeeded == 0 {
		return warm, timed, fmt.Errorf("no request succeeded, and %d failed", timed.Failed)
	}
	if timed.Failed > 0 {
		t.faults = append(t.faults, fmt.Sprintf("%d requests failed, beside the %d that count", timed.Failed, timed.Succeeded))
	}
	t.recordRate(op+"s/s", timed.Succeeded*perRequest, timed.Took)
	_, err = m.stop(op, timed.Succeeded*perRequest, timed.CPU)
	return warm, timed, err
}

// enqueue posts new ids to a replica that drains none.
func enqueue(perRequest, connections int) func(*trial) error {
	return func(t *trial) error {
		r, err := t.start(apiOnly)
		if err != nil {
			return err
		}
		load := rig.Load{URL: r.url("/v1/recalculations"), Mode: rig.Enqueue, Count: perRequest, Connections: connections}
		warm, timed, err := t.hammer(r, load, "id", perRequest)
		if err != nil {
			return err
		}
		t.record(results.Metric{Name: "p99", Unit: "ms", Less: true}, millis(timed.P99))
		if t.contender.Ceiling() {
			return nil
		}
		// A request that failed, or was under way when a load ended, may have been queued.
		sure, unsure := warm.Succeeded+timed.Succeeded, warm.Failed+timed.Failed+2*connections
		return r.verifyQueued(sure*perRequest, (sure+unsure)*perRequest)
	}
}

// read goes round values that are in the store.
func read(t *trial) error {
	r, err := t.start()
	if err != nil {
		return err
	}
	ids := numbers(0, t.scaled(t.ids))
	load := func() error {
		return t.timeReads(r, rig.Load{URL: r.url("/v1/category-stats/"), Mode: rig.Read, Count: len(ids), Connections: 64}, 1)
	}
	if t.contender.Ceiling() {
		return load()
	}
	calls, err := r.verifyReads(ids)
	if err != nil {
		return err
	}
	if err := load(); err != nil {
		return err
	}
	if _, err := r.verifyReads(ids); err != nil {
		return err
	}
	if extra := t.source.Totals().Calls - calls; extra > 0 {
		t.faults = append(t.faults, fmt.Sprintf("%d reads went to the source", extra))
	}
	if t.embedded {
		return nil
	}
	// A copy in the process would outlive this.
	t.source.Change(0)
	err = errors.Join(t.verify(ids[1:]), t.store.Client.Del(t, job.Key(job.Aggregate, source.ID(0))).Err())
	_, stale := r.verifyReads(ids[:1])
	return errors.Join(err, stale)
}

// timeReads also gives the rate for each CPU second, which the load's own share of the cores does not lower.
func (t *trial) timeReads(r *replica, load rig.Load, perRequest int) error {
	if _, _, err := t.hammer(r, load, "read", perRequest); err != nil {
		return err
	}
	t.record(results.Metric{Name: "for each CPU second of service and store", Unit: "reads"}, 1e6/(t.cost.Contender+t.cost.Store))
	return nil
}

// readMany goes round values that are in the store, 50 in each request.
func readMany(t *trial) error {
	const path, perRequest = "/v1/aggregates/" + job.Aggregate + "/values", 50
	r, err := t.start()
	if err != nil {
		return err
	}
	ids := numbers(0, max(t.scaled(t.ids), perRequest))
	calls, err := r.verifyReads(ids)
	if err != nil {
		return err
	}
	if err := t.timeReads(r, rig.Load{URL: r.url(path), Mode: rig.ReadMany, Count: len(ids), Connections: 64}, perRequest); err != nil {
		return err
	}
	query := url.Values{}
	for _, n := range ids[:perRequest] {
		query.Add("id", source.ID(n))
	}
	reply, err := get[struct{ Values map[string]json.RawMessage }](r, path+"?"+query.Encode())
	for _, n := range ids[:perRequest] {
		err = cmp.Or(err, t.source.Check(n, reply.Values[source.ID(n)]))
	}
	if extra := t.source.Totals().Calls - calls; extra > 0 {
		t.faults = append(t.faults, fmt.Sprintf("%d reads went to the source", extra))
	}
	return err
}

// memory weighs the store before and after ids are queued.
func memory(t *trial) error {
	r, err := t.start(apiOnly)
	if err != nil {
		return err
	}
	weigh := func(ids []int) (int, error) {
		// The server updates its account of clients' buffers once a second.
		if err := errors.Join(r.post(ids), t.Sleep(1100*time.Millisecond)); err != nil {
			return 0, err
		}
		return t.store.DataBytes()
	}
	// The first ids open connections and load scripts.
	const first = 2000
	count := t.scaled(t.ids)
	before, err := weigh(numbers(0, first))
	if err != nil {
		return err
	}
	after, err := weigh(numbers(first, count))
	if err != nil {
		return err
	}
	t.record(results.Metric{Unit: "bytes", Less: true}, float64(after-before)/float64(count))
	return r.verifyQueued(first+count, first+count)
}

// enqueueBehind posts to a queue that is already deep.
func enqueueBehind(t *trial) error {
	r, err := t.start(apiOnly)
	if err != nil {
		return err
	}
	backlog, count := t.scaled(t.backlog), t.scaled(t.ids)
	if err := errors.Join(t.store.WatchScripts(), r.post(numbers(0, backlog))); err != nil {
		return err
	}
	m, err := t.startMeter(r)
	if err != nil {
		return err
	}
	if err := r.post(numbers(backlog, count)); err != nil {
		return err
	}
	took, err := m.stop("id", count, 0)
	t.recordRate("ids/s", count, took)
	return errors.Join(err, t.recordLongestScript(), r.verifyQueued(backlog+count, backlog+count))
}
