package cache

import "context"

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
