package gate

import (
	"context"
	"slices"
	"sync"
	"time"
)

// lane lets calls through one at a time, those of the oldest load first. Were
// it first come, first served, many paged loads would share a low rate evenly
// and all run out of time together.
type lane struct {
	mu      sync.Mutex
	taken   bool
	waiters []*waiter // by began

	// These belong to whoever has entered.
	booked  int // calls that may go without asking the store
	expires time.Time
}

type waiter struct {
	began time.Time
	ready chan struct{}
}

// enter waits for the head of the lane, and counts the calls that are in it.
func (l *lane) enter(ctx context.Context, began, giveUp time.Time) (waiting int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken {
		w := &waiter{began, make(chan struct{})}
		at, _ := slices.BinarySearchFunc(l.waiters, began, func(w *waiter, t time.Time) int { return w.began.Compare(t) })
		l.waiters = slices.Insert(l.waiters, at, w)
		l.mu.Unlock()
		select {
		case <-w.ready:
		case <-ctx.Done():
		case <-time.After(time.Until(giveUp)):
		}
		l.mu.Lock()
		if at := slices.Index(l.waiters, w); at >= 0 {
			l.waiters = slices.Delete(l.waiters, at, at+1)
			return 0, false
		}
	}
	l.taken = true
	return len(l.waiters) + 1, true
}

func (l *lane) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken = len(l.waiters) > 0; l.taken {
		close(l.waiters[0].ready)
		l.waiters = slices.Delete(l.waiters, 0, 1)
	}
}
