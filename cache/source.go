package cache

import (
	"context"
	"errors"

	"github.com/recalc/recalc/internal/load"
)

// Source is where values come from. One function is enough; with both, each
// does what it is best at.
//
// They may be called concurrently, and their answer is shared with other
// callers, so it must depend on the id alone. Of the caller's context they get
// only the trace. An error or a panic fails the read, and nothing is stored.
type Source[T any] struct {
	// Load returns ErrNotFound for an id that has no value.
	Load func(ctx context.Context, id string) (T, error)
	// LoadMany leaves out the ids that have no value.
	LoadMany func(ctx context.Context, ids []string) (map[string]T, error)
}

// typed returns s as the entries call it.
func (s Source[T]) typed() (load.Typed[T], error) {
	if s.Load == nil && s.LoadMany == nil {
		return load.Typed[T]{}, errors.New("cache: a Source needs Load or LoadMany")
	}
	codec, err := load.NewCodec[T]()
	return load.Typed[T]{Codec: codec, One: s.Load, Many: s.LoadMany}, err
}
