package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/queue"
)

const (
	// linger is how long a result waits for others to share its round trips.
	linger = 5 * time.Millisecond
	// settleRetry is the pause before repeating a settle that failed.
	settleRetry = 100 * time.Millisecond
)

// finishLoop stores and settles results as they come, until ctx ends.
func (w *Worker) finishLoop(ctx context.Context) {
	steps := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		w.mu.Lock()
		waiting, more := len(w.results), w.loading > 0
		w.mu.Unlock()
		switch {
		case waiting == 0 && len(w.unsettled) == 0:
			sleep.OrWake(ctx, time.Hour, w.finished)
			continue
		case more && waiting < w.cfg.BatchSize:
			sleep.OrWake(ctx, linger, w.finished)
		}
		if w.finish(steps) != nil {
			sleep.For(ctx, settleRetry)
		}
	}
}

// finish stores the values that are waiting and settles their ids. Those that
// it cannot settle stay claimed, for the next call.
func (w *Worker) finish(ctx context.Context) error {
	w.mu.Lock()
	results := w.results
	w.results = make([]result, 0, min(len(results), w.cfg.BatchSize))
	w.mu.Unlock()

	w.fill(ctx, results)
	w.unsettled = append(w.unsettled, results...)
	if len(w.unsettled) == 0 {
		return nil
	}
	verdicts := make([]queue.Verdict, len(w.unsettled))
	for i, r := range w.unsettled {
		verdicts[i] = queue.Verdict{Token: r.claim.Token, ID: r.lease.ID, Outcome: r.Outcome}
		if r.Err != nil {
			verdicts[i].Error = r.Err.Error()
		}
	}
	settled, err := w.cfg.Queue.Settle(ctx, verdicts)
	w.noteSettled(settled, verdicts)
	if err != nil {
		return err
	}
	w.forget(w.unsettled)
	clear(w.unsettled)
	w.unsettled = w.unsettled[:0]
	return nil
}

// errNoValue stands for the result of an id that has nothing to store.
var errNoValue = errors.New("no value")

// fill stores the values among results, changes the outcome of each that was
// not stored, and releases the leases left over.
func (w *Worker) fill(ctx context.Context, results []result) {
	leases, values := make([]entries.Lease, len(results)), make([]load.Result, len(results))
	for i, r := range results {
		if leases[i], values[i].Value = r.lease, r.value; r.Outcome != outcome.Done {
			values[i].Err = errNoValue
		}
	}
	stored := w.cfg.Entries.Finish(ctx, leases, values)

	maxStale := w.cfg.Limits().MaxStale
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, filled := range stored {
		r := &results[i]
		w.unstored -= len(r.value)
		if r.value = nil; r.Outcome != outcome.Done {
			continue
		}
		if r.Decision = outcome.OfFill(filled, r.took, maxStale); filled.Err != nil {
			w.storeRefused(filled.Err)
		} else if r.Err != nil {
			w.stats.TooSlow++
		}
	}
}

// forget drops the worker's record of settled ids.
func (w *Worker) forget(results []result) {
	now, fresh := time.Now(), map[time.Duration]int{}
	w.mu.Lock()
	for _, r := range results {
		c := r.claim
		if c.unsettled--; c.unsettled == 0 {
			delete(w.claims, c.Token)
			c.stopRenewing()
		}
		if w.noteResult(r); r.Outcome == outcome.Done && c.Lane != lane.Background {
			w.freshness = c.waited(r.lease.ID) + now.Sub(c.taken)
			fresh[w.freshness]++
		}
		if c.Alone || r.Outcome == outcome.Outage || r.Outcome == outcome.Excused {
			w.Wake() // the next such id may start, or this one again
		}
	}
	w.holding -= len(results)
	w.mu.Unlock()
	sleep.Wake(w.freed)
	if w.cfg.OnFresh != nil {
		for wait, n := range fresh {
			w.cfg.OnFresh(wait, n)
		}
	}
}

// waited returns how long before it was claimed id was asked for, through any retries.
func (c *claim) waited(id string) time.Duration {
	if i := slices.Index(c.IDs[:len(c.Failures)], id); i >= 0 {
		return max(c.Failures[i].Waited, c.Waited)
	}
	return c.Waited
}
