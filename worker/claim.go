package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/queue"
)

const (
	// lookahead is how much work is kept ready beyond the loads under way:
	// enough to cover the two round trips that fetch more.
	lookahead = 25 * time.Millisecond
	// maxUnstored is how many bytes of values may wait for the store before claiming stops.
	maxUnstored = 4 << 20
	// fatalExpiries is when an id is taken for what kills its workers. It has
	// run alone since its second expiry.
	fatalExpiries = 5
	// rest is the pause in claiming after the store refused a step.
	rest = 500 * time.Millisecond
)

// claimRound claims once from each lane that has both ids and room, and reports
// whether another round is worth making at once.
func (w *Worker) claimRound(ctx context.Context) (again bool) {
	for _, l := range lane.Queued {
		if !w.offers[l] {
			continue
		}
		turns, trial := w.cfg.Gate.Room(ctx, l), w.cfg.Gate.Tripped()
		w.mu.Lock()
		want := w.room(l, turns)
		w.mu.Unlock()
		if want == 0 || trial && !w.cfg.Gate.Trial() {
			continue
		}
		if trial {
			want = 1
			w.suggestProbe(ctx)
		}
		asked := time.Now()
		c, err := w.cfg.Queue.Claim(ctx, queue.Want{Lane: l, IDs: want, PerCall: w.cfg.BulkSize, Alone: !w.runningAlone()})
		if w.offers[l] = c.More; err != nil {
			continue
		}
		if len(c.IDs) > 0 {
			w.start(c, asked, trial)
		}
		if len(c.IDs) > 0 && !c.More && l == lane.Live {
			w.nextLook = time.Time{} // the lock can go, and the next window may be ripe
		}
		again = again || c.More || len(c.IDs) > 0
	}
	return again
}

// suggestProbe offers the gate an id of the next window. The backlog may be all
// bad ids, and the window that waits behind it all good ones.
func (w *Worker) suggestProbe(ctx context.Context) {
	if id := w.cfg.Queue.Sample(ctx); w.cfg.IDs.Allows(id) {
		w.cfg.Gate.Suggest(id)
	}
}

// room returns how many ids to claim from a lane now: 0 until a worthwhile batch
// could start soon. turns is how many more calls the gate could let through soon.
// The caller holds w.mu.
func (w *Worker) room(l lane.Lane, turns int) int {
	batch, bulk := w.cfg.BatchSize, w.cfg.BulkSize
	// Results that the store is slow to take must not pile up.
	if w.holding-w.loading > 10*batch || w.unstored > maxUnstored || time.Until(w.restUntil) > 0 {
		return 0
	}
	// From here on the unit is a call of the source, so that no bulk call goes out half empty.
	batch /= bulk
	slots, ahead := w.slots.Share(l, w.cfg.Limits().Concurrency), 0
	if w.loadTime > 0 && l != lane.Retry {
		ahead = min(int(float64(slots)*float64(lookahead)/float64(w.loadTime)), 4*batch)
	}
	free := slots + ahead - w.calls[l]
	if free < min(batch, max(1, ahead/2)) {
		return 0
	}
	unstarted := w.calls[l] - w.slots.Running(l)
	return max(min(free, batch, turns-unstarted), 0) * bulk
}

func (w *Worker) runningAlone() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.claims {
		if c.Alone {
			return true
		}
	}
	return false
}

// start records a claim and begins its ids, without holding up the next claim.
func (w *Worker) start(taken queue.Claim, asked time.Time, trial bool) {
	c := &claim{
		Claim: taken, ctx: traceid.With(w.loads, traceid.New()), trial: trial,
		taken: asked, confirmed: asked, unsettled: len(taken.IDs), stopRenewing: func() {},
	}
	var failing, others []string

	w.mu.Lock()
	defer w.mu.Unlock()
	w.claims[c.Token] = c
	w.loading += len(c.IDs)
	w.holding += len(c.IDs)
	w.noteClaim(c)
	for i, id := range c.IDs {
		err := w.cfg.IDs.Check(id)
		if c.Expiries >= fatalExpiries {
			err = fmt.Errorf("its worker died or stalled %d times while holding it", c.Expiries)
		}
		switch {
		case err != nil:
			w.conclude(result{claim: c, lease: entries.Lease{ID: id}, Outcome: outcome.Dead, Err: err})
		case i < len(c.Failures) && c.Failures[i].Attempts > 0:
			failing = append(failing, id)
		default:
			others = append(others, id)
		}
	}
	calls := len(failing) + (len(others)+w.cfg.BulkSize-1)/w.cfg.BulkSize
	w.calls[c.Lane] += calls
	w.starting.Go(func() { w.begin(c, append(failing, others...), len(failing), calls) })
}

// begin takes the leases, and makes tasks of the ids that got one. The tasks replace
// the expected calls, which start has counted in w.calls. The first failing of the
// ids have failed before. Each gets its own call, since it could fail a whole bulk call.
func (w *Worker) begin(c *claim, ids []string, failing, expected int) {
	ctx := c.ctx
	if time.Since(c.taken) > w.ttl {
		// This process was frozen, and another may have stored these ids by now.
		// A cancelled Begin deletes nothing.
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		cancel()
	}
	leases := w.cfg.Entries.Begin(ctx, ids, outcome.Keeps(c.Lane, w.cfg.Keep))
	for i := range leases {
		leases[i].Background = c.Lane == lane.Background && !c.Changed
	}
	together := make([]entries.Lease, 0, len(leases))

	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls[c.Lane] -= expected
	if len(leases) > 0 {
		c.stopRenewing = w.cfg.Entries.KeepAlive(c.ctx, leases)
	}
	for i, l := range leases {
		switch d := outcome.OfBegin(l); {
		case d.Outcome != outcome.Done:
			w.storeRefused(l.Err)
			w.conclude(result{claim: c, lease: l, Decision: d})
		case i < failing:
			w.offer(&task{claim: c, lane: c.Lane, leases: leases[i : i+1]})
		default:
			together = append(together, l)
		}
	}
	for part := range slices.Chunk(together, w.cfg.BulkSize) {
		w.offer(&task{claim: c, lane: c.Lane, leases: part})
	}
	w.startTasks()
}

// storeRefused slows the worker down, so that it neither spins nor reads the
// source for values that it cannot store. The caller holds w.mu.
func (w *Worker) storeRefused(err error) {
	w.restUntil = time.Now().Add(rest)
	if errors.Is(err, store.ErrFull) {
		w.fullAt = time.Now()
	}
	w.lastError = err
}
