// Package sweep takes an aggregate's ids through passes: it lists them at the
// source, keeps them on a roster in the store, and feeds them to the queue's
// background lane as that drains. A sweep, the pass after starting over and the
// routine pass of a materialized aggregate differ only in cause and pace.
//
// It guarantees that:
//
//   - a pass expires nothing, and holds no more than a page of ids in memory;
//   - it keeps its place across restarts and new causes, and ends only when every
//     id has been queued after the last of them;
//   - an id leaves the roster only on the word of a whole listing that is not empty,
//     or of an empty one and the source;
//   - ticks that are missed while all replicas are down make one sweep.
package sweep

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/schedule"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
)

const (
	// retryEvery is how often a replica tries for work that another has, or that failed.
	retryEvery = 500 * time.Millisecond
	// lookEvery is how often it looks for work that it has not been told of.
	lookEvery = time.Minute

	never = math.MaxInt64
)

// Config assembles the passes of one aggregate.
type Config struct {
	Queue   *queue.Queue
	Roster  Roster
	Entries *entries.Entries
	Fleet   *fleet.Member
	// Store and Key are the queue's, and LockTTL is how long a dead runner holds up a pass.
	Store   *store.Store
	Key     string
	LockTTL time.Duration
	// List passes every id to each. It is nil for an aggregate without a sweep.
	List func(ctx context.Context, each func(id string) error) error
	// Schedule is nil for sweeps that run only when asked for.
	Schedule    *schedule.Schedule
	Materialize bool
	// TTL is how often a materialized value is recomputed, or else an entry's life.
	TTL func() time.Duration
	IDs keys.IDRule
	// Wake is called when ids have been queued.
	Wake   func()
	Logger *slog.Logger
}

// Sweeper is one replica's part in an aggregate's passes. One replica at a time works on them.
type Sweeper struct {
	cfg  Config
	lock *lock.Lock
	news chan struct{}
}

// New returns a Sweeper. It starts nothing.
func New(cfg Config) *Sweeper {
	return &Sweeper{cfg, lock.New(cfg.Store, keys.Sibling(cfg.Key, "sweep-lock"), cfg.LockTTL), make(chan struct{}, 1)}
}

// Ask has some replica start a sweep within a second.
func (s *Sweeper) Ask(ctx context.Context) error {
	if err := s.cfg.Store.Call(recordScript, s.cfg.Roster.keys, "ask").Confirmed().Run(ctx).Err(); err != nil {
		return err
	}
	return s.cfg.Fleet.AnnounceSweep(ctx)
}

// Wake says that a pass may be owed.
func (s *Sweeper) Wake() { sleep.Wake(s.news) }

// Run works whenever there is work and no other replica is at it, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	for ctx.Err() == nil {
		sleep.OrWake(ctx, s.visit(ctx), s.news)
	}
}

// visit does what work there is, and returns how long to wait before the next look.
func (s *Sweeper) visit(ctx context.Context) time.Duration {
	action := "open"
	if s.cfg.List == nil {
		action = "read"
	}
	rec, err := s.cfg.Roster.record(ctx, action)
	if err != nil || s.outvoted(rec) {
		return 2 * retryEvery
	}
	if wait := s.nextWork(rec) - rec.now; wait > 0 {
		return time.Duration(min(wait, lookEvery.Milliseconds())) * time.Millisecond
	}
	if s.lock.Acquire(ctx) != nil {
		return retryEvery
	}
	s.holdingLock(ctx, func(ctx context.Context) { err = s.work(ctx) })
	_ = s.lock.Release(context.WithoutCancel(ctx)) // otherwise it expires
	if err != nil {
		return retryEvery // the store logs its own failures
	}
	return 0
}

// outvoted reports whether this replica must leave the passes alone, because a
// rollout that switches materialize on or off is not yet over.
func (s *Sweeper) outvoted(rec record) bool {
	return s.cfg.Fleet.Last().Mixed() && rec.Materialized != s.cfg.Materialize
}

// cause returns the reason for which an urgent pass must begin, or "".
func (s *Sweeper) cause(rec record, shared fleet.Record) string {
	switch {
	case rec.Materialized && !s.cfg.Materialize:
		return switchedOff
	case s.cfg.List == nil:
		return ""
	case shared.Generation() > rec.Generation:
		return shared.Reason()
	case s.cfg.Materialize && !rec.Materialized:
		return firstPass
	case rec.asked > max(rec.covered, rec.Covers):
		return askedFor
	case s.cfg.Materialize && rec.size == 0 && rec.Settled > 0 && rec.Settling == "":
		return rosterLost
	case s.nextTick(rec) <= rec.now:
		return scheduled
	}
	return ""
}

// nextTick returns when the schedule next asks for a sweep. A tick waits for the
// pass under way, or a pass that outlasts the period would never end.
func (s *Sweeper) nextTick(rec record) int64 {
	if s.cfg.Schedule == nil || rec.urgent() {
		return never
	}
	return s.cfg.Schedule.Next(time.UnixMilli(rec.covered)).UnixMilli()
}

// nextWork returns when there is next something to do.
func (s *Sweeper) nextWork(rec record) int64 {
	switch {
	case s.cause(rec, s.cfg.Fleet.Last()) != "":
		return rec.now
	case s.cfg.List != nil && (rec.Materialized || rec.urgent()):
		return min(rec.Next, s.nextTick(rec))
	}
	return s.nextTick(rec)
}

// holdingLock runs f while renewing the lock, and cancels it if the lock is lost.
func (s *Sweeper) holdingLock(ctx context.Context, f func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		// Acquire, unlike Renew, also takes back a lock that was evicted.
		for sleep.For(ctx, s.cfg.LockTTL/3); ctx.Err() == nil; sleep.For(ctx, s.cfg.LockTTL/3) {
			if errors.Is(s.lock.Acquire(ctx), lock.ErrBusy) {
				cancel()
			}
		}
	})
	f(ctx)
	cancel()
	renewer.Wait()
}
