package recalc

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/status"
	"github.com/recalc/recalc/worker"
)

type (
	// CacheStats counts reads by what became of them.
	CacheStats = entries.Stats
	// WorkerStats counts the ids that the worker has handled.
	WorkerStats = worker.Stats
)

// Stats counts what this process has done for an aggregate.
type Stats struct {
	CacheStats
	WorkerStats
	// Requested counts the ids of accepted requests, and Queued those of them
	// that were not already waiting. The difference is calls saved.
	Requested, Queued int64
	// Refused counts the ids of requests that the cap or the store turned away.
	Refused int64
	// Unannounced counts the values that background work found changed, although
	// nobody had posted their id.
	Unannounced int64
}

// Stats returns the counts so far.
func (a *Aggregate) Stats() Stats {
	queued := a.queued.Load() // first, so that it is never above Requested
	return Stats{a.entries.Stats(), a.worker.Stats(), a.requested.Load(), queued, a.refused.Load(), a.entries.Unannounced()}
}

// IDs lists up to limit ids in a state. Start with an empty cursor, and go on
// with each page's Next. A limit of 0 means 100; the most is 1,000.
func (a *Aggregate) IDs(ctx context.Context, state status.State, cursor string, limit int) (status.Page, error) {
	return a.ifOwner(ctx, func() (status.Page, error) { return a.queue.List(ctx, state, cursor, limit) })
}

// Inspect tells where an id is in the queue and what the cache holds for it.
func (a *Aggregate) Inspect(ctx context.Context, id string) (status.Story, error) {
	stories, err := a.ifOwner(ctx, func() ([]status.Story, error) { return a.queue.Describe(ctx, []string{id}) })
	if err != nil {
		return status.Story{}, err
	}
	story := stories[0]
	if !a.cfg.IDs.Allows(id) {
		return story, nil // a malformed id may be dead, but has no entry
	}
	found, err := a.entries.Peek(ctx, id)
	story.Entry = status.Entry{
		Key: found.Key, Exists: found.Entry != "", Absent: found.Entry == load.Absent,
		TTLSeconds: found.TTL.Seconds(), Loading: found.Leased,
	}
	var value struct {
		ComputedAt time.Time `json:"computedAt"`
	}
	if json.Unmarshal([]byte(found.Entry), &value) == nil && !value.ComputedAt.IsZero() {
		story.Entry.AgeSeconds = new(max(time.Since(value.ComputedAt).Round(time.Millisecond).Seconds(), 0))
	}
	return story, err
}

// RetryDead queues those of ids that are dead afresh, as far as the cap allows.
func (a *Aggregate) RetryDead(ctx context.Context, ids []string) (status.Revived, error) {
	return a.ifOwner(ctx, func() (status.Revived, error) { return a.queue.RetryDead(ctx, ids) })
}

// RetryAllDead queues dead ids afresh, oldest first, as far as the cap allows.
func (a *Aggregate) RetryAllDead(ctx context.Context) (status.Revived, error) {
	return a.ifOwner(ctx, func() (status.Revived, error) { return a.queue.RetryAllDead(ctx) })
}

// DropDead forgets those of ids that are dead, and returns how many.
func (a *Aggregate) DropDead(ctx context.Context, ids []string) (int, error) {
	return a.ifOwner(ctx, func() (int, error) { return a.queue.DropDead(ctx, ids) })
}

// DropAllDead forgets every dead id, and returns how many.
func (a *Aggregate) DropAllDead(ctx context.Context) (int, error) {
	return a.ifOwner(ctx, func() (int, error) { return a.queue.DropAllDead(ctx) })
}

// Pause stops every worker from taking more ids. Enqueues and reads go on.
func (a *Aggregate) Pause(ctx context.Context) error { return a.setPaused(ctx, true) }

// Resume undoes Pause. It also lifts a hold that the source asked for, and
// forgets the pace that its throttling has taught the fleet.
func (a *Aggregate) Resume(ctx context.Context) error {
	return errors.Join(a.setPaused(ctx, false), a.source.Lift(ctx))
}

// HandBack pauses the queue and moves every due, background, retrying and running id to the
// pending set, where a program that knows only SPOP finds it. It returns how many.
func (a *Aggregate) HandBack(ctx context.Context) (int, error) {
	if err := a.Pause(ctx); err != nil {
		return 0, err
	}
	return a.queue.HandBack(ctx)
}
