package recalc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/schedule"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/sweep"
	"github.com/recalc/recalc/status"
)

// unlistedLife is the longest life, under Materialize, of a value whose id is not listed.
const unlistedLife = 5 * time.Minute

// definition is the same for all Configs whose entries can stand in for each other.
func (c Config) definition() string {
	sum := sha256.Sum256([]byte(strconv.FormatBool(c.Materialize) + c.Revision))
	return hex.EncodeToString(sum[:4])
}

// listing returns whichever of List and ListEach is set, or nil.
func (c Config) listing() func(context.Context, func(string) error) error {
	if c.List == nil {
		return c.ListEach
	}
	return func(ctx context.Context, each func(string) error) error {
		ids, err := c.List(ctx)
		for i := 0; i < len(ids) && err == nil; i++ {
			err = each(ids[i])
		}
		return err
	}
}

// assembleEntries makes the entries, and the member of the fleet that tells them the generation.
func (a *Aggregate) assembleEntries() (err error) {
	cfg := a.cfg
	a.roster = sweep.NewRoster(cfg.QueueStore, cfg.key(keys.Queue))
	a.versions = fleet.NewVersions(cfg.Store, cfg.namespace())
	a.fleet = fleet.New(fleet.Config{
		Cache: cfg.Store, Queue: cfg.QueueStore, Namespace: cfg.namespace(), QueueKey: cfg.key(keys.Queue),
		Definition: cfg.definition(), Settings: append([]string{pausedSetting}, overridable...),
		Life: a.longestLife, Rehearse: a.rehearse, OnRecord: a.onRecord, Logger: a.log,
	})
	config := entries.Config{
		Store: cfg.Store, Namespace: cfg.namespace(), LeaseTTL: cfg.LockTTL, LoadTimeout: cfg.LoadTimeout,
		TTL: func(context.Context) time.Duration { return a.live.Load().ttl }, Generations: a.fleet,
		ExpectsChanges: a.expectsChanges, Logger: a.log,
	}
	if cfg.Materialize {
		config.Roster, config.Generations = a.roster, nil
		config.TTL = func(context.Context) time.Duration { return min(a.live.Load().ttl, unlistedLife) }
	}
	a.entries, err = entries.New(config)
	return err
}

func (a *Aggregate) assembleSweeper() error {
	cfg := a.cfg
	sweeps := sweep.Config{
		Queue: a.queue, Roster: a.roster, Entries: a.entries, Fleet: a.fleet,
		Store: cfg.QueueStore, Key: cfg.key(keys.Queue), LockTTL: cfg.LockTTL,
		List: a.listing(), Materialize: cfg.Materialize, TTL: func() time.Duration { return a.live.Load().ttl },
		IDs: cfg.IDs, Wake: a.worker.Wake, Logger: a.log,
	}
	if cfg.SweepSchedule != "" {
		ticks, err := schedule.Parse(cfg.SweepSchedule)
		if err != nil {
			return err
		}
		sweeps.Schedule = &ticks
	}
	a.sweeper = sweep.New(sweeps)
	return nil
}

func (a *Aggregate) hasSweep() bool { return a.cfg.listing() != nil }

// listing returns the listing, kept to the source's rate, or nil if there is none.
func (a *Aggregate) listing() func(context.Context, func(string) error) error {
	if !a.hasSweep() {
		return nil
	}
	return func(ctx context.Context, each func(string) error) error {
		return a.cfg.listing()(a.source.Listing(ctx), each)
	}
}

// longestLife is how long after a generation ends an entry of it may be read. It
// allows for a load that began in a replica which had yet to hear of the end.
func (a *Aggregate) longestLife() time.Duration {
	if a.cfg.Materialize {
		return entries.ListedLife
	}
	return a.live.Load().ttl*11/10 + a.cfg.LoadTimeout + 5*fleet.Every
}

// expectsChanges reports whether a pass may find values changed although every change was posted.
func (a *Aggregate) expectsChanges() bool {
	shared := a.fleet.Last()
	if a.hasSweep() {
		return shared.Mixed() || !shared.Replaced()
	}
	return shared.Mixed() || a.fleet.Generation() != 0
}

func (a *Aggregate) onRecord(shared fleet.Record, news bool) {
	if changed := a.adopt(shared); news || changed {
		a.sweeper.Wake()
	}
}

// rehearse makes the kinds of call that an enqueue makes, so that a missing grant
// or a wrong mode shows before any request does. The stores remember a refusal.
func (a *Aggregate) rehearse(ctx context.Context) { _ = a.entries.Rehearse(ctx) }

// follow keeps this replica in step with the fleet, from before it returns until stop is called.
func (a *Aggregate) follow(ctx context.Context) (stop func()) {
	leave := a.fleet.Join()
	var announced announcement
	tick := func(ctx context.Context) {
		a.fleet.Tick(ctx)
		a.announceVersion(ctx, &announced)
	}
	tick(ctx)

	// This definition counts as running for as long as it may store a value.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for range sleep.Ticks(ctx, fleet.Every) {
			tick(ctx)
		}
	})
	return func() {
		cancel()
		ticking.Wait()
		leave()
	}
}

// Refresh starts over, in every live version: any stored value may be wrong, as
// after a restore of the source. Reads through recalc no longer use the values
// stored until now, or under Materialize use them until they are replaced. If
// there is a sweep, a pass replaces them all.
//
// reason is a phrase for the status, such as "the database was restored". Once
// Refresh returns nil it takes effect on every replica within about a second,
// whatever crashes.
func (a *Aggregate) Refresh(ctx context.Context, reason string) error {
	if err := a.checkOwner(ctx); err != nil {
		return err
	}
	reason = cmp.Or(reason, "a refresh was asked for")
	if err := a.fleet.StartOver(ctx, reason); err != nil {
		return err
	}
	return a.eachOtherVersion(ctx, func(v otherVersion) error { return v.startOver(ctx, reason) })
}

// Sweep has every id listed and recomputed in the background. It returns once
// the request is recorded, not when the sweep is over.
func (a *Aggregate) Sweep(ctx context.Context) error {
	if !a.hasSweep() {
		return ErrNoSweep
	}
	if err := a.checkOwner(ctx); err != nil {
		return err
	}
	return a.sweeper.Ask(ctx)
}

// describeValues adds to q the pass under way, and what is wrong with the values as a whole.
func (a *Aggregate) describeValues(ctx context.Context, q *status.Queue) error {
	shared, err := a.fleet.Read(ctx)
	if err != nil {
		return err
	}
	if running := a.fleet.Definitions(shared); len(running) > 1 {
		q.Warnings = append(q.Warnings, status.Warning{Kind: "mixed_definitions", Message: fmt.Sprintf(
			"%d definitions are running (%s; this replica has %s), so values of each are stored. That is usual during a rollout. When one is left, the aggregate starts over.",
			len(running), strings.Join(running, ", "), a.cfg.definition())})
	}
	return a.sweeper.Describe(ctx, q, shared, a.live.Load().rate*float64(a.cfg.BulkSize))
}
