package cache

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

// reader turns entries into values. Every caller gets a value of its own,
// decoded from the same JSON on a miss as on a hit.
type reader[T any] struct {
	entries *entries.Entries
	// nilable says that null is a T. json would take it for any type, and leave it zero.
	nilable bool
}

func newReader[T any](e *entries.Entries) *reader[T] {
	var zero T
	text, _ := json.Marshal(&zero)
	return &reader[T]{entries: e, nilable: string(text) == "null"}
}

// slot is the value of one id during a read.
type slot[T any] struct {
	value   T
	decoded bool
}

func (r *reader[T]) readable(s *slot[T], entry []byte) bool {
	if !r.nilable && string(entry) == "null" {
		return false
	}
	if s.decoded = json.Unmarshal(entry, &s.value) == nil; !s.decoded {
		*s = slot[T]{}
	}
	return s.decoded
}

func (r *reader[T]) get(ctx context.Context, id string, source load.Source) (T, error) {
	var s slot[T]
	m := memoOf(ctx)
	result, known := m.recall(ctx, r.entries, id)
	if !known {
		era := m.currentEra()
		result = r.entries.Read(ctx, id, source, func(_ int, entry []byte) bool { return r.readable(&s, entry) })
		m.keep(r.entries, id, result, era)
	}
	return r.finish(&s, id, result)
}

func (r *reader[T]) finish(s *slot[T], id string, result load.Result) (value T, err error) {
	switch {
	case s.decoded:
		return s.value, nil
	case result.Err != nil:
		return value, result.Err
	case result.Value == nil:
		return value, ErrNotFound
	}
	if err := json.Unmarshal(result.Value, &s.value); err != nil {
		return value, fmt.Errorf("cache: a %T cannot be read from its own JSON: %w", value, err)
	}
	return s.value, nil
}

func (r *reader[T]) getMany(ctx context.Context, ids []string, source load.Source) (map[string]T, error) {
	values := make(map[string]T, len(ids))
	var failure error
	take := func(s *slot[T], id string, result load.Result) {
		if result.Err == nil && result.Value == nil {
			return
		}
		if value, err := r.finish(s, id, result); err == nil {
			values[id] = value
		} else if failure == nil {
			failure = fmt.Errorf("id %.140q: %w", id, err)
		}
	}

	m := memoOf(ctx)
	era := m.currentEra()
	unknown, seen := make([]string, 0, len(ids)), make(map[string]struct{}, len(ids))
	for _, id := range ids {
		if _, repeated := seen[id]; repeated {
			continue
		}
		seen[id] = struct{}{}
		if result, known := m.recall(ctx, r.entries, id); known {
			take(new(slot[T]), id, result)
		} else {
			unknown = append(unknown, id)
		}
	}
	slots := make([]slot[T], len(unknown))
	results := r.entries.ReadMany(ctx, unknown, source, func(i int, entry []byte) bool { return r.readable(&slots[i], entry) })
	for i, id := range unknown {
		m.keep(r.entries, id, results[i], era)
		take(&slots[i], id, results[i])
	}
	return values, failure
}
