package recalc

import (
	"context"
	"fmt"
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
func (t *Typed[T]) GetMany(ctx context.Context, ids []string) (values map[string]T, err error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	slots := make([]load.Slot[T], len(ids))
	results := t.entries.ReadMany(ctx, ids, t.source, func(i int, entry []byte) bool { return t.codec.Readable(&slots[i], entry) })
	values = make(map[string]T, len(ids))
	for i, r := range results {
		if r.Err == nil && r.Value == nil {
			continue
		}
		if value, failure := t.codec.Value(&slots[i], r); failure == nil {
			values[ids[i]] = value
		} else if err == nil {
			err = fmt.Errorf("id %.140q: %w", ids[i], failure)
		}
	}
	return values, err
}
