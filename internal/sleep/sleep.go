// Package sleep waits in ways that a context or another goroutine can cut short.
package sleep

import (
	"context"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// For waits for d, or for the end of ctx.
func For(ctx context.Context, d time.Duration) { OrWake(ctx, d, nil) }

// OrWake is For, but also returns after a Wake of wake.
func OrWake(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	if d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
}

// Wake wakes whoever waits on c, now or next. c must have room for one.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Ticks yields the time once every d, until ctx ends.
func Ticks(ctx context.Context, d time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		ticker := time.NewTicker(d)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-ticker.C:
				if !yield(now) {
					return
				}
			}
		}
	}
}

// Backoff returns pauses that grow from first to most, with jitter, and never run out.
func Backoff(first, most time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(most), backoff.WithMaxElapsedTime(0))
}
