package recalc

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/load"
)

// Typed is an Aggregate whose values are the JSON of a Go type.
type Typed[T any] struct {
	*Aggregate
	codec load.Codec[T]
}

// New returns an aggregate around compute, which must read its source afresh
// and may be called concurrently. Its context is no-cache, and has none of a
// caller's values but the trace. It returns ErrNotFound for an id that has no
// value. Any other error, or a panic, fails that id alone, which is tried again.
//
// A T of which JSON would drop a part, such as an unexported field, is refused.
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

func newTyped[T any](cfg Config, source load.Typed[T]) (_ *Typed[T], err error) {
	if source.One == nil && source.Many == nil {
		return nil, fmt.Errorf("aggregate %s: a function is required", cfg.Name)
	}
	if source.Codec, err = load.NewCodec[T](); err != nil {
		return nil, fmt.Errorf("aggregate %s: %w", cfg.Name, err)
	}
	a, err := NewRaw(cfg, source)
	if err != nil {
		return nil, err
	}
	return &Typed[T]{a, source.Codec}, nil
}

// Get returns id's value, computing it first if none is stored. It returns
// ErrNotFound if the source has none.
func (t *Typed[T]) Get(ctx context.Context, id string) (T, error) {
	var s load.Slot[T]
	text, err := t.read(ctx, id, func(_ int, entry []byte) bool { return t.codec.Readable(&s, entry) })
	return t.codec.Value(&s, load.Result{Value: text, Err: err})
}

// Throttled wraps a computation's error to say that the source is turning every
// id away, and for how long if it said. The worker waits, and no attempt is used.
func Throttled(err error, wait time.Duration) error { return load.Throttle(err, wait) }
