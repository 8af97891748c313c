package gate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/status"
)

const (
	// failuresToTrip is how many calls in a row must fail to stop the backlog.
	failuresToTrip = 5
	// failuresToRefuse is how many must fail before readers are refused. Most of
	// them may be asking for bad ids, while the rest can be served.
	failuresToRefuse = 64
	// goodIDs is how many ids that worked are kept for probes. One would not
	// do: the id that worked last is the likeliest to change and go bad.
	goodIDs = 32
)

// Verdict says how the source was doing just after a call failed.
type Verdict int

const (
	// Undecided means that a probe is yet to tell.
	Undecided Verdict = iota
	// Works means that a later call succeeded, so the fault lay with the ids.
	Works
	// Down means that an id which used to work fails too.
	Down
	// Unknown means that no id is known to work, and none was found to.
	Unknown
)

// breaker tells a bad source from bad ids, by probing with ids that have worked.
//
// After failuresToTrip failures in a row, or a failed probe, it trips: workers
// send one trial at a time rather than the backlog. Any success resets it.
type breaker struct {
	doubted chan struct{} // wakes Run
	changed chan struct{}

	mu       sync.Mutex
	failures int
	down     bool
	// All the ids that failed in a row start with prefix and end with suffix.
	prefix, suffix string
	// good holds ids that worked, the latest last. suggested is an id that may.
	good      []string
	suggested string
	// doubt is when a failure last needed a verdict. worked is when the latest
	// successful call began, and probed when the latest unsuccessful probe did.
	doubt, worked, probed time.Time

	workerTrials, readerTrials trials

	throttled   bool
	lastError   string
	lastErrorAt time.Time
}

// trials paces the calls that may go to a source that is failing.
type trials struct {
	pace *backoff.ExponentialBackOff
	next time.Time
}

func (t *trials) take() bool {
	if time.Now().Before(t.next) {
		return false
	}
	t.next = time.Now().Add(t.pace.NextBackOff())
	return true
}

func newBreaker() *breaker {
	return &breaker{
		doubted: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		workerTrials: trials{pace: growing(100*time.Millisecond, 700*time.Millisecond)},
		readerTrials: trials{pace: growing(100*time.Millisecond, time.Second)},
	}
}

func growing(first, most time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(most),
		backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
}

func (b *breaker) tripped() bool { return b.down || b.failures >= failuresToTrip }

// admitReader refuses most readers of a source that is down. An id that is unlike
// all those that failed, as another tenant's is, may still be tried.
func (b *breaker) admitReader(id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	alike := strings.HasPrefix(id, b.prefix) && strings.HasSuffix(id, b.suffix)
	if b.down && b.failures >= failuresToRefuse && alike && !b.readerTrials.take() {
		return fmt.Errorf("%w: %s", ErrSourceDown, b.lastError)
	}
	return nil
}

func (b *breaker) record(l lane.Lane, began time.Time, ids []string, results []load.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := Succeeded(results); i >= 0 {
		b.succeed(began, ids[i])
		return
	}
	if !b.noteError(results[0].Err) {
		return
	}
	if len(ids) > 1 {
		b.suggested = ids[rand.IntN(len(ids))]
	} else if !b.down {
		b.good = slices.DeleteFunc(b.good, func(id string) bool { return id == ids[0] })
	}
	if l != lane.Retry { // those ids are expected to fail
		b.countFailure(ids[0])
	}
	if l != lane.Readers || b.tripped() {
		b.doubt = time.Now()
		sleep.Wake(b.doubted)
	}
}

// noteError keeps err for the status, and reports whether it casts doubt on the source.
func (b *breaker) noteError(err error) bool {
	if errors.Is(err, ErrNoTurn) {
		return false
	}
	b.throttled, b.lastError, b.lastErrorAt = load.RefusalOf(err).Throttled, err.Error(), time.Now()
	return !b.throttled
}

func (b *breaker) countFailure(id string) {
	if b.failures++; b.failures == 1 {
		b.prefix, b.suffix = id, id
	}
	for !strings.HasPrefix(id, b.prefix) {
		b.prefix = b.prefix[:len(b.prefix)-1]
	}
	for !strings.HasSuffix(id, b.suffix) {
		b.suffix = b.suffix[1:]
	}
}

func (b *breaker) succeed(began time.Time, id string) {
	if b.tripped() {
		b.workerTrials.pace.Reset()
		b.readerTrials.pace.Reset()
	}
	if b.tripped() || b.inDoubt() {
		sleep.Wake(b.changed)
	}
	b.failures, b.down, b.throttled = 0, false, false
	if began.After(b.worked) {
		b.worked = began
	}
	if at := slices.Index(b.good, id); at >= 0 {
		b.good = slices.Delete(b.good, at, at+1)
	}
	b.good = append(b.good[max(len(b.good)-goodIDs+1, 0):], id)
}

func (b *breaker) inDoubt() bool { return b.worked.Before(b.doubt) }

// Changed is signalled when there may be a new Verdict, or the backlog may flow again.
func (b *breaker) Changed() <-chan struct{} { return b.changed }

// Verdict says how the source was doing after a worker's call failed at failed.
func (b *breaker) Verdict(failed time.Time) Verdict {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.worked.After(failed):
		return Works
	case b.down:
		return Down
	case b.probed.After(failed):
		return Unknown
	case b.doubt.Before(failed):
		b.doubt = failed
		sleep.Wake(b.doubted)
	}
	return Undecided
}

// Tripped reports whether workers must send trials rather than the backlog.
func (b *breaker) Tripped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tripped()
}

// Trial reports whether it is time for a worker to send one id to a failing source.
func (b *breaker) Trial() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.workerTrials.take()
}

// GoodID returns an id that has worked, or "".
func (b *breaker) GoodID() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.good) == 0 {
		return ""
	}
	return b.good[len(b.good)-1]
}

// Suggest offers an id for a probe: the ids that worked may all have gone bad.
func (b *breaker) Suggest(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.suggested = id
	sleep.Wake(b.doubted)
}

// State says how this replica finds the source.
func (b *breaker) State() status.Source {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := status.Source{State: status.SourceOK, LastError: b.lastError}
	if b.lastError != "" {
		s.LastErrorAt = new(b.lastErrorAt.UTC())
	}
	if b.throttled && time.Since(b.lastErrorAt) < longestOwnHold {
		s.State = status.SourceSlow
	} else if b.tripped() && time.Since(b.lastErrorAt) < 2*probeFor {
		s.State = status.SourceDown
	}
	return s
}
