package cache

import (
	"context"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

// reader turns entries into values. Every caller gets a value of its own,
// decoded from the same JSON on a miss as on a hit.
type reader[T any] struct {
	entries *entries.Entries
	codec   load.Codec[T]
}

func (r *reader[T]) get(ctx context.Context, id string, source load.Source) (T, error) {
	var s load.Slot[T]
	m := memoOf(ctx)
	result, known := m.recall(ctx, r.entries, id)
	if !known {
		era := m.currentEra()
		result = r.entries.Read(ctx, id, source, func(_ int, entry []byte) bool { return r.codec.Readable(&s, entry) })
		m.keep(r.entries, id, result, era)
	}
	return r.codec.Value(&s, result)
}

func (r *reader[T]) getMany(ctx context.Context, ids []string, source load.Source) (map[string]T, error) {
	values := load.Values[T]{Codec: r.codec, Found: make(map[string]T, len(ids))}
	m := memoOf(ctx)
	era := m.currentEra()
	unknown, seen := make([]string, 0, len(ids)), make(map[string]struct{}, len(ids))
	for _, id := range ids {
		if _, repeated := seen[id]; repeated {
			continue
		}
		seen[id] = struct{}{}
		if result, known := m.recall(ctx, r.entries, id); known {
			values.Add(id, new(load.Slot[T]), result)
		} else {
			unknown = append(unknown, id)
		}
	}
	slots := make([]load.Slot[T], len(unknown))
	results := r.entries.ReadMany(ctx, unknown, source, func(i int, entry []byte) bool { return r.codec.Readable(&slots[i], entry) })
	for i, id := range unknown {
		m.keep(r.entries, id, results[i], era)
		values.Add(id, &slots[i], results[i])
	}
	return values.Found, values.Err
}
