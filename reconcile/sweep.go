package reconcile

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/schedule"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
)

//go:embed sweep.lua
var sweepLua string

var sweepScript = store.NewScript(sweepLua)

const (
	// sweepPoll is how often a replica asks whether a sweep is owed.
	sweepPoll = 500 * time.Millisecond
	// roomPoll is how often a sweep looks for room in a queue that has none.
	roomPoll = 100 * time.Millisecond
)

// SweepConfig assembles the sweeps of one queue.
type SweepConfig struct {
	Queue *queue.Queue
	// Schedule is nil for sweeps that run only when asked for.
	Schedule *schedule.Schedule
	// List returns every id, or an error; never a part of them.
	List func(context.Context) ([]string, error)
	IDs  keys.IDRule
	// Wake is called when a sweep opens a window.
	Wake   func()
	Logger *slog.Logger
}

// Sweeper lists every id at the source and enqueues it, once for each tick
// across the fleet.
//
// The store records when the last finished sweep began, and a sweep is owed
// while a tick lies after that. So ticks missed while all replicas were down
// make one sweep, and a sweep whose runner dies is still owed when its lock ends.
type Sweeper struct {
	cfg    SweepConfig
	store  *store.Store
	record []string
	lock   *lock.Lock
	ttl    time.Duration
	asked  chan struct{}
}

// NewSweeper returns a Sweeper. It starts nothing.
func NewSweeper(cfg SweepConfig) *Sweeper {
	q := cfg.Queue.Config()
	return &Sweeper{
		cfg: cfg, store: q.Store, ttl: q.ClaimTTL, asked: make(chan struct{}, 1),
		record: []string{store.Sibling(q.Key, "sweep")},
		lock:   lock.New(q.Store, store.Sibling(q.Key, "sweep-lock"), q.ClaimTTL),
	}
}

// Ask has some replica start a sweep: this one at once if it runs them, and
// otherwise another within a second.
func (s *Sweeper) Ask(ctx context.Context) error {
	err := s.store.Call(sweepScript, s.record, "ask").Confirmed().Run(ctx).Err()
	sleep.Wake(s.asked)
	return err
}

// Run sweeps whenever one is owed and no other replica is at it, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	for ; ctx.Err() == nil; sleep.OrWake(ctx, sweepPoll, s.asked) {
		if _, owed := s.owed(ctx); !owed || s.lock.Acquire(ctx) != nil {
			continue
		}
		// The last holder may have finished between the question and the lock.
		if began, owed := s.owed(ctx); owed {
			s.holdingLock(ctx, func(ctx context.Context) { s.sweep(ctx, began) })
		}
		_ = s.lock.Release(context.WithoutCancel(ctx)) // otherwise it expires
	}
}

// owed reports whether a sweep is owed, and what one that began now would cover.
func (s *Sweeper) owed(ctx context.Context) (covers int64, owed bool) {
	r, err := s.store.Call(sweepScript, s.record, "read").Run(ctx).Ints()
	if err != nil {
		return 0, false
	}
	now, covered, asked := r[0], r[1], r[2]
	ticked := s.cfg.Schedule != nil && s.cfg.Schedule.Next(time.UnixMilli(covered)).UnixMilli() <= now
	return max(now, asked), ticked || asked > covered
}

// holdingLock runs f while renewing the lock, and cancels it if the lock is lost.
func (s *Sweeper) holdingLock(ctx context.Context, f func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		// Acquire, unlike Renew, also takes back a lock that was evicted.
		for sleep.For(ctx, s.ttl/3); ctx.Err() == nil; sleep.For(ctx, s.ttl/3) {
			if errors.Is(s.lock.Acquire(ctx), lock.ErrBusy) {
				cancel()
			}
		}
	})
	f(ctx)
	cancel()
	renewer.Wait()
}

func (s *Sweeper) sweep(ctx context.Context, covers int64) {
	began := time.Now()
	// Retries keep the lock, so the fleet as a whole backs off.
	listed, err := backoff.RetryNotifyWithData(func() ([]string, error) { return s.list(ctx) },
		backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Second),
			backoff.WithMaxInterval(5*time.Minute), backoff.WithMaxElapsedTime(0)), ctx),
		func(err error, wait time.Duration) {
			s.cfg.Logger.Warn("the sweep could not list the ids", "error", err, "retryIn", wait.Round(time.Second).String())
		})
	if err != nil {
		return
	}
	ids := make([]string, 0, len(listed))
	var firstBad error
	for _, id := range listed {
		if s.cfg.IDs.Allows(id) {
			ids = append(ids, id)
		} else if firstBad == nil {
			firstBad = s.cfg.IDs.Check(id)
		}
	}
	if firstBad != nil {
		s.cfg.Logger.Warn("the sweep left out ids that form no key", "count", len(listed)-len(ids), "first", firstBad)
	}

	for part := range slices.Chunk(ids, queue.MaxAdd/2) {
		if !persist(ctx, func() error { return s.feed(ctx, part) }) {
			return
		}
	}
	if persist(ctx, func() error {
		return s.store.Call(sweepScript, s.record, "done", strconv.FormatInt(covers, 10)).Confirmed().Run(ctx).Err()
	}) {
		s.cfg.Logger.Info("swept", "ids", len(ids), "took", time.Since(began).Round(time.Millisecond).String())
	}
}

func (s *Sweeper) list(ctx context.Context) (ids []string, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return s.cfg.List(ctx)
}

// feed expires no entry, unlike a request: nothing is known to have changed,
// and each value stays readable until its turn comes.
func (s *Sweeper) feed(ctx context.Context, ids []string) error {
	accepted, err := s.cfg.Queue.AddBackground(ctx, ids)
	if accepted.Scheduled {
		s.cfg.Wake()
	}
	return err
}

// persist repeats step until it succeeds, and reports false if ctx ended first.
func persist(ctx context.Context, step func() error) bool {
	return backoff.Retry(step, backoff.WithContext(backoff.NewConstantBackOff(roomPoll), ctx)) == nil
}
