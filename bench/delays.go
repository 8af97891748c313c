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
	t.record(results.Metric{Unit: "s", Less: true}, time.Since(killed).Seconds())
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
		return t.recordDelays(func(n int) (time.Duration, error) {
			due := time.Now().Add(window)
			err := t.postAndAwait(r, n)
			return time.Since(due), errors.Join(err, t.verify([]int{n}))
		})
	}
}

// postAndAwait returns once a new id has its value. It does not poll until the source has been asked.
func (t *trial) postAndAwait(r *replica, n int) error {
	if err := r.post([]int{n}); err != nil {
		return err
	}
	if err := t.source.AwaitServing(t, n); err != nil {
		return err
	}
	_, err := t.awaitStored([]int{n})
	return err
}

// recordDelays measures one id after another, from 0 on.
func (t *trial) recordDelays(measure func(n int) (time.Duration, error)) error {
	pauses := rand.New(rand.NewPCG(1, 1))
	var delays []float64
	for n := range 1 + max(int(float64(t.ids)*t.session.scale), 2) {
		// Uneven pauses meet a polling worker in every phase.
		if err := t.Sleep(time.Duration(20+pauses.IntN(150)) * time.Millisecond); err != nil {
			return err
		}
		delay, err := measure(n)
		if err != nil {
			return err
		}
		delays = append(delays, millis(delay))
	}
	// The first id opens connections, and does not count.
	t.record(results.Metric{Name: "median delay", Unit: "ms", Less: true}, results.Median(delays[1:]))
	t.record(results.Metric{Name: "worst", Unit: "ms", Less: true}, slices.Max(delays[1:]))
	return nil
}

// backfill posts live changes while a long list drains at the source's rate limit.
func backfill(t *trial) error {
	const firstListed = 1_000_000 // past every live id
	r, err := t.start(noWindow)
	if err != nil {
		return err
	}
	// -scale does not shorten the list, which must outlast the live changes.
	if err := r.postTo(numbers(firstListed, t.backlog), true); err != nil {
		return err
	}
	// By then any burst that a limiter allows is spent.
	if _, err := t.source.AwaitServed(t, 3*t.rate/2); err != nil {
		return err
	}
	began, before := time.Now(), t.source.Totals().Calls
	if err := t.recordDelays(func(n int) (time.Duration, error) {
		posted := time.Now()
		err := t.postAndAwait(r, n)
		return time.Since(posted), errors.Join(err, t.verify([]int{n}))
	}); err != nil {
		return err
	}
	t.record(results.Metric{Name: "source calls", Unit: "a second"}, float64(t.source.Totals().Calls-before)/time.Since(began).Seconds())
	return nil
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
	t.record(results.Metric{Name: "left stale", Unit: "ids", Less: true}, float64(len(stale)))
	return err
}
