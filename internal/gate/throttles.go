package gate

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/internal/lane"
)

const (
	// lasting is how long nothing but throttling goes on before the gate chooses a
	// hold. Each hold is as long as the throttling has lasted, up to longestOwnHold.
	lasting        = 1500 * time.Millisecond
	longestOwnHold = time.Minute
	// retriesToBelieve is how many ids of the retry lane must be throttled in a row.
	// Fewer may be ids that the source always throttles.
	retriesToBelieve = 3
)

// throttles is what this replica has seen of a source that throttles, and names no pause.
type throttles struct {
	// The requests served in this second and in the one before.
	second, servedNow, servedBefore atomic.Int64

	// inARow counts the throttled ids since the last request that was served.
	inARow atomic.Int64
	streak sync.Mutex
	since  time.Duration // the first of them, since epoch
	lastID string
}

func (l *limiter) served() {
	if now, was := int64(l.now()/time.Second), l.second.Load(); now != was && l.second.CompareAndSwap(was, now) {
		if l.servedBefore.Store(l.servedNow.Swap(0)); now > was+1 {
			l.servedBefore.Store(0)
		}
	}
	l.servedNow.Add(1)
	l.inARow.Store(0)
}

// lately returns about how many requests a second were served of late.
func (l *limiter) lately() float64 {
	if int64(l.now()/time.Second) > l.second.Load()+1 {
		return 0
	}
	return float64(max(l.servedNow.Load(), l.servedBefore.Load()))
}

// throttled lowers the fleet's pace or, if that has not helped, pauses its calls.
func (l *limiter) throttled(ctx context.Context, ln lane.Lane, id string) {
	l.streak.Lock()
	if l.inARow.Load() == 0 {
		l.since, l.lastID = l.now(), ""
	}
	if id != l.lastID || id == "" {
		l.inARow.Add(1)
	}
	l.lastID = id
	ids, lasted := l.inARow.Load(), l.now()-l.since
	l.streak.Unlock()

	switch {
	case ln == lane.Retry && ids < retriesToBelieve, l.heldFor() > 0:
	case lasted >= lasting && ids > 1:
		l.hold(ctx, min(lasted, longestOwnHold))
	default:
		served := l.lately()
		_ = l.tell(ctx, func() {
			if l.pace.load() == 0 {
				l.pace.store(max(served, 2))
				l.log.Warn("the source is throttling, so the fleet looks for its pace")
			}
		}, "slow", number(served))
	}
}
