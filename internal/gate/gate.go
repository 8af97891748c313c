// Package gate decides whose turn it is at a source. Every call of a source, a
// worker's, a reader's or a sweep's, passes through it.
//
// It guarantees that:
//
//   - the fleet keeps to the source's rate, to the pace that throttling has
//     taught it, and to any pause that the source asks for (limiter.go);
//   - live work gets the next turn and the next slot, and no lane gets nothing
//     (limiter.lua, slots.go);
//   - readers make no more calls at once than the source sustains (readers.go);
//   - a source that is down gets only probes and trials (breaker.go).
package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
)

const (
	// workerWait and readerWait bound the wait for a load's first turn. Later
	// requests wait as long as their context allows, or the pages so far would be wasted.
	workerWait = 10 * time.Second
	readerWait = 5 * time.Second
	endless    = 365 * 24 * time.Hour
	// callsAtOnce bounds the calls that one Load makes at a time.
	callsAtOnce = 16
)

var (
	// ErrSourceDown is a reader's error while the source is known to be failing.
	ErrSourceDown = errors.New("the source is failing")
	// ErrNoTurn marks a load that the gate turned away before it called the source.
	ErrNoTurn = fmt.Errorf("%w", load.ErrOverloaded)
)

// Config describes one aggregate's source.
type Config struct {
	Source load.Source
	// BulkSize is the most ids in one call, and Timeout bounds a probe.
	BulkSize int
	Timeout  time.Duration
	// Store keeps the rate, the pace and the hold under Key. Gates that have the
	// same Key share them. Without a Store they hold for this gate alone.
	Store  *store.Store
	Key    string
	Logger *slog.Logger
}

// Gate stands in front of one source. It is safe for concurrent use.
type Gate struct {
	*breaker
	cfg     Config
	limiter *limiter
	readers *readers
}

// New returns a gate with no rate. It starts nothing.
func New(cfg Config) *Gate {
	return &Gate{breaker: newBreaker(), cfg: cfg, limiter: newLimiter(cfg.Store, cfg.Key, cfg.Logger), readers: newReaders()}
}

// SetRate changes the fleet's limit in calls a second; 0 lifts it.
func (g *Gate) SetRate(perSecond float64) { g.limiter.setRate(perSecond) }

type backgroundKey struct{}

// Background makes Loads under the returned context background work, which
// waits for its turns as long as the context allows.
func (g *Gate) Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// Listing returns a context under which a sweep's requests are background work.
func (g *Gate) Listing(ctx context.Context) context.Context {
	return load.WithTurns(ctx, &turns{limiter: g.limiter, lane: lane.Background, began: time.Now()})
}

// Load is the source for readers. It takes any number of ids.
func (g *Gate) Load(ctx context.Context, ids []string) []load.Result {
	size := g.cfg.BulkSize
	if len(ids) <= size {
		return g.read(ctx, ids)
	}
	results := make([]load.Result, len(ids))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for from := 0; from < len(ids); from += size {
		calls.Go(func() error {
			copy(results[from:], g.read(ctx, ids[from:min(from+size, len(ids))]))
			return nil
		})
	}
	_ = calls.Wait() // each result keeps its own error
	return results
}

func (g *Gate) read(ctx context.Context, ids []string) []load.Result {
	if ctx.Value(backgroundKey{}) != nil {
		results, _ := g.call(ctx, lane.Background, endless, ids)
		return results
	}
	began := time.Now()
	if err := g.admitReader(ids[0]); err != nil {
		return load.Failed(len(ids), err)
	}
	crowd, err := g.readers.enter(ctx)
	if err != nil {
		return load.Failed(len(ids), err)
	}
	// A source that ignores its context must not keep the place.
	stop := context.AfterFunc(ctx, func() { g.readers.leave(crowd, 0, false) })
	results, took := g.call(ctx, lane.Readers, readerWait-time.Since(began), ids)
	if stop() {
		g.readers.leave(crowd, took, Succeeded(results) >= 0)
	}
	return results
}

// Call makes one call of the source for a worker, and says how long the source took.
func (g *Gate) Call(ctx context.Context, l lane.Lane, ids []string) ([]load.Result, time.Duration) {
	return g.call(ctx, l, workerWait, ids)
}

func (g *Gate) call(ctx context.Context, l lane.Lane, wait time.Duration, ids []string) ([]load.Result, time.Duration) {
	results, began := g.paced(ctx, l, wait, ids)
	if began.IsZero() {
		return results, 0
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		g.record(l, began, ids, results)
	}
	return results, time.Since(began)
}

// paced calls the source in its turn, and returns when. The time is zero if no turn came.
func (g *Gate) paced(ctx context.Context, l lane.Lane, wait time.Duration, ids []string) ([]load.Result, time.Time) {
	t := &turns{limiter: g.limiter, lane: l, id: ids[0], began: time.Now(), paid: true}
	if err := g.limiter.wait(ctx, l, t.began, wait); err != nil {
		return load.Failed(len(ids), err), time.Time{}
	}
	began := time.Now()
	results := load.Call(load.WithTurns(ctx, t), g.cfg.Source, ids)
	t.answered(ctx, results[max(Succeeded(results), 0)].Err)
	return results, began
}

// Succeeded returns the place of the first result that is no error, or -1.
func Succeeded(results []load.Result) int {
	return slices.IndexFunc(results, func(r load.Result) bool { return r.Err == nil })
}

// Room returns how many more calls of a lane could have their turn soon.
func (g *Gate) Room(ctx context.Context, l lane.Lane) int { return g.limiter.room(ctx, l) }

// Limits returns the fleet's learned pace, or 0, and the end of its hold, or nil.
func (g *Gate) Limits(ctx context.Context) (pace float64, heldUntil *time.Time) {
	return g.limiter.limits(ctx)
}

// Lift ends the fleet's hold, and forgets the learned pace.
func (g *Gate) Lift(ctx context.Context) error { return g.limiter.lift(ctx) }
