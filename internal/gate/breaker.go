package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/status"
)

// ErrSourceDown is a reader's error while the source is known to be failing.
var ErrSourceDown = errors.New("the source is failing")

const (
	// failuresToTrip is how many calls in a row must fail to stop the backlog.
	failuresToTrip = 5
	// goodIDs is how many ids that worked are kept for probes. One would not
	// do: the id that worked last is the likeliest to change and go bad.
	goodIDs = 8
	// probeDelay leaves time for ordinary work to show that the source is well.
	probeDelay = 250 * time.Millisecond
	// probeFor is how long after the last real failure the probes go on.
	probeFor = time.Minute
)

// Breaker stands between a source and its workers and readers, and tells a bad
// source from bad ids by probing with ids that have worked.
//
// After failuresToTrip failures in a row it trips: workers send one trial at a
// time rather than the backlog. If a probe fails too, readers are treated
// likewise. Any success resets it.
type Breaker struct {
	source  load.Source
	timeout time.Duration
	doubted chan struct{} // wakes Run
	healed  chan struct{} // wakes the worker

	mu          sync.Mutex
	failures    int
	probeFailed bool
	good        []string
	suggested   string
	// healthy is when the latest successful load began. While it is before
	// doubt, the source has yet to show that it works.
	healthy, doubt time.Time
	trials         *backoff.ExponentialBackOff
	nextTrial      time.Time
	heldUntil      time.Time
	throttled      bool
	lastError      string
	lastErrorAt    time.Time
}

// NewBreaker wraps load. timeout bounds a probe.
func NewBreaker(source load.Source, timeout time.Duration) *Breaker {
	return &Breaker{
		source: source, timeout: timeout,
		doubted: make(chan struct{}, 1), healed: make(chan struct{}, 1),
		trials: pace(100*time.Millisecond, time.Second),
	}
}

func pace(first, most time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(most),
		backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
}

// Load is the wrapped Loader.
func (b *Breaker) Load(ctx context.Context, ids []string) []load.Result {
	reader := load.ForReader(ctx)
	if reader {
		if err := b.admitReader(); err != nil {
			return load.Failed(len(ids), err)
		}
	}
	began := time.Now()
	results := load.Call(ctx, b.source, ids)
	if !errors.Is(ctx.Err(), context.Canceled) {
		b.record(began, ids, results, reader)
	}
	return results
}

func (b *Breaker) admitReader() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures >= failuresToTrip && b.probeFailed && !b.takeTrial() {
		return fmt.Errorf("%w: %s", ErrSourceDown, b.lastError)
	}
	return nil
}

func (b *Breaker) record(began time.Time, ids []string, results []load.Result, reader bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(results, func(r load.Result) bool { return r.Err == nil }); i >= 0 {
		b.succeed(began, ids[i])
		return
	}
	// A reader may have been turned away by a local limit, without a call.
	if _, throttled := blameless(results[0].Err); reader && throttled {
		return
	}
	if len(ids) == 1 && !b.probeFailed {
		b.good = slices.DeleteFunc(b.good, func(id string) bool { return id == ids[0] })
	}
	if b.fail(results[0].Err); b.failures >= failuresToTrip {
		b.raiseDoubt()
	}
}

func (b *Breaker) succeed(began time.Time, id string) {
	if b.failures >= failuresToTrip {
		sleep.Wake(b.healed)
		b.trials.Reset()
	}
	b.failures, b.probeFailed, b.throttled = 0, false, false
	if began.After(b.healthy) {
		b.healthy = began
	}
	if !slices.Contains(b.good, id) {
		b.good = append(b.good[max(len(b.good)-goodIDs+1, 0):], id)
	}
}

func (b *Breaker) fail(err error) {
	b.failures++
	b.lastError, b.lastErrorAt = err.Error(), time.Now()
	var wait time.Duration
	if wait, b.throttled = blameless(err); wait > time.Until(b.heldUntil) {
		b.heldUntil = time.Now().Add(wait)
	}
}

func blameless(err error) (wait time.Duration, throttled bool) {
	r := load.RefusalOf(err)
	return r.Wait, r.Throttled
}

func (b *Breaker) takeTrial() bool {
	if time.Now().Before(b.nextTrial) {
		return false
	}
	b.nextTrial = time.Now().Add(b.trials.NextBackOff())
	return true
}

func (b *Breaker) raiseDoubt() {
	b.doubt = time.Now()
	sleep.Wake(b.doubted)
}

// Doubt asks for proof that the source works.
func (b *Breaker) Doubt() { b.locked(b.raiseDoubt) }

// Healed is signalled when a source that was failing works again.
func (b *Breaker) Healed() chan struct{} { return b.healed }

// locked runs f under the breaker's mutex.
func (b *Breaker) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// Closed reports whether the backlog may flow.
func (b *Breaker) Closed() (ok bool) {
	b.locked(func() { ok = b.failures < failuresToTrip && time.Until(b.heldUntil) <= 0 })
	return ok
}

// Trial reports whether it is time to send one id to a source that is not closed.
func (b *Breaker) Trial() (ok bool) {
	b.locked(func() { ok = time.Until(b.heldUntil) <= 0 && b.takeTrial() })
	return ok
}

// HealthySince returns when the latest successful load began.
func (b *Breaker) HealthySince() (at time.Time) {
	b.locked(func() { at = b.healthy })
	return at
}

// GoodID returns an id that has worked, or "".
func (b *Breaker) GoodID() (id string) {
	b.locked(func() {
		if len(b.good) > 0 {
			id = b.good[len(b.good)-1]
		}
	})
	return id
}

// Suggest offers an id for the next probe, should no good one be known.
func (b *Breaker) Suggest(id string) {
	b.locked(func() { b.suggested = id })
	sleep.Wake(b.doubted)
}

// State says how the source is doing.
func (b *Breaker) State() (s status.Source) {
	b.locked(func() {
		s.State, s.LastError = status.SourceOK, b.lastError
		if b.lastError != "" {
			s.LastErrorAt = new(b.lastErrorAt.UTC())
		}
		switch tripped := b.failures >= failuresToTrip; {
		case b.throttled && (tripped || time.Until(b.heldUntil) > 0):
			s.State = status.SourceSlow
		case tripped:
			s.State = status.SourceDown
		}
	})
	return s
}
