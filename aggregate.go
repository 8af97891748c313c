// Package recalc keeps derived values fresh in Redis or Valkey.
//
// Say which ids changed, with Enqueue. recalc collapses the requests, calls your
// function once for each id and window, and stores the result as JSON where any
// service can read it. With any number of processes:
//
//   - once Enqueue returns nil, the id is recomputed from a call that starts
//     later, or listed as dead where an operator sees it, even if workers die;
//   - an older result never replaces a newer one;
//   - MaxStale after an Enqueue, no value from before it is left;
//   - the queue never admits past its cap;
//   - no sweep, backfill, failing id or reader holds up a change for long;
//   - a failing source gets probes, not the backlog, and a failure is never stored;
//   - when the store fails, reads compute their value and enqueues are refused.
//
// docs/promises.md gives the limits of each.
package recalc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/internal/gate"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/merge"
	"github.com/recalc/recalc/internal/schedule"
	"github.com/recalc/recalc/internal/sweep"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/reconcile"
	"github.com/recalc/recalc/status"
	"github.com/recalc/recalc/worker"
)

var (
	// ErrNotFound means that the source has no value for an id. A computation
	// returns it to have the absence stored.
	ErrNotFound = load.ErrNotFound
	// ErrBadID marks an id that breaks the aggregate's rule.
	ErrBadID = keys.ErrBadID
	// ErrQueueFull means that a request would take the queue past its cap.
	// None of its ids was added; try again later.
	ErrQueueFull = queue.ErrFull
	// ErrTooManyIDs means that a request has more ids than MaxEnqueue, or than the
	// queue can ever hold. None of them was added; send them in smaller parts.
	ErrTooManyIDs = errors.New("too many ids in one request")
	// ErrOverloaded means that too many reads are already waiting on the source.
	ErrOverloaded = load.ErrOverloaded
	// ErrSourceDown means that a read was not tried, because the source is failing.
	ErrSourceDown = gate.ErrSourceDown
	// ErrBadCursor marks a listing with an unknown state or cursor.
	ErrBadCursor = queue.ErrBadCursor
	// ErrBadSetting marks an override that is out of range.
	ErrBadSetting = errors.New("bad setting")
	// ErrNoSweep means that the aggregate has no way to list its ids.
	ErrNoSweep = errors.New("the aggregate has no sweep; add one to its definition, or enqueue its ids")
)

// Aggregate is one kind of derived value, with its queue, cache and worker. It
// is safe for concurrent use.
type Aggregate struct {
	cfg      Config
	log      *slog.Logger
	queue    *queue.Queue
	entries  *entries.Entries
	source   *gate.Gate
	worker   *worker.Worker
	schedule schedule.Schedule
	sweeper  *sweep.Sweeper
	roster   sweep.Roster
	fleet    *fleet.Member
	versions fleet.Versions
	requests *merge.Group[*request]

	live    atomic.Pointer[settings]
	running atomic.Bool
	// ownerSeen is when a Sole aggregate last found its queue to be its own.
	ownerSeen atomic.Pointer[time.Time]

	onStatus atomic.Pointer[func(*status.Queue)]

	requested, queued, refused atomic.Int64
}

type (
	// Source is what NewRaw computes values from: ids in, a Result for each out.
	Source = load.Source
	// Result is one id's JSON, or nil for an absence, or an error.
	Result = load.Result
)

// NewRaw returns an aggregate whose source produces the stored JSON itself. It
// starts nothing and does not touch the store.
func NewRaw(cfg Config, source Source) (*Aggregate, error) {
	a := &Aggregate{cfg: cfg.withDefaults()}
	a.log = a.cfg.Logger.With("aggregate", cfg.Name)
	if err := a.assemble(source); err != nil {
		return nil, fmt.Errorf("aggregate %s: %w", cfg.Name, err)
	}
	return a, nil
}

