package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/entries"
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
	failures := false
	for i, r := range w.unsettled {
		verdicts[i] = queue.Verdict{Token: r.claim.Token, ID: r.lease.ID, Outcome: r.outcome}
		if r.err != nil {
			verdicts[i].Error = r.err.Error()
		}
		failures = failures || r.outcome == queue.Failed
	}
	settled, err := w.cfg.Queue.Settle(ctx, verdicts, w.cfg.Source.HealthySince())
	w.noteSettled(settled, verdicts)
	if err != nil {
		return err
	}
	if failures {
		// These ids' next failures count only if a load from now on succeeds.
		w.cfg.Source.Doubt()
	}
	w.forget(w.unsettled)
	clear(w.unsettled)
	w.unsettled = w.unsettled[:0]
	return nil
}

// fill stores the values among results, changes the outcome of each that was
// not stored, and releases the leases left over.
func (w *Worker) fill(ctx context.Context, results []result) {
	fills, filled := make([]entries.Fill, 0, len(results)), make([]*result, 0, len(results))
	var unused []entries.Lease
	size := 0
	for i := range results {
		if r := &results[i]; r.outcome == queue.Done {
			fills, filled = append(fills, entries.Fill{Lease: r.lease, Value: r.value}), append(filled, r)
		} else {
			unused = append(unused, r.lease)
		}
		size += len(results[i].value)
		results[i].value = nil
	}
	stored := w.cfg.Entries.Fill(ctx, fills)

	maxStale := w.cfg.Limits().MaxStale
	w.mu.Lock()
	w.unstored -= size
	for i, s := range stored {
		switch r := filled[i]; {
		case s.Err != nil:
			r.outcome, unused = queue.Back, append(unused, r.lease)
			w.storeRefused(s.Err)
		case s.Stored, s.Superseded:
		case r.took > maxStale:
			r.outcome = queue.Deferred
			r.err = fmt.Errorf("the id changed during a load of %s, which is longer than a value may be stale; raise MAX_STALE_SECONDS (max_stale) from %s",
				r.took.Round(time.Millisecond), maxStale)
			w.stats.TooSlow++
		default:
			r.outcome = queue.Again
		}
	}
	w.mu.Unlock()
	if len(unused) > 0 {
		w.cfg.Entries.Release(ctx, unused)
	}
}

// forget drops the worker's record of settled ids.
func (w *Worker) forget(results []result) {
	fresh := map[*claim]int{}
	w.mu.Lock()
	for _, r := range results {
		if r.claim.unsettled--; r.claim.unsettled == 0 {
			delete(w.claims, r.claim.Token)
		}
		if w.noteResult(r); r.outcome == queue.Done {
			fresh[r.claim]++
		}
		if r.claim.Alone() {
			w.Wake() // the next such id may start
		}
	}
	w.holding -= len(results)
	for c := range fresh {
		w.freshness = c.Waited + time.Since(c.taken)
	}
	w.mu.Unlock()
	sleep.Wake(w.freed)
	if w.cfg.OnFresh != nil {
		for c, n := range fresh {
			w.cfg.OnFresh(c.Waited+time.Since(c.taken), n)
		}
	}
}
