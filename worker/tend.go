package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

const (
	// startWithin is how long a claimed id may wait for a free call before it
	// is handed back, for a replica that is less busy.
	startWithin = time.Second
	// overrun is how long past its timeout a source has to return.
	overrun = time.Second
	// A worker reports itself this often, and less often while it has nothing new to say.
	reportEvery, idleReportEvery = time.Second, 2500 * time.Millisecond
)

// tendLoop does what keeps the worker's work alive and visible, until ctx ends.
func (w *Worker) tendLoop(ctx context.Context) {
	for ; ctx.Err() == nil; sleep.For(ctx, min(w.ttl/4, 500*time.Millisecond)) {
		w.unstick()
		w.renew(ctx)
		w.report(ctx)
	}
}

// followGate acts on what the gate finds out about the source, until ctx ends.
func (w *Worker) followGate(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.cfg.Gate.Changed():
		}
		w.mu.Lock()
		w.judge()
		w.startTasks()
		w.mu.Unlock()
		sleep.Wake(w.freed)
	}
}

// unstick frees ids that are going nowhere here, which renewal would otherwise
// hold for ever. A half stays while the source works, since its ids would come
// back as one call again.
func (w *Worker) unstick() {
	tripped := w.cfg.Gate.Tripped()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handBackReady(func(t *task) bool { return time.Since(t.at) > startWithin && (!t.half || tripped) })
	for t := range w.active {
		if took := time.Since(t.at); took > w.cfg.LoadTimeout+overrun {
			err := fmt.Errorf("the source ignored its timeout of %s: %w", w.cfg.LoadTimeout, context.DeadlineExceeded)
			w.loaded(t, load.Failed(len(t.leases), err), took)
		}
	}
	w.judge()
	w.startTasks()
}

// renew extends the claims that this worker knows of. A claim
// that turns out to be lost starts no more loads. Those under way go on: their
// leases decide whether they are stored.
func (w *Worker) renew(ctx context.Context) {
	var tokens []string
	asked := time.Now()
	w.mu.Lock()
	for token, c := range w.claims {
		if asked.Sub(c.confirmed) > w.ttl/5 {
			tokens = append(tokens, token)
		}
	}
	w.mu.Unlock()
	if len(tokens) == 0 {
		return
	}

	lost, err := w.cfg.Queue.Renew(ctx, tokens)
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