func (a *Aggregate) assemble(source load.Source) error {
	cfg := a.cfg
	if err := cfg.validate(); err != nil {
		return err
	}
	base, err := a.resolve(nil)
	if err != nil {
		return err
	}
	a.live.Store(base)
	if a.schedule, err = schedule.Parse(cfg.Reconcile); err != nil {
		return err
	}
	if err := a.assembleEntries(); err != nil {
		return err
	}
	if a.queue, err = cfg.newQueue(); err != nil {
		return err
	}
	a.source = gate.New(gate.Config{
		Source: storable(load.Fresh(source)), BulkSize: cfg.BulkSize, Timeout: cfg.LoadTimeout,
		Store: cfg.Store, Key: cfg.rateKey(), Logger: a.log,
	})
	a.source.SetRate(cfg.Rate)
	a.worker = worker.New(worker.Config{
		Queue: a.queue, Lock: lock.New(cfg.QueueStore, cfg.key(keys.BatchLock), cfg.LockTTL),
		Entries: a.entries, Gate: a.source, IDs: cfg.IDs,
		Limits:      func() worker.Limits { return a.live.Load().Limits },
		StillPaused: a.stillPaused,
		BatchSize:   cfg.BatchSize, BulkSize: cfg.BulkSize, Keep: cfg.Keep,
		LoadTimeout: cfg.LoadTimeout, Grace: cfg.ShutdownGrace, OnFresh: cfg.OnFresh, Logger: a.log,
	})
	a.requests = merge.New(mergedIDs, a.admit)
	return a.assembleSweeper()
}

// storable fails the values that the cache cannot hold.
func storable(source load.Source) load.Source {
	return load.Func(func(ctx context.Context, ids []string) []load.Result {
		results := source.Load(ctx, ids)
		for i, r := range results {
			if len(r.Value) > load.MaxValueBytes {
				results[i] = load.Result{Err: load.ErrTooLarge}
			} else if string(r.Value) == load.Absent {
				results[i] = load.Result{Err: errors.New("the value " + load.Absent + " would be read as an absence")}
			}
		}
		return results
	})
}

// Name returns Config.Name.
func (a *Aggregate) Name() string { return a.cfg.Name }

// Config returns what the aggregate was made with, with the defaults filled in.
func (a *Aggregate) Config() Config { return a.cfg }

// CheckID returns an ErrBadID unless id can be enqueued and cached.
func (a *Aggregate) CheckID(id string) error { return a.cfg.IDs.Check(id) }

// Run recomputes values until ctx ends, and returns once the computations under
// way have finished or been handed back. It rides out any outage of the store.
func (a *Aggregate) Run(ctx context.Context) error {
	return a.run(ctx, func(ctx context.Context, wg *sync.WaitGroup) {
		wg.Go(func() { a.worker.Run(ctx) })
		wg.Go(func() {
			reconcile.Run(ctx, reconcile.Config{Queue: a.queue, Schedule: a.schedule, Wake: a.worker.Wake, StartOver: a.fleet.StartOver, Logger: a.log})
		})
		wg.Go(func() { a.sweeper.Run(ctx) })
	})
}

// Follow is Run for a process that only enqueues and reads: it keeps up with
// the overrides, the generation and the source's health, and drains nothing.
func (a *Aggregate) Follow(ctx context.Context) error {
	return a.run(ctx, func(context.Context, *sync.WaitGroup) {})
}

func (a *Aggregate) run(ctx context.Context, start func(context.Context, *sync.WaitGroup)) error {
	if a.running.Swap(true) {
		return fmt.Errorf("aggregate %s: Run or Follow was called before", a.cfg.Name)
	}
	// Readers need the gate even while the store cannot say whose queue this is.
	var gating sync.WaitGroup
	defer gating.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	gating.Go(func() { a.source.Run(ctx) })

	return a.asOwner(ctx, func(ctx context.Context) {
		stopFollowing := a.follow(ctx)
		defer stopFollowing()
		var wg sync.WaitGroup
		start(ctx, &wg)
		<-ctx.Done()
		wg.Wait()
	})
}

// Read returns id's value as it is stored, computing it first if it is not. The
// bytes may be shared, so do not change them. Under cache.WithNoCache it computes
// afresh and repairs the entry. An id that breaks the rule is never cached.
func (a *Aggregate) Read(ctx context.Context, id string) ([]byte, error) {
	return a.read(ctx, id, isJSON)
}

func (a *Aggregate) read(ctx context.Context, id string, readable entries.Readable) ([]byte, error) {
	r := a.entries.Read(ctx, id, a.source, readable)
	if r.Err == nil && r.Value == nil {
		return nil, ErrNotFound
	}
	return r.Value, r.Err
}
