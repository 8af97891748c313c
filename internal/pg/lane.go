package pg

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/sleep"
)

// lane relays either the small or the large transactions of one aggregate. Its
// rules take turns, and one that fails or finds the queue full rests alone.
type lane struct {
	*feed
	large bool
	rules []*laneRule
	wake  chan struct{}
}

// laneRule is a rule's state in one lane.
type laneRule struct {
	rule
	// waiting is what the latest poll found.
	waiting atomic.Bool
	pauses  *backoff.ExponentialBackOff
	resting time.Time
	// slow is when its lookup last timed out.
	slow time.Time
}

func newLane(f *feed, large bool) *lane {
	l := &lane{feed: f, large: large, wake: make(chan struct{}, 1)}
	for _, r := range f.rules() {
		l.rules = append(l.rules, &laneRule{rule: r, pauses: sleep.Backoff(25*time.Millisecond, time.Second)})
	}
	return l
}

// offer tells the lane what a poll found.
func (l *lane) offer(ctx context.Context, waiting []slot) {
	for _, r := range l.rules {
		own := slot{r.id, l.large}
		if r.waiting.Store(slices.Contains(waiting, own)); r.waiting.Load() {
			sleep.Wake(l.wake)
		} else {
			l.noteError(ctx, own, nil) // Another replica may have relayed what this one could not.
		}
	}
}

func (l *lane) run(ctx context.Context) {
	for wait := time.Hour; ctx.Err() == nil; {
		sleep.OrWake(ctx, wait, l.wake)
		wait = time.Hour
		for _, r := range l.rules {
			if r.waiting.Load() && !time.Now().Before(r.resting) && ctx.Err() == nil {
				l.turn(ctx, r)
			}
			if r.waiting.Load() {
				wait = min(wait, time.Until(r.resting))
			}
		}
	}
}

// turn relays one batch of a rule.
func (l *lane) turn(ctx context.Context, r *laneRule) {
	if l.large {
		l.relay.largeTurn.Lock()
		defer l.relay.largeTurn.Unlock()
	}
	r.waiting.Store(false)
	b := &batch{lane: l, rule: r}
	err := b.move(ctx)
	switch {
	case err != nil:
		r.waiting.Store(true)
		r.resting = time.Now().Add(r.pauses.NextBackOff())
	case b.startOver && r.Table != "": // Every write to the table may be asking for it.
		r.resting = time.Now().Add(time.Second)
	default:
		r.pauses.Reset()
	}
	if err == nil && b.more {
		sleep.Wake(l.relay.again)
	}
	if errors.Is(err, recalc.ErrQueueFull) {
		err = nil // The outbox's age tells of that.
	}
	l.noteError(ctx, slot{r.id, l.large}, err)
}
