package cache

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
)

// Result is the outcome of loading one id.
type Result struct {
	// Value is compact JSON. Nil, with no error, means that the source has
	// proved the id absent.
	Value []byte
	// Err marks a failed load, which is never stored.
	Err error
}

// Loader reads ids from their source and returns one Result for each, in order.
type Loader func(ctx context.Context, ids []string) []Result

type readerKey struct{}

// ForReader reports whether a Loader was called for a reader's miss, with a
// caller waiting, rather than by a worker.
func ForReader(ctx context.Context) bool {
	return ctx.Value(readerKey{}) != nil
}

// Call runs the loader. A panic, or the wrong number of results, fails every id.
func (load Loader) Call(ctx context.Context, ids []string) (results []Result) {
	defer func() {
		if r := recover(); r != nil {
			results = Failed(len(ids), &PanicError{fmt.Sprint(r), debug.Stack()})
		}
	}()
	if results = load(ctx, ids); len(results) != len(ids) {
		return Failed(len(ids), fmt.Errorf("the loader returned %d results for %d ids", len(results), len(ids)))
	}
	return results
}

// Failed returns n results that all failed with err.
func Failed(n int, err error) []Result {
	return slices.Repeat([]Result{{Err: err}}, n)
}

// PanicError is the failure of a Loader that panicked.
type PanicError struct {
	Value string
	Stack []byte
}

func (e *PanicError) Error() string { return "panic: " + e.Value }

type noCacheKey struct{}

// WithNoCache makes reads under the returned context load afresh and repair
// their entries, as Cache-Control: no-cache asks.
func WithNoCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, noCacheKey{}, true)
}

// NoCache reports whether ctx comes from WithNoCache.
func NoCache(ctx context.Context) bool {
	return ctx.Value(noCacheKey{}) != nil
}
