package gate

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

var (
	//go:embed limiter.lua
	limiterLua    string
	limiterScript = store.NewScript(limiterLua)
)

const (
	// holdPoll is how stale the news of another replica's Retry-After may be.
	holdPoll = 250 * time.Millisecond
	// burst is how much of the rate one round trip to the store may book.
	burst = 20 * time.Millisecond
)

// limiter spaces the calls to a source, and stops them during its Retry-After.
//
// Readers and workers wait in a lane each, and only the head of a lane books
// calls in the store. So the bookings are never more than two for each replica
// ahead, and the lanes take turns however long either is.
type limiter struct {
	store   *store.Store // may be nil
	keys    []string
	replica string
	log     *slog.Logger

	epoch            time.Time
	readers, workers lane
	rate             atomic.Uint64 // the bits of a float64
	heldUntil, heard atomic.Int64  // since epoch; heard is when the store last told of holds
	polling          sync.Mutex

	mu       sync.Mutex
	free     time.Time // of the next call, as far as this replica knows
	replicas int
	alone    bool
}

// turn describes a call that wants to go.
type turn struct {
	began    time.Time // of its load
	reader   bool
	patience time.Duration // for the rate
	sitOut   time.Duration // the longest Retry-After to wait for
}

func newLimiter(s *store.Store, key string, log *slog.Logger) *limiter {
	l := &limiter{store: s, keys: []string{key, store.Sibling(key, "callers")}, replica: rand.Text(), log: log, replicas: 1, epoch: time.Now()}
	l.heard.Store(int64(-time.Hour))
	return l
}

func (l *limiter) setRate(perSecond float64) {
	l.rate.Store(math.Float64bits(perSecond))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = time.Time{} // What was booked at a lower rate may lie hours ahead.
}

func (l *limiter) perSecond() float64 { return math.Float64frombits(l.rate.Load()) }

func (l *limiter) heldFor() time.Duration {
	return time.Duration(l.heldUntil.Load()) - time.Since(l.epoch)
}

func (l *limiter) noteHold(wait time.Duration) {
	until := int64(time.Since(l.epoch) + wait)
	for old := l.heldUntil.Load(); wait > 0 && until > old && !l.heldUntil.CompareAndSwap(old, until); {
		old = l.heldUntil.Load()
	}
}

// hold stops every replica's calls for a time.
func (l *limiter) hold(ctx context.Context, wait time.Duration) {
	if l.heldFor() <= 0 {
		l.log.Warn("the source asked for a pause", "wait", wait.Round(time.Millisecond).String())
	}
	l.noteHold(wait)
	if l.store != nil {
		_, _, _ = l.ask(context.WithoutCancel(ctx), 0, 0, wait) // Failing that, others are told by the source.
	}
}

// wait returns when a call may go, or says why it is not to.
func (l *limiter) wait(ctx context.Context, t turn) error {
	giveUp := time.Now().Add(t.patience)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(giveUp) {
		giveUp = deadline
	}
	for {
		l.poll(ctx)
		if held := l.heldFor(); held > 0 {
			if held > min(time.Until(giveUp), t.sitOut) {
				return turnedAway("the source asked for a pause", held)
			}
			if sleep.For(ctx, held); ctx.Err() != nil {
				return ctx.Err()
			}
			continue
		}
		rate := l.perSecond()
		if rate == 0 {
			return nil
		}
		if err := l.take(ctx, t, rate, giveUp); err != nil {
			return err
		}
		if l.poll(ctx); l.heldFor() <= 0 {
			return nil
		}
	}
}

func turnedAway(why string, wait time.Duration) error {
	if wait > 0 {
		why += fmt.Sprintf(", for %s more", wait.Round(100*time.Millisecond))
	}
	return load.Throttle(notCalled(why), wait)
}

// notCalled is a call that the limiter turned away. Readers see it as overload.
type notCalled string

func (e notCalled) Error() string { return string(e) }

func (notCalled) Unwrap() error { return load.ErrOverloaded }

// poll learns of other replicas' holds. While the news is only a little old,
// one caller fetches it and the others go on.
func (l *limiter) poll(ctx context.Context) {
	age := func() time.Duration { return time.Since(l.epoch) - time.Duration(l.heard.Load()) }
	switch old := age(); {
	case l.store == nil || old < holdPoll:
		return
	case old > 2*holdPoll:
		l.polling.Lock()
	case !l.polling.TryLock():
		return
	}
	defer l.polling.Unlock()
	if age() >= holdPoll {
		_, _, _ = l.ask(ctx, 0, 0, 0) // Without the store, each replica keeps to its own holds.
	}
}

// take waits in the call's lane, and then for its booking.
func (l *limiter) take(ctx context.Context, t turn, rate float64, giveUp time.Time) error {
	lane := &l.workers
	if t.reader {
		lane = &l.readers
	}
	const busy = "the source's rate is used up"
	waiting, ok := lane.enter(ctx, t.began, giveUp)
	if !ok {
		return turnedAway(busy, 0)
	}
	defer lane.leave()
	if lane.booked > 0 && time.Now().Before(lane.expires) {
		lane.booked--
		return nil
	}
	calls := max(1, min(waiting, int(rate*burst.Seconds())))
	// The store counts in microseconds, and takes a cost of 0 for no booking.
	cost := max(time.Duration(min(float64(calls)/rate, (24*time.Hour).Seconds())*float64(time.Second)), time.Microsecond)
	patience := max(time.Until(giveUp), 0)
	wait := l.book(ctx, cost, patience)
	if wait > patience {
		// Asking again within a minute lets a raised rate take effect.
		return turnedAway(busy, min(wait-patience, time.Minute))
	}
	lane.booked, lane.expires = calls-1, time.Now().Add(max(wait, 0)+2*burst)
	if sleep.For(ctx, wait); ctx.Err() != nil {
		lane.booked = 0
		return turnedAway(busy, 0)
	}
	return nil
}

// book returns how long until calls that take up cost may go. Beyond patience, it books nothing.
func (l *limiter) book(ctx context.Context, cost, patience time.Duration) (wait time.Duration) {
	var replicas int
	var err error
	if l.store != nil {
		wait, replicas, err = l.ask(context.WithoutCancel(ctx), cost, patience, 0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && !l.alone {
		l.log.Warn("the rate cannot be shared, so this replica keeps to its part", "replicas", l.replicas, "error", err)
	}
	if l.alone = err != nil; l.alone || l.store == nil {
		wait, cost = max(time.Until(l.free), -burst), cost*time.Duration(l.replicas)
	} else if replicas > 0 {
		l.replicas = replicas
	}
	if wait <= patience {
		l.free = time.Now().Add(wait + cost)
	}
	return wait
}

func (l *limiter) ask(ctx context.Context, cost, patience, hold time.Duration) (wait time.Duration, replicas int, err error) {
	reply, err := l.store.Call(limiterScript, l.keys, l.replica, millis(cost), millis(patience), millis(hold),
		strconv.FormatFloat(l.perSecond(), 'f', -1, 64)).Run(ctx).Ints()
	defer func() { l.heard.Store(int64(time.Since(l.epoch))) }() // Only once the hold is noted.
	if err != nil {
		return 0, 0, err
	}
	l.noteHold(time.Duration(reply[1]) * time.Microsecond)
	return time.Duration(reply[0]) * time.Microsecond, int(reply[2]), nil
}

func millis(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Microseconds())/1000, 'f', -1, 64)
}
