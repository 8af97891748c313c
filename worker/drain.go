package worker

import (
	"context"
	"errors"
	"time"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/wakeup"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
)

const (
	// lockRetry is the wait for a holder that is about to seal or release.
	lockRetry = 10 * time.Millisecond
	// idleLook is how often an empty queue is looked at, should its watch miss something.
	idleLook = time.Minute
)

// drainState belongs to the drain loop alone.
type drainState struct {
	watch *wakeup.Watch
	// offers says which lanes may have ids to claim.
	offers   [lane.Count]bool
	nextLook time.Time
	blind    bool
	lock     lockState
}

type lockState struct {
	// held is also set when an Acquire failed in a way that may have taken it.
	held    bool
	renewed time.Time
	// busySince is when another's lock first kept this worker from sealing the
	// window that opened at window.
	busySince, window time.Time
}

// drain looks at the queue when that is due or asked for, and in between claims
// ids as room appears.
func (w *Worker) drain(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		if time.Until(w.nextLook) <= 0 {
			wait := w.look(ctx)
			w.nextLook = time.Now().Add(wait)
		}
		if w.claimRound(ctx) && len(w.wake) == 0 {
			continue
		}
		timer.Reset(time.Until(w.nextLook))
		select {
		case <-w.wake:
			w.nextLook = time.Time{}
		case <-w.freed:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// look reads the queue, seals a window that is ripe, notes which lanes offer
// ids, and returns the time until the next look.
func (w *Worker) look(ctx context.Context) time.Duration {
	window := w.cfg.Limits().Window
	next := wakeup.LookEvery(window)
	view, err := w.cfg.Queue.Look(ctx)
	if err != nil && !w.blind && ctx.Err() == nil {
		w.cfg.Logger.Warn("cannot read the queue", "error", err)
	}
	w.blind, w.offers = err != nil, [lane.Count]bool{}
	idle := err == nil && view.Backlog() == 0
	if w.watch.Set(idle, window); err != nil {
		return next
	}
	view.Paused = view.Paused || w.cfg.StillPaused != nil && w.cfg.StillPaused(ctx)
	if view.Due == 0 || view.Paused {
		w.unlock(ctx)
	} else {
		w.keepLock(ctx)
	}
	switch {
	case idle && !w.lock.held:
		return idleLook
	case view.Paused:
		return wakeup.LookEvery(idleLook)
	case view.Due > 0 || view.Pending == 0:
	case view.UntilRipe(window) > 0:
		next = min(view.UntilRipe(window), next)
	default:
		if view.Due = w.seal(ctx, view); view.Due == 0 {
			next = lockRetry
		}
	}
	w.offers[lane.Live] = view.Due > 0 || view.Expired > 0 || view.Alone > 0 && !w.runningAlone()
	w.offers[lane.Retry], w.offers[lane.Background] = view.Rested > 0, view.Background > 0
	return next
}

// seal ends the window if this worker gets the lock, and returns how many ids
// became due. The lock only keeps replicas from all trying at once, so a store
// that cannot grant it, or a holder that outstays its life, stops nothing.
func (w *Worker) seal(ctx context.Context, view queue.View) int {
	if err := w.cfg.Lock.Acquire(ctx); !errors.Is(err, lock.ErrBusy) {
		w.lock = lockState{held: true, renewed: time.Now()}
	} else if !w.lock.window.Equal(view.Opened) {
		w.lock = lockState{busySince: time.Now(), window: view.Opened}
		return 0
	} else if time.Since(w.lock.busySince) < w.ttl {
		return 0
	}
	sealed, _ := w.cfg.Queue.Seal(ctx, view) // the next look tells what happened
	return sealed
}

func (w *Worker) keepLock(ctx context.Context) {
	if w.lock.held && time.Since(w.lock.renewed) > w.ttl/3 {
		w.lock.renewed = time.Now()
		w.lock.held = !errors.Is(w.cfg.Lock.Renew(ctx), lock.ErrLost)
	}
}

func (w *Worker) unlock(ctx context.Context) {
	if w.lock.held {
		err := w.cfg.Lock.Release(ctx)
		w.lock.held = err != nil && !errors.Is(err, lock.ErrLost)
	}
}
