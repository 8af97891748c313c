// Package load is what recalc asks of a source: ids in, and a value or an error
// for each out. A source knows nothing of rates, lanes or leases.
package load

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
)

const (
	// Absent is the entry that records a proven absence, and so cannot be a value.
	Absent = `"not_present"`
	// MaxValueBytes is the largest value that is stored.
	MaxValueBytes = 256 << 10
)

// Source computes values. It may be called concurrently.
type Source interface {
	// Load returns one Result for each of ids, in order. The ids differ.
	Load(ctx context.Context, ids []string) []Result
}

// Result is the outcome of loading one id.
type Result struct {
	// Value is compact JSON. Nil, with no error, means that the source has
	// proved the id absent.
	Value []byte
	// Err marks a failed load, which is never stored.
	Err error
}

// Func is a function as a Source.
type Func func(ctx context.Context, ids []string) []Result

// Load calls f.
func (f Func) Load(ctx context.Context, ids []string) []Result { return f(ctx, ids) }

// Call loads ids from s. A panic, or the wrong number of results, fails every id.
func Call(ctx context.Context, s Source, ids []string) (results []Result) {
	var err error
	func() {
		defer Recover(&err)
		if results = s.Load(ctx, ids); len(results) != len(ids) {
			err = fmt.Errorf("the source returned %d results for %d ids", len(results), len(ids))
		}
	}()
	if err != nil {
		return Failed(len(ids), err)
	}
	return results
}

// Failed returns n results that all failed with err.
func Failed(n int, err error) []Result {
	return slices.Repeat([]Result{{Err: err}}, n)
}

// Recover, deferred, turns a panic into a PanicError.
func Recover(err *error) {
	if r := recover(); r != nil {
		*err = &PanicError{fmt.Sprint(r), debug.Stack()}
	}
}
