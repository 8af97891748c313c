package recalc

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/sweep"
	"github.com/recalc/recalc/queue"
)

// announcement is what this replica last put on the list of live versions.
type announcement struct {
	version    fleet.Version
	generation int64
	at         time.Time
}

// announceVersion keeps this version on the list, so that the others pass their changes on.
func (a *Aggregate) announceVersion(ctx context.Context, last *announcement) {
	if a.cfg.Version == 0 {
		return
	}
	live, generation := a.live.Load(), a.fleet.Last().Generation()
	v := fleet.Version{
		Number: a.cfg.Version, IDs: a.cfg.IDs.String(), Capacity: a.cfg.MaxQueueSize,
		Window: live.Window, MaxStale: live.MaxStale, Materialize: a.cfg.Materialize,
	}
	// A new generation may mean that the store has lost the list.
	if v != last.version || generation != last.generation || time.Since(last.at) >= fleet.AnnounceEvery {
		if a.versions.Announce(ctx, v, !last.at.IsZero(), a.fleet.StartOver) == nil { // otherwise the next tick tries again
			*last = announcement{v, generation, time.Now()}
		}
	}
}

// otherVersion is a live version of the aggregate other than this one.
type otherVersion struct {
	fleet.Version
	cfg   Config
	fleet *fleet.Member // this version's, for the time
}

// eachOtherVersion calls visit for each, and stops at an error.
func (a *Aggregate) eachOtherVersion(ctx context.Context, visit func(otherVersion) error) error {
	if a.cfg.Version == 0 {
		return nil
	}
	return a.eachVersionIn(a.versions.Read().Run(ctx), visit)
}

// eachVersionIn is eachOtherVersion for a read of the list that has been run.
func (a *Aggregate) eachVersionIn(read *store.Call, visit func(otherVersion) error) error {
	live, _, err := fleet.ParseVersions(read, a.cfg.Version)
	for i := 0; i < len(live) && err == nil; i++ {
		v := otherVersion{live[i], a.cfg, a.fleet}
		v.cfg.Version, v.cfg.MaxQueueSize = v.Number, max(v.Capacity, 1)
		if rule, known := keys.RuleNamed(v.IDs); known {
			v.cfg.IDs = rule
		}
		err = visit(v)
	}
	return err
}

func (v otherVersion) startOver(ctx context.Context, reason string) error {
	return fleet.StartOverQueue(ctx, v.cfg.QueueStore, v.cfg.key(keys.Queue), v.fleet.Now(), reason)
}

// open returns the version's queue and entries, and those of ids that it takes.
func (v otherVersion) open(ids []string) (*queue.Queue, *entries.Entries, []string, error) {
	config := entries.Config{Store: v.cfg.Store, Namespace: v.cfg.namespace(), TTL: func(context.Context) time.Duration { return 0 }}
	if v.Materialize {
		config.Roster = sweep.NewRoster(v.cfg.QueueStore, v.cfg.key(keys.Queue))
	}
	e, entriesErr := entries.New(config)
	q, queueErr := v.cfg.newQueue()
	return q, e, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !v.cfg.IDs.Allows(id) }), errors.Join(entriesErr, queueErr)
}

func (v otherVersion) roomForChanged(ctx context.Context, ids []string) error {
	q, _, ids, err := v.open(ids)
	if err != nil {
		return err
	}
	return q.RoomForChanged(ctx, ids)
}

// requestKind tells Enqueue, EnqueueLarge and EnqueueBackground apart.
type requestKind int

const (
	liveChange requestKind = iota
	largeChange
	backfill
)

// enqueue passes a request on to the version. Its full queue must not refuse a
// live change to this one, so the ids then go to its background lane, and if that
// is full too it starts over.
func (v otherVersion) enqueue(ctx context.Context, ids []string, kind requestKind) error {
	q, e, ids, err := v.open(ids)
	if err != nil || len(ids) == 0 {
		return err
	}
	if kind == backfill {
		_, err = q.AddBackground(ctx, ids)
		return err
	}
	if err := store.Run(ctx, expiries(e, ids, v.Window, v.MaxStale)...); err != nil {
		return err
	}
	add := func(adding *queue.Adding) error {
		adding.Call.Run(ctx)
		_, err := adding.Result(0)
		return err
	}
	if kind == liveChange {
		if err := add(q.Adding(v.Window, ids)); !errors.Is(err, queue.ErrFull) {
			return err
		}
	}
	if err = add(q.AddingChanged(ids)); kind == liveChange && errors.Is(err, queue.ErrFull) {
		return v.startOver(ctx, "its queue had no room for changes that another version took")
	}
	return err
}
