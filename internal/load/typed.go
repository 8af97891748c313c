package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// loadsAtOnce bounds the calls of One that one Load makes at a time.
const loadsAtOnce = 16

// Typed is a Source made of Go functions, whose values are the JSON of a T. One
// function is enough; with both, each does what it is best at.
type Typed[T any] struct {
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
		// Many may well sort its argument, and results go by position.
		values, err := s.Many(ctx, slices.Clone(ids))
		if errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("LoadMany failed with %q; to report an absence, leave the id out of the map", err.Error())
		}
		if err != nil {
			return Failed(len(ids), err)
		}
		for i, id := range ids {
			if value, found := values[id]; found {
				results[i] = Encode(value, nil)
			}
		}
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
	if r = Encode(s.One(ctx, id)); errors.Is(r.Err, ErrNotFound) {
		return Result{}
	}
	return r
}

// Encode makes a Result of what a Go function returned.
func Encode[T any](value T, err error) Result {
	if err != nil {
		return Result{Err: err}
	}
	// By pointer, so that a MarshalJSON on either receiver is used.
	text, err := json.Marshal(&value)
	return Result{text, err}
}
