package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/queue"
)

const (
	// lookahead is how much work is kept ready beyond the loads under way:
	// enough to cover the two round trips that fetch more.
	lookahead = 25 * time.Millisecond
	// maxUnstored is how many bytes of values may wait for the store before claiming stops.
	maxUnstored = 4 << 20
	// expiriesToPark is when an id is taken for what kills its workers. It has
	// run alone since its second expiry.
	expiriesToPark = 5
	// rest is the pause in claiming after the store refused a step.
	rest = 500 * time.Millisecond
)

// claimFor claims ids as room appears, until none are left or the time is up.
// It reports whether the queue is worth another look at once.
func (w *Worker) claimFor(ctx context.Context, d time.Duration) bool {
	end, took := time.Now().Add(d), false
	for ctx.Err() == nil {
		w.mu.Lock()
		want, wake := w.room(), w.freed
		w.mu.Unlock()
		trial := !w.cfg.Source.Closed()
		if want > 0 && trial {
			if want, wake = 0, w.cfg.Source.Healed(); w.cfg.Source.Trial() {
				want = 1
				w.suggestProbe(ctx)
			}
		}
		if want > 0 {
			asked := time.Now()
			c, err := w.cfg.Queue.Claim(ctx, want, !w.runningAlone())
			if err != nil {
				return false
			}
			if len(c.IDs) > 0 {
				took = true
				w.start(c, asked, trial)
			}
			if !c.More {
				return took
			}
		} else {
			sleep.OrWake(ctx, time.Until(end), wake)
		}
		if time.Until(end) <= 0 {
			break
		}
	}
	return true
}

// suggestProbe helps a breaker that has never seen a success. The backlog may be
// all bad ids, and the next window, which waits behind it, all good ones.
func (w *Worker) suggestProbe(ctx context.Context) {
	if w.cfg.Source.GoodID() == "" {
		if id := w.cfg.Queue.Sample(ctx); w.cfg.IDs.Allows(id) {
			w.cfg.Source.Suggest(id)
		}
	}
}

// room returns how many ids to claim now: 0 until a worthwhile batch could start soon.
// The caller holds w.mu.
func (w *Worker) room() int {
	batch, slots := w.cfg.BatchSize, w.cfg.Limits().Concurrency*w.cfg.BulkSize
	// Results that the store is slow to take must not pile up.
	if w.holding-w.loading > 10*batch || w.unstored > maxUnstored || time.Until(w.restUntil) > 0 {
		return 0
	}
	ahead := 0
	if w.loadTime > 0 {
		ahead = min(int(float64(slots)*float64(lookahead)/float64(w.loadTime)), 4*batch)
	}
	free := slots + ahead - w.loading
	if free < min(batch, max(w.cfg.BulkSize, ahead/2)) {
		return 0
	}
	// A claim is a whole number of calls, so that none goes out half empty.
	want := min(free, batch)
	if want > w.cfg.BulkSize {
		want -= want % w.cfg.BulkSize
	}
	return want
}

func (w *Worker) runningAlone() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.claims {
		if c.Alone() {
			return true
		}
	}
	return false
}

// start records a claim and begins its ids, without holding up the next claim.
func (w *Worker) start(taken queue.Claim, asked time.Time, trial bool) {
	c := &claim{
		Claim: taken, ctx: traceid.With(w.loads, traceid.New()),
		taken: asked, confirmed: asked, unsettled: len(taken.IDs),
	}
	ids, suspects := make([]string, 0, len(c.IDs)), 0

	w.mu.Lock()
	w.claims[c.Token] = c
	w.loading += len(c.IDs)
	w.holding += len(c.IDs)
	w.noteClaim(c)
	for i, id := range c.IDs {
		err := w.cfg.IDs.Check(id)
		if c.Expiries >= expiriesToPark {
			err = fmt.Errorf("its worker died or stalled %d times while holding it", c.Expiries)
		}
		if err != nil {
			w.conclude(result{claim: c, lease: entries.Lease{ID: id}, outcome: queue.Park, err: err})
			continue
		}
		if ids = append(ids, id); i < c.Failed {
			suspects++
		}
	}
	w.mu.Unlock()
	w.starting.Go(func() { w.begin(c, ids, suspects, trial) })
}

// begin takes the leases, and makes tasks of the ids that have one. The first
// suspects ids each get a call of their own: one bad id can fail a whole bulk
// call, and would otherwise take its neighbours' attempts with it.
func (w *Worker) begin(c *claim, ids []string, suspects int, trial bool) {
	ctx := c.ctx
	if time.Since(c.taken) > w.ttl {
		// This process was frozen, and another may have stored these ids by now.
		// A cancelled Begin deletes nothing.
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		cancel()
	}
	leases := w.cfg.Entries.Begin(ctx, ids, w.cfg.Keep)
	now := time.Now()

	w.mu.Lock()
	defer w.mu.Unlock()
	together := leases[:0]
	for i, l := range leases {
		switch {
		case l.Err != nil:
			w.storeRefused(l.Err)
			w.conclude(result{claim: c, lease: l, outcome: queue.Back})
		case i < suspects:
			w.ready = append(w.ready, &task{c, []entries.Lease{l}, trial, now})
		default:
			together = append(together, l)
		}
	}
	for part := range slices.Chunk(together, w.cfg.BulkSize) {
		w.ready = append(w.ready, &task{c, part, trial, now})
	}
	if w.stopping {
		w.handBackReady(func(*task) bool { return true })
	}
	w.addRunners()
}

// storeRefused slows the worker down, so that it neither spins nor reads the
// source for values that it cannot store. The caller holds w.mu.
func (w *Worker) storeRefused(err error) {
	w.restUntil = time.Now().Add(rest)
	if errors.Is(err, store.ErrFull) {
		w.fullAt = time.Now()
	}
	w.noteError(err)
}
