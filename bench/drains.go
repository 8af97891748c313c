package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
	"github.com/recalc/recalc/bench/internal/rig"
	"github.com/recalc/recalc/bench/internal/source"
)

// latestIDs is how many ids are watched for the end of a drain.
const latestIDs = 500

// drain has one worker empty a queue that was filled before it started.
func drain(t *trial) error {
	if t.contender.Ceiling() {
		return drainCeiling(t)
	}
	count := t.scaled(t.ids)
	if err := t.fill(count); err != nil {
		return err
	}
	return t.drainFilled(count)
}

// drainAhead times the first ids of a deep queue.
func drainAhead(t *trial) error {
	count := t.scaled(t.ids)
	if err := errors.Join(t.fill(count+t.scaled(t.backlog)), t.store.WatchScripts()); err != nil {
		return err
	}
	return errors.Join(t.drainFilled(count), t.recordLongestScript())
}

// fill queues ids through a replica that is near the store, and then gone.
func (t *trial) fill(count int) error {
	r, err := t.start(apiOnly, noWindow, "CACHE_URL=redis://"+t.store.Addr)
	if err != nil {
		return err
	}
	defer r.Kill()
	return r.post(numbers(0, count))
}

// drainFilled leaves the first tenth untimed, while pools fill and Node.js compiles.
func (t *trial) drainFilled(count int) error {
	worker, err := t.launch(workerOnly, noWindow)
	if err != nil {
		return err
	}
	warm := count / 10
	if _, err := t.source.AwaitServed(t, warm); err != nil {
		return err
	}
	return t.timeDrain(warm, count, func() error { return nil }, worker)
}

// timeDrain times begin and all that follows until count values are stored, then checks them.
// The source has served warm of them already.
func (t *trial) timeDrain(warm, count int, begin func() error, workers ...*replica) error {
	m, err := t.startMeter(workers...)
	if err != nil {
		return err
	}
	if err := begin(); err != nil {
		return err
	}
	ids, err := t.source.AwaitServed(t, count)
	if err != nil {
		return err
	}
	// Looking for every id would add to the time, so the clock stops when the
	// latest are there. It runs on if another turns out to be later still.
	if _, err := t.awaitStored(ids[max(len(ids)-latestIDs, 0):]); err != nil {
		return err
	}
	took, err := m.stop("id", count-warm, 0)
	if err != nil {
		return err
	}
	waited, err := t.awaitStored(ids)
	if waited {
		took = time.Since(m.began)
	}
	t.recordRate("ids/s", count-warm, took)
	return errors.Join(err, t.verify(ids))
}

// drainCeiling fetches the drain's replies and does nothing with them: with
// net/http's client, or with wrk to find the limit of the source itself.
func drainCeiling(t *trial) error {
	const duration = time.Second
	path, perCall := "/v1/products?category="+source.ID(0), 1
	if t.bulk {
		perCall = idsPerRequest
		path = "/v1/products?categories=" + source.ID(0) + strings.Repeat(","+source.ID(1), perCall-1)
	}
	if t.contender == results.Source {
		o, err := t.Generate(rig.Load{URL: t.source.URL + path, Token: t.token, Mode: rig.Get, Count: 1, Connections: job.Concurrency, Duration: duration})
		if o.Failed > 0 {
			return fmt.Errorf("%d calls failed", o.Failed)
		}
		t.recordRate("ids/s", o.Succeeded*perCall, o.Took)
		return err
	}
	r, err := t.start("FETCH=" + path)
	if err != nil {
		return err
	}
	m, err := t.startMeter(r)
	if err != nil {
		return err
	}
	before := t.source.Totals().Calls
	if err := t.Sleep(duration); err != nil {
		return err
	}
	count := (t.source.Totals().Calls - before) * perCall
	if count == 0 {
		return errors.New("the source got no call")
	}
	took, err := m.stop("id", count, 0)
	t.recordRate("ids/s", count, took)
	return err
}

// replicas posts to a fleet that is running, behind a source too slow for CPU to matter.
func replicas(n int) func(*trial) error {
	return func(t *trial) error {
		fleet := make([]*replica, n)
		for i := range fleet {
			var err error
			if fleet[i], err = t.start(noWindow); err != nil {
				return err
			}
		}
		count := t.scaled(t.ids)
		return t.timeDrain(0, count, func() error { return fleet[0].post(numbers(0, count)) }, fleet...)
	}
}

// manyAggregates spreads the same work over more queues, and then watches them idle.
func manyAggregates(t *trial) error {
	r, err := t.start(noWindow)
	if err != nil {
		return err
	}
	count := t.scaled(t.ids)
	if err := t.timeDrain(0, count, func() error { return r.post(numbers(0, count)) }, r); err != nil {
		return err
	}
	r.Kill()
	return idle(t)
}

// idle watches a replica that has nothing to do, under the default window.
func idle(t *trial) error {
	r, err := t.start()
	if err != nil {
		return err
	}
	if err := t.Sleep(t.session.duration / 2); err != nil { // what it does at its start is over by then
		return err
	}
	before, err := t.store.Commands()
	own, store, watched := rig.CPU(r.Process), rig.CPU(t.store.Processes...), 2*t.session.duration
	if err := errors.Join(err, t.Sleep(watched)); err != nil {
		return err
	}
	after, err := t.store.Commands()
	t.record(results.Metric{Name: "commands when idle", Unit: "a second", Less: true}, float64(after-before)/watched.Seconds())
	share := func(whose string, used time.Duration) {
		t.record(results.Metric{Name: whose + " when idle", Unit: "% of a core", Less: true}, 100*used.Seconds()/watched.Seconds())
	}
	share("recalc", rig.CPU(r.Process)-own)
	share("the store", rig.CPU(t.store.Processes...)-store)
	return err
}

// sweep runs from the request for one until every listed id has its value.
func sweep(t *trial) error {
	r, err := t.start(noWindow)
	if err != nil {
		return err
	}
	// A replica polls for sweeps from its start, so a request straight after would always be lucky or unlucky.
	if err := t.Sleep(rand.N(time.Second)); err != nil {
		return err
	}
	return t.timeDrain(0, t.scaled(t.ids), func() error {
		_, err := r.call(http.MethodPost, queuePath+"/sweep", []byte("{}"))
		return err
	}, r)
}

// embedded posts and drains without a server. Only HTTP can see that store.
func embedded(t *trial) error {
	r, err := t.start(noWindow)
	if err != nil {
		return err
	}
	ids := numbers(0, t.scaled(t.ids))
	m, err := t.startMeter(r)
	if err != nil {
		return err
	}
	if err := r.post(ids); err != nil {
		return err
	}
	if _, err := t.source.AwaitServed(t, len(ids)); err != nil {
		return err
	}
	if err := r.awaitIdle(); err != nil {
		return err
	}
	took, err := m.stop("id", len(ids), 0)
	t.recordRate("ids/s", len(ids), took)
	calls, wrong := r.verifyReads(ids)
	if calls > 0 {
		return fmt.Errorf("%d values were not stored", calls)
	}
	return errors.Join(err, wrong)
}
