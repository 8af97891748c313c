package worker

import (
	"context"
	"errors"
	"time"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
)

const (
	// A worker looks at an idle queue once a window, within these bounds, so it
	// learns of a window in time to wake at its end.
	shortestLook = 25 * time.Millisecond
	longestLook  = 250 * time.Millisecond
	// lockRetry is the wait for a holder that is about to seal or release.
	lockRetry = 10 * time.Millisecond
)

type lockState struct {
	// held is also set when an Acquire failed in a way that may have taken it.
	held    bool
	renewed time.Time
	// busySince is when another's lock first kept this worker from sealing the
	// window that opened at window.
	busySince, window time.Time
}

func (w *Worker) drain(ctx context.Context) {
	for ctx.Err() == nil {
		sleep.OrWake(ctx, w.turn(ctx), w.wake)
	}
}

// turn looks at the queue, does what it calls for, and returns the time until
// the next look.
func (w *Worker) turn(ctx context.Context) time.Duration {
	window := w.cfg.Limits().Window
	interval := min(max(window, shortestLook), longestLook)
	view, err := w.cfg.Queue.Look(ctx)
	if w.noteLook(ctx, err); err != nil {
		return interval
	}
	if view.Due == 0 || view.Paused {
		w.unlock(ctx)
	} else {
		w.keepLock(ctx)
	}
	if view.Paused {
		return longestLook
	}

	next := interval
	if view.Due == 0 && view.Pending > 0 {
		if left := view.UntilRipe(window); left > 0 {
			next = min(left, interval)
		} else if view.Due = w.seal(ctx, view); view.Due == 0 {
			next = lockRetry
		}
	}
	if view.Due == 0 && view.Expired == 0 && (view.Alone == 0 || w.runningAlone()) {
		return next
	}
	if w.claimFor(ctx, next) {
		return 0
	}
	return shortestLook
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

// noteLook logs when the queue stops being readable, and not again until it has been.
func (w *Worker) noteLook(ctx context.Context, err error) {
	if err != nil && !w.blind && ctx.Err() == nil {
		w.cfg.Logger.Warn("cannot read the queue", "error", err)
	}
	w.blind = err != nil
}
