package load

import (
	"context"
	"reflect"
	"time"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/traceid"
)

type (
	noCacheKey struct{}
	turnsKey   struct{}
)

// WithNoCache makes reads under the returned context load afresh.
func WithNoCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, noCacheKey{}, true)
}

// NoCache reports whether ctx comes from WithNoCache.
func NoCache(ctx context.Context) bool { return ctx.Value(noCacheKey{}) != nil }

// Fresh returns source with no-cache in force, for one whose values are stored
// for longer than those of any cache that it may read.
func Fresh(source Source) Source {
	return Func(func(ctx context.Context, ids []string) []Result { return source.Load(WithNoCache(ctx), ids) })
}

// ForReaders returns the context of a load that readers share, of whom the first
// came with ctx. It never ends, since that reader's leaving must fail no other.
// Of ctx's values it keeps only the trace: a tenant or a token that reached the
// source would decide what the other readers get.
func ForReaders(ctx context.Context, noCache bool) context.Context {
	shared := traceid.With(spanOnly{context.Background(), ctx}, traceid.From(ctx))
	if noCache {
		return WithNoCache(shared)
	}
	return shared
}

// spanOnly is a context with the OpenTelemetry span of another. It knows the
// span's key by its package, so that programs without OpenTelemetry do not link it.
type spanOnly struct {
	context.Context
	from context.Context
}

func (c spanOnly) Value(key any) any {
	if key != nil && reflect.TypeOf(key).PkgPath() == "go.opentelemetry.io/otel/trace" {
		return c.from.Value(key)
	}
	return nil
}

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
	refusal := RefusalOf(refused)
	if refusal.Throttled && refusal.Wait == 0 { // There is no gate to choose a pause.
		refusal.Wait = time.Second
	}
	sleep.For(ctx, refusal.Wait)
	return ctx.Err()
}
