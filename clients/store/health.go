package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/recalc/recalc/internal/sleep"
)

const (
	// failuresInARow is how many round trips must go unanswered to mark a server down.
	failuresInARow = 3
	// breakerSample is the fewest round trips that a Breaker judges by.
	breakerSample = 10
)

// Breaker also marks a server down when it fails too often, though never three
// times in a row. The zero Breaker is off.
type Breaker struct {
	// It opens when Percent of the round trips in the last Window, and at least
	// ten were made, went unanswered.
	Percent float64
	Window  time.Duration
	// Reset is how long commands then fail at once, before the server is probed.
	Reset time.Duration
}

func (b Breaker) check() error {
	if b == (Breaker{}) || b.Percent > 0 && b.Percent <= 100 && min(b.Window, b.Reset) >= time.Millisecond {
		return nil
	}
	return errors.New("a circuit breaker needs a percentage above 0 and up to 100, and a window and a reset time of 1ms or more")
}

// errMarkedDown is in the error of a call that was failed at once, to spare it a timeout.
var errMarkedDown = errors.New("marked down")

// health marks a server down, so that callers stop waiting for it, and probes it
// until it answers.
type health struct {
	store *Store
	name  string
	// probe may end the probing early with a backoff.Permanent error.
	probe func(context.Context) error

	failures atomic.Int32 // in a row
	recent   tally        // kept only for a Breaker
	down     atomic.Pointer[error]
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
	failed, breaker := err != nil && !answered(err), h.store.cfg.Breaker
	tooOften := breaker.Window > 0 && h.recent.add(failed, breaker.Window) >= breaker.Percent
	switch {
	case !failed:
		if h.failures.Load() != 0 {
			h.failures.Store(0)
		}
		return false
	case tooOften:
		return h.markDown(fmt.Errorf("its circuit breaker is open: %w", err), breaker.Reset)
	}
	return h.failures.Add(1) >= failuresInARow && h.markDown(err, 0)
}

// markDown starts the probes after a pause, unless the server is down already.
func (h *health) markDown(cause error, pause time.Duration) bool {
	if !h.down.CompareAndSwap(nil, h.reason(cause)) {
		return false
	}
	h.store.background(func() {
		log, since := h.store.cfg.Logger, time.Now()
		log.Warn("the store is down: reads go to the source and enqueues are refused", "server", h.name, "error", cause)
		sleep.For(h.store.life, pause)
		if h.awaitAnswer() == nil {
			log.Info("the store is back", "server", h.name, "after", time.Since(since).Round(time.Millisecond))
		}
		h.failures.Store(0)
		h.recent.clear()
		h.down.Store(nil)
	})
	return true
}

func (h *health) reason(cause error) *error {
	return new(fmt.Errorf("%s is %w: %w", h.name, errMarkedDown, cause))
}

func (h *health) awaitAnswer() error {
	// The jitter keeps a fleet from reconnecting all at once.
	pace := sleep.Backoff(25*time.Millisecond, 400*time.Millisecond)
	return backoff.Retry(func() error {
		if err := h.probe(h.store.newCallContext()); err != nil && !answered(err) {
			// The cause can change: a server may come back and reject our certificate.
			h.down.Store(h.reason(err))
			return err
		}
		return nil
	}, backoff.WithContext(pace, h.store.life))
}

// tally counts the round trips of a sliding window, in tenths of it.
type tally struct {
	mu     sync.Mutex
	tenths [10]tenth
}

type tenth struct {
	number      int64 // counted from the Unix epoch
	all, failed int
}

// add counts a round trip, and returns the percentage that failed in the window,
// or 0 while there are too few to judge by.
func (t *tally) add(failed bool, window time.Duration) float64 {
	now := time.Now().UnixNano() / int64(window/10)
	t.mu.Lock()
	defer t.mu.Unlock()
	current := &t.tenths[now%10]
	if current.number != now {
		*current = tenth{number: now}
	}
	if current.all++; failed {
		current.failed++
	}
	var sum tenth
	for _, part := range t.tenths {
		if now-part.number < 10 {
			sum.all, sum.failed = sum.all+part.all, sum.failed+part.failed
		}
	}
	if sum.all < breakerSample {
		return 0
	}
	return 100 * float64(sum.failed) / float64(sum.all)
}

func (t *tally) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.tenths[:])
}
