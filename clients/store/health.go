package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// strikesToDown is how many round trips in a row must go unanswered.
const strikesToDown = 3

// health marks a server down, so that callers stop paying its timeout, and
// probes it until it answers.
type health struct {
	store *Store
	name  string
	// probe may end the probing early with a backoff.Permanent error.
	probe func(context.Context) error

	strikes atomic.Int32
	down    atomic.Pointer[error]
}

// err says why the server is marked down, or is nil.
func (h *health) err() error {
	if err := h.down.Load(); err != nil {
		return *err
	}
	return nil
}

// observe takes a round trip's outcome and reports whether it marked the server down.
func (h *health) observe(err error) bool {
	if err == nil || answered(err) {
		if h.strikes.Load() != 0 {
			h.strikes.Store(0)
		}
		return false
	}
	if h.strikes.Add(1) < strikesToDown || !h.down.CompareAndSwap(nil, h.reason(err)) {
		return false
	}
	h.store.background(func() { h.await(err) })
	return true
}

func (h *health) reason(cause error) *error {
	return new(fmt.Errorf("%s is %w: %w", h.name, errShunned, cause))
}

func (h *health) await(cause error) {
	log, since := h.store.cfg.Logger, time.Now()
	log.Warn("the store is down: reads go to the source and enqueues are refused", "server", h.name, "error", cause)
	// The jitter keeps a fleet from reconnecting all at once.
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(25*time.Millisecond),
		backoff.WithMaxInterval(400*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	)
	err := backoff.Retry(func() error {
		ctx, cancel := context.WithTimeout(h.store.life, h.store.cfg.Timeout)
		defer cancel()
		if err := h.probe(ctx); err != nil && !answered(err) {
			// The cause can change: a server may come back and reject our certificate.
			h.down.Store(h.reason(err))
			return err
		}
		return nil
	}, backoff.WithContext(pace, h.store.life))
	if err == nil {
		log.Info("the store is back", "server", h.name, "after", time.Since(since).Round(time.Millisecond))
	}
	h.strikes.Store(0)
	h.down.Store(nil)
}
