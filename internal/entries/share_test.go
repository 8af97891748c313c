package entries_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/trace"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/internal/traceid"
)

func TestNoCacheReadsThatArriveDuringALoadShareTheNext(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		ctx := load.WithNoCache(e.ctx)
		finishFirst := e.startRead(ctx, "1")
		var loads atomic.Int64
		next := load.Func(func(ctx context.Context, _ []string) []load.Result {
			loads.Add(1)
			assert.True(e.t, load.NoCache(ctx))
			assert.Equal(e.t, "1", e.stored(), "the load before has been stored")
			return []load.Result{{Value: []byte("2")}}
		})
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { assert.Equal(e.t, "2", string(e.Read(ctx, "a", next, isJSON).Value)) })
		}
		testenv.Await(e.t, "the readers to wait", func() bool { return e.Stats().Joined == 19 })
		require.Equal(e.t, "1", string(finishFirst().Value))
		wg.Wait()
		require.EqualValues(e.t, 1, loads.Load())
		require.Equal(e.t, "2", e.stored())
	})
}

func TestNoCacheReadsInALoopSeeTheirWritesAndStoreTheEntry(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		var version atomic.Int64
		var wg sync.WaitGroup
		ctx, stop := context.WithCancel(load.WithNoCache(e.ctx))
		defer wg.Wait()
		defer stop()
		for range 3 {
			process := openRaw(e.t, e.s)
			var atOnce atomic.Int64
			source := load.Func(func(context.Context, []string) []load.Result {
				assert.EqualValues(e.t, 1, atOnce.Add(1))
				defer atOnce.Add(-1)
				seen := version.Load()
				time.Sleep(30 * time.Millisecond)
				return []load.Result{{Value: strconv.AppendInt(nil, seen, 10)}}
			})
			for range 10 {
				wg.Go(func() {
					for ctx.Err() == nil {
						written := version.Add(1)
						if r := process.Read(ctx, "a", source, isJSON); r.Err == nil {
							got, _ := strconv.ParseInt(string(r.Value), 10, 64)
							assert.GreaterOrEqual(e.t, got, written)
						}
					}
				})
			}
		}
		stored := map[string]bool{"": true}
		testenv.Await(e.t, "five values to be stored", func() bool {
			stored[e.stored()] = true
			return len(stored) > 5
		})
	})
}

func TestANoCacheReadVoidsNoOtherProcessesNoCacheLoad(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		ctx := load.WithNoCache(e.ctx)
		finishFirst := e.startRead(ctx, "1")
		finishSecond := openRaw(e.t, e.s).startRead(ctx, "2")
		finishFirst()
		require.Equal(e.t, "1", e.stored())
		require.Equal(e.t, "2", string(finishSecond().Value))
		require.Equal(e.t, "2", e.stored())
	})
}

func TestAFailureIsSharedForAMoment(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		broken, loads := errors.New("broken"), 0
		failing := load.Func(func(context.Context, []string) []load.Result {
			loads++
			return load.Failed(1, broken)
		})
		began := time.Now()
		for range 200 {
			require.ErrorIs(e.t, e.Read(e.ctx, "a", failing, isJSON).Err, broken)
		}
		require.LessOrEqual(e.t, loads, 2+int(time.Since(began)/(200*time.Millisecond)))

		healthy := answering(load.Result{Value: []byte("1")})
		for name, ends := range map[string]func(id string) context.Context{
			"no-cache": func(string) context.Context { return load.WithNoCache(e.ctx) },
			"change":   func(id string) context.Context { e.Changed([]string{id}); return e.ctx },
		} {
			require.ErrorIs(e.t, e.Read(e.ctx, name, failing, isJSON).Err, broken)
			require.NoError(e.t, e.Read(ends(name), name, healthy, isJSON).Err, name)
		}
		testenv.Await(e.t, "the failure to be forgotten", func() bool { return e.Read(e.ctx, "a", healthy, isJSON).Err == nil })
	})
}

func TestAFailureFromBeforeAChangeIsNotShared(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		require.Error(e.t, e.Read(e.ctx, "a", load.Func(func(context.Context, []string) []load.Result {
			e.Changed(onlyA)
			return load.Failed(1, errors.New("broken"))
		}), isJSON).Err)
		require.Equal(e.t, "1", e.read(e.ctx, "1"))
	})
}

func TestALoadThatIgnoresItsContextEndsAtTheTimeout(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e = openRaw(e.t, e.s, func(c *entries.Config) { c.LoadTimeout, c.MaxLoads = 20*time.Millisecond, 1 })
		r := e.Read(e.ctx, "a", load.Func(func(context.Context, []string) []load.Result {
			<-e.ctx.Done()
			return []load.Result{{Value: []byte("1")}}
		}), isJSON)
		require.ErrorIs(e.t, r.Err, context.DeadlineExceeded)
		require.Empty(e.t, e.s.Keys("*"), "its lease is released")
		require.Zero(e.t, e.Read(e.ctx, "b", answering(load.Result{}), isJSON))
	})
}

func TestASlowLoadKeepsItsLease(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e = openRaw(e.t, e.s, func(c *entries.Config) { c.LeaseTTL = 900 * time.Millisecond })
		finish := e.startRead(e.ctx, "1")
		e.s.Client.PExpire(e.ctx, rawLease, time.Hour)
		testenv.Await(e.t, "a renewal", func() bool { return e.ttl(rawLease) < time.Second })
		finish()
	})
}

func TestALoadSeesOnlyItsReadersTrace(t *testing.T) {
	t.Parallel()
	e := openRaw(t, testenv.InMemory(t))
	type tenant struct{}
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	bag, err := baggage.Parse("tenant=ada")
	require.NoError(t, err)
	ctx := context.WithValue(baggage.ContextWithBaggage(e.ctx, bag), tenant{}, "ada")
	ctx = trace.ContextWithSpanContext(traceid.With(ctx, "trace-1"), span)

	source := load.Func(func(ctx context.Context, _ []string) []load.Result {
		assert.Nil(t, ctx.Value(tenant{}))
		assert.Zero(t, baggage.FromContext(ctx).Len())
		assert.Equal(t, "trace-1", traceid.From(ctx))
		assert.Equal(t, span, trace.SpanContextFromContext(ctx))
		return []load.Result{{Value: []byte("1")}}
	})
	for _, ctx := range []context.Context{ctx, load.WithNoCache(ctx)} {
		require.NoError(t, e.Read(ctx, "a", source, isJSON).Err)
	}
}
