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
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/lua"
	"github.com/recalc/recalc/internal/sleep"
)

var (
	//go:embed limiter.lua
	limiterLua    string
	limiterScript = lua.New(limiterLua)
)

const (
	// newsEvery is how old the news of the fleet's hold and pace may be.
	newsEvery = 250 * time.Millisecond
	// shortHold is the longest hold that a load's first request sits out.
	shortHold = time.Second
	// longestHold is the longest that one reply can stop the calls.
	longestHold = time.Hour
	// soon is how much of the rate a worker keeps waiting in each lane.
	soon = 400 * time.Millisecond
)

// limiter spaces the calls to a source, and stops them during a hold. The store
// decides for the fleet; the limiter keeps what it last heard.
type limiter struct {
	store   *store.Store // may be nil
	keys    []string
	replica string
	log     *slog.Logger
	epoch   time.Time

	// These are read on every call, without the mutex.
	rate, pace       atomicFloat
	heldUntil, heard atomic.Int64 // since epoch; heard is when the store was last asked
	asking           sync.Mutex
	throttles

	mu    sync.Mutex
	lines [lane.Count]line
	// lender is the lane to which live work owes a turn, or Live if there is none.
	lender lane.Lane
	// told is when this replica last changed the hold or the pace. An answer to an
	// earlier question knows nothing of that.
	told time.Time
	// trip is the latest round trip to the store.
	trip time.Duration
	// alone is set while the store cannot be reached. This replica then keeps to its
	// part of the rate, by the last count of replicas, and free is its next turn.
	free     time.Time
	replicas int
	alone    bool
}

type atomicFloat struct{ bits atomic.Uint64 }

func (f *atomicFloat) load() float64   { return math.Float64frombits(f.bits.Load()) }
func (f *atomicFloat) store(v float64) { f.bits.Store(math.Float64bits(v)) }

func newLimiter(s *store.Store, key string, log *slog.Logger) *limiter {
	l := &limiter{store: s, keys: []string{key, keys.Sibling(key, "callers")}, replica: rand.Text(), log: log, replicas: 1, epoch: time.Now()}
	l.heard.Store(int64(-time.Hour))
	return l
}

func (l *limiter) now() time.Duration { return time.Since(l.epoch) }

func (l *limiter) setRate(perSecond float64) {
	l.rate.store(perSecond)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = time.Time{} // What was booked at a lower rate may lie hours ahead.
}

// perSecond is the lower of the rate and the pace, or 0 if there is neither.
func (l *limiter) perSecond() float64 {
	rate, pace := l.rate.load(), l.pace.load()
	if rate == 0 || pace == 0 {
		return max(rate, pace)
	}
	return min(rate, pace)
}

func (l *limiter) heldFor() time.Duration { return time.Duration(l.heldUntil.Load()) - l.now() }

// wait returns when a request of the load that began at began may go, or says why it may not.
func (l *limiter) wait(ctx context.Context, ln lane.Lane, began time.Time, most time.Duration) error {
	giveUp := time.Now().Add(most)
	for {
		l.listen(ctx)
		switch held := l.heldFor(); {
		case held <= 0:
		case held > time.Until(giveUp), held > shortHold && most < endless, ctx.Err() != nil:
			return noTurn(fmt.Sprintf("the source asked for a pause, for %s more", held.Round(100*time.Millisecond)), held)
		default:
			sleep.For(ctx, min(held, newsEvery))
			continue
		}
		if l.perSecond() == 0 {
			return nil
		}
		if !l.queue(ctx, ln, began, giveUp) {
			return noTurn("the source's rate is used up", 0)
		}
		if l.heldFor() <= 0 {
			return nil
		}
	}
}

func noTurn(why string, wait time.Duration) error { return load.Throttle(turnedAway(why), wait) }

// turnedAway is an ErrNoTurn in words of its own.
type turnedAway string

func (e turnedAway) Error() string { return string(e) }
func (turnedAway) Unwrap() error   { return ErrNoTurn }

func (l *limiter) room(ctx context.Context, ln lane.Lane) int {
	l.listen(ctx)
	limit := l.perSecond()
	if l.heldFor() > 0 {
		return 0
	} else if limit == 0 {
		return math.MaxInt32
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return int(min(limit*(soon+2*l.trip).Seconds(), math.MaxInt32)) + 2 - len(l.lines[ln].waiters)
}

// listen keeps up with the fleet's hold and pace. While the news is only a
// little old, one caller fetches it and the others go on.
func (l *limiter) listen(ctx context.Context) {
	age := func() time.Duration { return l.now() - time.Duration(l.heard.Load()) }
	switch old := age(); {
	case l.store == nil || old < newsEvery:
		return
	case old > 2*newsEvery:
		l.asking.Lock()
	case !l.asking.TryLock():
		return
	}
	defer l.asking.Unlock()
	if age() >= newsEvery {
		_, _ = l.ask(ctx, "read") // Without the store, each replica keeps to what it knows.
	}
}

func (l *limiter) limits(ctx context.Context) (pace float64, heldUntil *time.Time) {
	l.listen(ctx)
	if held := l.heldFor(); held > 0 {
		heldUntil = new(time.Now().Add(held).Round(time.Millisecond).UTC())
	}
	return math.Round(l.pace.load()*10) / 10, heldUntil
}

// hold stops every replica's calls for a time.
func (l *limiter) hold(ctx context.Context, wait time.Duration) {
	wait = min(wait, longestHold)
	if l.heldFor() <= 0 {
		l.log.Warn("the source is left alone for a while", "wait", wait.Round(time.Millisecond).String())
	}
	_ = l.tell(ctx, func() { l.heldUntil.Store(int64(l.now() + max(wait, l.heldFor()))) }, "hold", millis(wait))
}

func (l *limiter) lift(ctx context.Context) error {
	return l.tell(ctx, func() { l.heldUntil.Store(0); l.pace.store(0) }, "lift")
}

// tell makes a change here, and then for the fleet. If the store does not take
// it, it stands here until the store next answers.
func (l *limiter) tell(ctx context.Context, here func(), args ...string) error {
	l.mu.Lock()
	here()
	l.told = time.Now().Add(time.Second)
	l.mu.Unlock()
	_, err := l.ask(ctx, args...)
	return err
}

// ask runs the script, takes up the hold and the pace, and returns the rest of the reply.
func (l *limiter) ask(ctx context.Context, args ...string) ([]float64, error) {
	if l.store == nil {
		return nil, store.ErrUnavailable
	}
	asked := time.Now()
	texts, err := l.store.Call(limiterScript, l.keys, args...).Run(context.WithoutCancel(ctx)).Strings()
	defer func() { l.heard.Store(int64(l.now())) }() // Only once the hold is known.
	if err != nil {
		return nil, err
	}
	reply := make([]float64, len(texts))
	for i, text := range texts {
		reply[i], _ = strconv.ParseFloat(text, 64)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trip = min(time.Since(asked), 2*l.trip+time.Millisecond)
	if held := fromMillis(reply[0]); asked.After(l.told) || held > l.heldFor() {
		l.heldUntil.Store(int64(asked.Sub(l.epoch) + held + min(held, l.trip)))
	}
	if asked.After(l.told) || reply[1] > 0 {
		l.pace.store(reply[1])
	}
	return reply[2:], nil
}

func millis(d time.Duration) string { return number(float64(d.Microseconds()) / 1000) }

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func fromMillis(ms float64) time.Duration {
	return time.Duration(min(ms*float64(time.Millisecond), float64(endless)))
}
