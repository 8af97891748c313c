package recalc

import (
	"context"
	"slices"

	"github.com/recalc/recalc/internal/load"
)

// ReadMany is Read for ids that differ from each other, in one round trip to each
// server if all are stored. Those that are not are computed together. A Result
// with neither a Value nor an Err is an absence.
func (a *Aggregate) ReadMany(ctx context.Context, ids []string) []Result {
	return a.entries.ReadMany(ctx, ids, a.source, isJSON)
}

// GetMany is Get for many ids, as ReadMany is for Read. The map lacks those that
// have no value. If an id fails, it returns the first error along with the other values.
func (t *Typed[T]) GetMany(ctx context.Context, ids []string) (map[string]T, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	slots := make([]load.Slot[T], len(ids))
	results := t.entries.ReadMany(ctx, ids, t.source, func(i int, entry []byte) bool { return t.codec.Readable(&slots[i], entry) })
	values := load.Values[T]{Codec: t.codec, Found: make(map[string]T, len(ids))}
	for i, id := range ids {
		values.Add(id, &slots[i], results[i])
	}
	return values.Found, values.Err
}
