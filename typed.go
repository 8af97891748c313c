package recalc

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/recalc/recalc/internal/load"
)

// Typed is an Aggregate whose values are the JSON of a Go type.
type Typed[T any] struct{ *Aggregate }

// New returns an aggregate around compute, which must read its source afresh
// and may be called concurrently. It returns ErrNotFound for an id that has no
// value. Any other error, or a panic, fails that id alone, which is tried again.
func New[T any](cfg Config, compute func(ctx context.Context, id string) (T, error)) (*Typed[T], error) {
	cfg.BulkSize = 1
	return newTyped(cfg, load.Typed[T]{One: compute})
}

// NewBatch is New for a source that answers many ids at once. An id that the
// map lacks has no value. After an error or a panic, each id is tried alone.
func NewBatch[T any](cfg Config, compute func(ctx context.Context, ids []string) (map[string]T, error)) (*Typed[T], error) {
	cfg.BulkSize = cmp.Or(cfg.BulkSize, 100)
	return newTyped(cfg, load.Typed[T]{Many: compute})
}

func newTyped[T any](cfg Config, source load.Typed[T]) (*Typed[T], error) {
	a, err := NewRaw(cfg, load.Fresh(source))
	if err != nil {
		return nil, err
	}
	return &Typed[T]{a}, nil
}

// Get returns id's value, computing it first if none is stored. It returns
// ErrNotFound if the source has none.
func (t *Typed[T]) Get(ctx context.Context, id string) (T, error) {
	var value T
	decoded := false
	text, err := t.read(ctx, id, func(_ int, entry []byte) bool {
		var v T
		if decoded = json.Unmarshal(entry, &v) == nil; decoded {
			value = v
		}
		return decoded
	})
	if err == nil && !decoded {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

// Throttled wraps a computation's error to say that the source is turning every
// id away, and for how long if it said. The worker waits, and no attempt is used.
func Throttled(err error, wait time.Duration) error { return load.Throttle(err, wait) }
