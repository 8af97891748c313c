package cache

import (
	"context"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

// Owner is the first rung: one entry for each entity, which this service alone
// fills and invalidates.
type Owner[T any] struct {
	reader  *reader[T]
	source  load.Source
	policy  Policy
	backlog backlog
}

// NewOwner makes c's service the owner of kind, which must be declared under its name.
func NewOwner[T any](c *Cache, kind Kind[T], source Source[T], policy Policy) (*Owner[T], error) {
	typed, err := source.typed()
	if err != nil {
		return nil, err
	}
	policy, err = policy.complete()
	if err != nil {
		return nil, fmt.Errorf("cache: %s: %w", kind.Pattern(), err)
	}
	o := &Owner[T]{source: load.Fresh(typed), policy: policy, backlog: backlog{rung: entityRung}}
	err = c.own(kind.registry, declaration{Namespace: kind.ns}, &o.backlog, policy.TTL, entries.Config{
		AbsentTTL: policy.AbsentTTL,
		TTLOf:     func(id string) time.Duration { return policy.override(id).TTL },
	})
	if err != nil {
		return nil, err
	}
	o.reader = &reader[T]{o.backlog.versions[0], typed.Codec}
	return o, nil
}

// Get returns id's value, from the source if it is not cached, or ErrNotFound.
// No failure of the store fails it. An id that forms no key goes to the source
// exactly as given, every time.
func (o *Owner[T]) Get(ctx context.Context, id string) (T, error) {
	return o.reader.get(ctx, id, o.source)
}

// GetMany is Get for many ids, in one round trip if all are cached. The map
// lacks those that have no value. If a load fails, it returns the first error
// along with the values that it did get.
func (o *Owner[T]) GetMany(ctx context.Context, ids []string) (map[string]T, error) {
	return o.reader.getMany(ctx, ids, o.source)
}

// Invalidate deletes the entries of ids, and voids any load under way. Call it
// after every write, creations included.
//
// It returns at once and cannot fail: the deletion is sent in the background,
// and tried until the store has it. This process sees the write from now on;
// to wait until all do, call Cache.Flush.
func (o *Owner[T]) Invalidate(ctx context.Context, ids ...string) {
	o.backlog.add(ctx, ids, deletion)
}

// Expire is Invalidate for ids that are written in bursts. Their entries are
// served for the Policy's ExpireAfter and jitter longer, and later writes never
// push that back, so the whole burst costs one load.
func (o *Owner[T]) Expire(ctx context.Context, ids ...string) {
	o.backlog.add(ctx, ids, o.policy.grace)
}

// ExpireAround runs a write that touches entries which can no longer be found
// after it, such as the members of a deleted group. It first asks affected for
// their ids, with no-cache in force, and if that fails does not write. It
// expires them however write ends, since a write that fails may have happened.
func (o *Owner[T]) ExpireAround(ctx context.Context, affected func(context.Context) ([]string, error), write func(context.Context) error) error {
	ids, err := affected(WithNoCache(ctx))
	if err != nil {
		return fmt.Errorf("nothing was written, because the affected entries could not be found: %w", err)
	}
	defer o.Expire(ctx, ids...)
	return write(ctx)
}

// Stats returns this owner's counts.
func (o *Owner[T]) Stats() Stats { return o.reader.entries.Stats() }
