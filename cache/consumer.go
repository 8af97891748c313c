package cache

import (
	"context"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

// Consumer reads another service's entries straight from the store, and asks
// their owner on a miss. It sends only GET and MGET, so a read-only ACL on the
// kind's Pattern is all that it needs.
type Consumer[T any] struct {
	reader *reader[T]
	ask    load.Source
}

// NewConsumer reads kind. owner asks the owning service, whose own read fills
// the entry; OverHTTP makes one.
func NewConsumer[T any](c *Cache, kind Kind[T], owner Source[T]) (*Consumer[T], error) {
	if err := kind.registry.Err(); err != nil {
		return nil, err
	}
	ask, err := owner.typed()
	if err != nil {
		return nil, err
	}
	e, err := c.open(kind.ns, 0, entries.Config{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	return &Consumer[T]{&reader[T]{e, ask.Codec}, ask}, nil
}

// Get returns id's value, or ErrNotFound. Concurrent misses share one call of
// the owner. No failure of the store fails it.
func (c *Consumer[T]) Get(ctx context.Context, id string) (T, error) {
	return c.reader.get(ctx, id, c.ask)
}

// GetMany is like Owner.GetMany.
func (c *Consumer[T]) GetMany(ctx context.Context, ids []string) (map[string]T, error) {
	return c.reader.getMany(ctx, ids, c.ask)
}

// Stats returns this consumer's counts.
func (c *Consumer[T]) Stats() Stats { return c.reader.entries.Stats() }
