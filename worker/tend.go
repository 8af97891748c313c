package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/queue"
)

const (
	// startWithin is how long a claimed id may wait for a free call before it
	// is handed back, for a replica that is less busy.
	startWithin = time.Second
	// overrun is how long past its timeout a loader has to return.
	overrun = time.Second
)

// tendLoop does what keeps the worker's work alive and visible, until ctx ends.
func (w *Worker) tendLoop(ctx context.Context) {
	every := min(w.ttl/4, queue.ReportEvery)
	var reported time.Time
	for ctx.Err() == nil {
		w.unstick()
		w.renew(ctx)
		if time.Since(reported) >= queue.ReportEvery {
			reported = time.Now()
			w.report(ctx)
			w.summarize(false)
		}
		sleep.For(ctx, every)
	}
}

// unstick frees ids that are going nowhere here, which renewal would otherwise
// hold for ever.
func (w *Worker) unstick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handBackReady(func(t *task) bool { return time.Since(t.at) > startWithin })
	for t := range w.active {
		if time.Since(t.at) > w.cfg.LoadTimeout+overrun {
			err := fmt.Errorf("the loader ignored its timeout of %s: %w", w.cfg.LoadTimeout, context.DeadlineExceeded)
			w.loaded(t, load.Failed(len(t.leases), err))
			w.runners--
		}
	}
	w.addRunners()
}

// renew extends the claims that this worker knows of, and their leases. A claim
// that turns out to be lost starts no more loads. Those under way go on: their
// leases decide whether they are stored.
func (w *Worker) renew(ctx context.Context) {
	var tokens []string
	var leases []entries.Lease
	asked := time.Now()
	aging := func(c *claim) bool { return asked.Sub(c.confirmed) > w.ttl/5 }
	w.mu.Lock()
	for token, c := range w.claims {
		if aging(c) {
			tokens = append(tokens, token)
		}
	}
	for t := range w.active {
		if aging(t.claim) {
			leases = append(leases, t.leases...)
		}
	}
	w.mu.Unlock()
	if len(tokens) == 0 {
		return
	}

	lost, err := w.cfg.Queue.Renew(ctx, tokens)
	w.cfg.Entries.Renew(ctx, leases)
	if err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, token := range tokens {
		if c := w.claims[token]; c != nil {
			c.confirmed = asked
		}
	}
	w.handBackReady(func(t *task) bool { return slices.Contains(lost, t.claim.Token) })
}
