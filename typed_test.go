package recalc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestATypeThatJSONWouldEmptyIsRefused(t *testing.T) {
	type spend struct{ orders, cents int }
	cfg := newFixture(t, testenv.InMemory(t)).config()
	_, err := recalc.New(cfg, func(context.Context, string) (spend, error) { return spend{1, 2}, nil })
	require.ErrorContains(t, err, "orders is unexported")
	_, err = recalc.NewBatch(cfg, func(context.Context, []string) (map[string]struct{ Spends []spend }, error) { return nil, nil })
	require.ErrorContains(t, err, "orders is unexported")
}

func TestAFunctionReadsPastTheCache(t *testing.T) {
	each(t, func(f *fixture) {
		cfg := f.config()
		c, err := cache.New(cache.Config{Service: cfg.Service, Store: cfg.Store})
		require.NoError(f.t, err)
		kind := cache.Declare[int](new(cache.Registry), cache.Namespace{Service: cfg.Service, Name: "input"})
		inputs, err := cache.NewOwner(c, kind, cache.Source[int]{Load: f.compute}, cache.Policy{})
		require.NoError(f.t, err)
		_, err = inputs.GetMany(f.ctx, []string{"posted", "read"})
		require.NoError(f.t, err)

		derived, err := recalc.New(cfg, inputs.Get)
		require.NoError(f.t, err)
		r := (&replica{Typed: derived, f: f}).run()
		r.post("posted")
		f.awaitFresh("posted")
		f.change("read")
		version, err := r.Get(f.ctx, "read")
		require.NoError(f.t, err)
		require.Equal(f.t, 1, version)
	})
}

func TestNotFoundFromABatchIsTheAbsenceOfOnlyTheMissingIds(t *testing.T) {
	each(t, func(f *fixture) {
		batch, err := recalc.NewBatch(f.config(), func(_ context.Context, ids []string) (map[string]int, error) {
			if slices.Contains(ids, "gone") {
				return nil, fmt.Errorf("customer: %w", cache.ErrNotFound)
			}
			return map[string]int{"a": 1, "b": 1}, nil
		})
		require.NoError(f.t, err)
		r := &replica{Typed: batch, f: f}
		r.post("a", "gone", "b")
		r.run()
		f.awaitFresh("a", "b")
		testenv.Await(f.t, "the absence", func() bool { return r.story("gone").Entry.Absent })
		require.Zero(f.t, r.Stats().Failed)
		require.Equal(f.t, status.SourceOK, r.status().Source.State)
		_, err = r.Get(f.ctx, "gone")
		require.ErrorIs(f.t, err, recalc.ErrNotFound)
	})
}

func TestThrottledNeedsNoError(t *testing.T) {
	each(t, func(f *fixture) {
		var throttled atomic.Bool
		f.follow(func(context.Context, string) error {
			if !throttled.Swap(true) {
				return recalc.Throttled(nil, 10*time.Millisecond)
			}
			return nil
		})
		f.start().post("a")
		f.awaitFresh("a")
	})
}

func TestAStoredNullIsAMissAndDigitsAreKept(t *testing.T) {
	each(t, func(f *fixture) {
		type order struct{ Ref any }
		orders, err := recalc.New(f.config(), func(context.Context, string) (order, error) { return order{int64(1<<53 + 1)}, nil })
		require.NoError(f.t, err)
		f.s.Client.Set(f.ctx, testenv.EntryKey("a"), "null", time.Hour)
		for range 2 {
			got, err := orders.Get(f.ctx, "a")
			require.NoError(f.t, err)
			require.Equal(f.t, order{json.Number("9007199254740993")}, got)
		}
		require.EqualValues(f.t, 1, orders.Stats().Hits)
	})
}
