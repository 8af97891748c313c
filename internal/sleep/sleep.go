// Package sleep waits in ways that a context or another goroutine can cut short.
package sleep

import (
	"context"
	"time"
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
