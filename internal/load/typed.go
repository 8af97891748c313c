package load

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

// loadsAtOnce bounds the calls of One that one Load makes at a time.
const loadsAtOnce = 16

// Typed is a Source made of Go functions, whose values are the JSON of a T. One
// function is enough; with both, each does what it is best at.
type Typed[T any] struct {
	Codec[T]
	// One returns ErrNotFound for an id that has no value.
	One func(ctx context.Context, id string) (T, error)
	// Many leaves out the ids that have no value.
	Many func(ctx context.Context, ids []string) (map[string]T, error)
}

// Load calls the functions, and encodes what they return.
func (s Typed[T]) Load(ctx context.Context, ids []string) []Result {
	results := make([]Result, len(ids))
	switch {
	case s.One != nil && len(ids) == 1:
		results[0] = s.loadOne(ctx, ids[0])
	case s.Many != nil:
		return s.loadMany(ctx, ids)
	default:
		var loads errgroup.Group
		loads.SetLimit(loadsAtOnce)
		for i, id := range ids {
			loads.Go(func() error {
				results[i] = s.loadOne(ctx, id)
				return nil
			})
		}
		_ = loads.Wait() // each result keeps its own error
	}
	return results
}

func (s Typed[T]) loadOne(ctx context.Context, id string) (r Result) {
	defer Recover(&r.Err)
	if r = s.Encode(s.One(ctx, id)); errors.Is(r.Err, ErrNotFound) {
		return Result{}
	}
	return r
}

func (s Typed[T]) loadMany(ctx context.Context, ids []string) []Result {
	if err := Turn(ctx, nil); err != nil {
		return Failed(len(ids), err)
	}
	// Many may well sort its argument, and results go by position.
	values, err := s.Many(ctx, slices.Clone(ids))
	results := make([]Result, len(ids))
	switch {
	case err == nil:
		for i, id := range ids {
			if value, found := values[id]; found {
				results[i] = s.Encode(value, nil)
			}
		}
	case !errors.Is(err, ErrNotFound):
		return Failed(len(ids), err)
	case len(ids) > 1:
		// The error does not say which ids are absent, so each is asked for alone.
		for i := range ids {
			results[i] = s.loadMany(ctx, ids[i:i+1])[0]
		}
	}
	return results
}
