package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"
)

// loadsAtOnce bounds the calls of Source.Load that one GetMany makes at a time.
const loadsAtOnce = 16

// Source is where values come from. One function is enough; with both, each
// does what it is best at.
//
// They may be called concurrently, and their answer is shared with other
// callers, so it must depend on the id alone and never on who is asking. An
// error or a panic fails the read, and nothing is stored.
type Source[T any] struct {
	// Load returns ErrNotFound for an id that has no value.
	Load func(ctx context.Context, id string) (T, error)
	// LoadMany leaves out the ids that have no value.
	LoadMany func(ctx context.Context, ids []string) (map[string]T, error)
}

func (s Source[T]) check() error {
	if s.Load == nil && s.LoadMany == nil {
		return errors.New("cache: a Source needs Load or LoadMany")
	}
	return nil
}

func (s Source[T]) load(ctx context.Context, ids []string) []Result {
	results := make([]Result, len(ids))
	switch {
	case s.Load != nil && len(ids) == 1:
		results[0] = s.loadOne(ctx, ids[0])
	case s.LoadMany != nil:
		// LoadMany may well sort its argument, and results go by position.
		values, err := s.LoadMany(ctx, slices.Clone(ids))
		if errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("LoadMany failed with %q; to report an absence, leave the id out of the map", err.Error())
		}
		if err != nil {
			return Failed(len(ids), err)
		}
		for i, id := range ids {
			if value, found := values[id]; found {
				results[i] = encode(value, nil)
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

func (s Source[T]) loadOne(ctx context.Context, id string) (r Result) {
	defer asError(&r.Err)
	if r = encode(s.Load(ctx, id)); errors.Is(r.Err, ErrNotFound) {
		return Result{}
	}
	return r
}

func encode[T any](value T, err error) Result {
	if err != nil {
		return Result{Err: err}
	}
	// By pointer, so that a MarshalJSON on either receiver is used.
	text, err := json.Marshal(&value)
	return Result{text, err}
}

// asError, deferred, turns a panic into a PanicError.
func asError(err *error) {
	if r := recover(); r != nil {
		*err = &PanicError{fmt.Sprint(r), debug.Stack()}
	}
}
