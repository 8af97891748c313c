package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
)

// recovery kills a replica in the middle of its loads, and times their ids'
// values with another replica standing by. No timeout or lease is tuned.
func recovery(t *trial) error {
	t.source.Hold(true)
	victim, err := t.start()
	if err != nil {
		return err
	}
	ids := numbers(0, job.Concurrency)
	if err := victim.post(ids); err != nil {
		return err
	}
	if err := t.source.AwaitCall(t); err != nil {
		return err
	}
	t.source.Hold(false)
	if _, err := t.start(); err != nil {
		return err
	}
	killed := time.Now()
	victim.Kill()
	t.idle()
	if _, err := t.source.AwaitServed(t, len(ids)); err != nil {
		return err
	}
	if _, err := t.awaitStored(ids); err != nil {
		return err
	}
	t.record(results.Metric{Unit: "s", Less: true, Goal: t.goal}, time.Since(killed).Seconds())
	return t.verify(ids)
}

func windowOf(d time.Duration) string { return fmt.Sprint("BATCH_DELAY_SECONDS=", d.Seconds()) }

// freshness posts one id at a time to an idle system, and times its value from
// the window's end. With split, the worker is not the process that was told.
func freshness(window time.Duration, split bool) func(*trial) error {
	return func(t *trial) error {
		role := "ROLE=all"
		if split {
			role = apiOnly
			if _, err := t.start(workerOnly, windowOf(window)); err != nil {
				return err
			}
		}
		r, err := t.start(role, windowOf(window))
		if err != nil {
			return err
		}
		// The first id opens connections, and does not count.
		ids := numbers(0, 1+max(int(float64(t.ids)*t.session.scale), 2))
		pauses := rand.New(rand.NewPCG(1, 1))
		var late []float64
		for n := range ids {
			// Uneven pauses meet a polling worker in every phase.
			if err := t.Sleep(time.Duration(20+pauses.IntN(150)) * time.Millisecond); err != nil {
				return err
			}
			due := time.Now().Add(window)
			if err := r.post(ids[n : n+1]); err != nil {
				return err
			}
			if _, err := t.source.AwaitServed(t, n+1); err != nil {
				return err
			}
			if _, err := t.awaitStored(ids[n : n+1]); err != nil {
				return err
			}
			late = append(late, millis(time.Since(due)))
		}
		t.record(results.Metric{Name: "median lateness", Unit: "ms", Less: true}, results.Median(late[1:]))
		t.record(results.Metric{Name: "worst", Unit: "ms", Less: true, Limit: new(50.0)}, slices.Max(late[1:]))
		return t.verify(ids)
	}
}

// skew changes ids at 2,000 a second, a few of them nearly all the time. A
// contender can save calls by being late or by losing changes, so both are shown.
func skew(t *trial) error {
	const tick, perTick = 10 * time.Millisecond, 20
	r, err := t.start(windowOf(time.Second))
	if err != nil {
		return err
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, uint64(t.ids-1))
	ticks, changed, began := int(2*t.session.duration/tick), map[int]bool{}, time.Now()
	for i := range ticks {
		ids := map[int]bool{}
		for range perTick {
			n := int(zipf.Uint64())
			t.source.Change(n)
			ids[n], changed[n] = true, true
		}
		if err := errors.Join(r.post(slices.Collect(maps.Keys(ids))), t.Sleep(time.Until(began.Add(time.Duration(i+1)*tick)))); err != nil {
			return err
		}
	}
	if err := r.awaitIdle(); err != nil {
		return err
	}
	stale, err := t.wrong(slices.Collect(maps.Keys(changed)))
	if t.contender == results.Recalc && len(stale) > 0 {
		return stale[0]
	}
	totals := t.source.Totals()
	t.record(results.Metric{Name: "source calls", Unit: "per 1,000 changes", Less: true}, 1000*float64(totals.Calls)/float64(ticks*perTick))
	t.record(results.Metric{Name: "mean wait of a change", Unit: "ms", Less: true}, millis(totals.Waited)/float64(max(totals.Changes, 1)))
	t.record(results.Metric{Name: "left stale", Unit: "ids", Less: true, Limit: new(0.0)}, float64(len(stale)))
	return err
}
