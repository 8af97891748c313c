package load

import (
	"context"

	"github.com/recalc/recalc/internal/sleep"
)

type (
	noCacheKey struct{}
	readerKey  struct{}
	turnsKey   struct{}
)

// WithNoCache makes reads under the returned context load afresh.
func WithNoCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, noCacheKey{}, true)
}

// NoCache reports whether ctx comes from WithNoCache.
func NoCache(ctx context.Context) bool { return ctx.Value(noCacheKey{}) != nil }

// WithReader marks a load as one for which a reader is waiting.
func WithReader(ctx context.Context) context.Context {
	return context.WithValue(ctx, readerKey{}, true)
}

// ForReader reports whether ctx comes from WithReader.
func ForReader(ctx context.Context) bool { return ctx.Value(readerKey{}) != nil }

// Turns decides when each request of one load may go.
type Turns interface {
	// Next returns when a request may go, or says why it may not. refused is
	// the error of the request before, if this one repeats it.
	Next(ctx context.Context, refused error) error
}

// WithTurns puts the requests made under the returned context in the hands of
// turns. With nil they go at once.
func WithTurns(ctx context.Context, turns Turns) context.Context {
	return context.WithValue(ctx, turnsKey{}, turns)
}

// Turn waits until a request may go. A source that can make several requests
// for one load or listing calls it before each. refused is the Refusal of the
// request that this one repeats, or nil.
func Turn(ctx context.Context, refused error) error {
	if turns, ok := ctx.Value(turnsKey{}).(Turns); ok {
		return turns.Next(ctx, refused)
	}
	sleep.For(ctx, RefusalOf(refused).Wait)
	return ctx.Err()
}
