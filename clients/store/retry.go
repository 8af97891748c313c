package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/sleep"
)

// Retry sends a GET or MGET again when it got no answer. No other command is
// safe to repeat, so no other is. The zero Retry repeats nothing.
type Retry struct {
	// Attempts counts the first one, and is 10 at most. Each has its own deadline.
	Attempts int
	// Interval is the pause between attempts. Exponential doubles it each time.
	Interval    time.Duration
	Exponential bool
}

func (r Retry) check() error {
	if r.Attempts < 0 || r.Attempts > limits.StoreAttempts {
		return fmt.Errorf("%d attempts are out of range; use up to %d", r.Attempts, limits.StoreAttempts)
	}
	return limits.CheckDuration("Retry.Interval", r.Interval, time.Millisecond)
}

// retry gives the reads among calls their further attempts.
func (s *Store) retry(ctx context.Context, calls []*Call) {
	pause := s.cfg.Retry.Interval
	for range s.cfg.Retry.Attempts - 1 {
		var again []*Call
		for _, c := range calls {
			if (c.command == "get" || c.command == "mget") && c.err != nil && !answered(c.err) && !errors.Is(c.err, errMarkedDown) {
				again = append(again, c)
			}
		}
		if len(again) == 0 {
			return
		}
		if sleep.For(ctx, pause); ctx.Err() != nil {
			return
		}
		s.attempt(again)
		if s.cfg.Retry.Exponential {
			pause *= 2
		}
	}
}
