package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9/auth"
	"github.com/sony/gobreaker/v2"

	"github.com/recalc/recalc/internal/sleep"
)

const (
	// MaxAttempts is the most that a Retry may make.
	MaxAttempts = 10
	// breakerSample is the fewest round trips that a Breaker judges by.
	breakerSample = 10
)

// Retry sends a GET or MGET again when it got no answer. No other command is
// safe to repeat, so no other is. The zero Retry repeats nothing.
type Retry struct {
	// Attempts counts the first one, and each has its own deadline.
	Attempts int
	// Interval is the pause between attempts. Exponential doubles it each time.
	Interval    time.Duration
	Exponential bool
}

// Breaker stops using a server that fails too often, even if never three times
// in a row. The zero Breaker is off.
type Breaker struct {
	// It opens when Percent of the round trips in the last Window, and at least
	// ten were made, went unanswered.
	Percent float64
	Window  time.Duration
	// Reset is how long commands then fail at once, before one is let through.
	Reset time.Duration
}

func (c Config) checkPolicies() error {
	r, b := c.Retry, c.Breaker
	switch {
	case r.Attempts < 0 || r.Attempts > MaxAttempts || r.Interval < 0:
		return fmt.Errorf("%d attempts, %s apart, are out of range; use up to %d, and no negative interval", r.Attempts, r.Interval, MaxAttempts)
	case b != Breaker{} && !(b.Percent > 0 && b.Percent <= 100 && min(b.Window, b.Reset) >= time.Millisecond):
		return errors.New("a circuit breaker needs a percentage above 0 and up to 100, and a window and a reset time of 1ms or more")
	case c.Stagger < 0:
		return fmt.Errorf("a Stagger of %s is negative; use 0 for none", c.Stagger)
	}
	return nil
}

// retry gives the reads among calls their further attempts.
func (s *Store) retry(ctx context.Context, calls []*Call) {
	pause := s.cfg.Retry.Interval
	for range s.cfg.Retry.Attempts - 1 {
		var again []*Call
		for _, c := range calls {
			if (c.command == "get" || c.command == "mget") && c.err != nil && !answered(c.err) && !errors.Is(c.err, errShunned) {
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

// errShunned marks a call that was failed at once, to spare it a timeout.
var errShunned = errors.New("marked down")

// breaker is nil when it is off.
type breaker = gobreaker.TwoStepCircuitBreaker[struct{}]

func (s *Store) newBreaker(name string) *breaker {
	b := s.cfg.Breaker
	if b == (Breaker{}) {
		return nil
	}
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Interval: b.Window, BucketPeriod: b.Window / 10, Timeout: b.Reset,
		IsSuccessful: func(err error) bool { return err == nil || answered(err) },
		ReadyToTrip: func(c gobreaker.Counts) bool {
			ended := c.TotalSuccesses + c.TotalFailures
			return ended >= breakerSample && 100*float64(c.TotalFailures) >= b.Percent*float64(ended)
		},
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				s.cfg.Logger.Warn("the circuit breaker is open: reads go to the source and enqueues are refused", "server", name)
			} else if to == gobreaker.StateClosed {
				s.cfg.Logger.Info("the circuit breaker is closed again", "server", name)
			}
		},
	})
}

// guarded is exchange behind the breaker.
func (sh *shard) guarded(batch []request, confirm bool) {
	if sh.breaker == nil {
		sh.exchange(batch, confirm)
		return
	}
	report, err := sh.breaker.Allow()
	if err != nil {
		for _, r := range batch {
			fail(r.calls, fmt.Errorf("%s is %w by its circuit breaker", sh.name, errShunned))
		}
		return
	}
	sh.exchange(batch, confirm)
	newest := batch[len(batch)-1].calls
	report(newest[len(newest)-1].err)
}

func (sh *shard) tripped() bool {
	return sh.breaker != nil && sh.breaker.State() == gobreaker.StateOpen
}

// Connect waits a random part of Config.Stagger, so that pods started together
// do not connect together, and then logs in. Calling it is optional, and an
// error need not stop a start: the Store connects whenever it can.
func (s *Store) Connect(ctx context.Context) error {
	sleep.For(ctx, rand.N(s.cfg.Stagger+1))
	if s.cfg.Credentials != nil {
		// A first token can take longer than any command may.
		ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
		defer cancel()
		if err := s.awaitCredentials(ctx); err != nil {
			return s.explain("auth", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	if err := s.Client().Ping(ctx).Err(); err != nil {
		return s.explain("ping", err)
	}
	return nil
}

const credentialsTimeout = 10 * time.Second

func (s *Store) awaitCredentials(ctx context.Context) error {
	provider, waits := s.cfg.Credentials.(auth.ContextStreamingCredentialsProvider)
	if !waits {
		return nil
	}
	_, unsubscribe, err := provider.SubscribeWithContext(ctx, auth.NewReAuthCredentialsListener(nil, nil))
	if err != nil {
		return err
	}
	return unsubscribe()
}
