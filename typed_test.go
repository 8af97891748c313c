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

func TestAPostedChangeEndsASharedFailure(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.idle()
		f.follow(func(context.Context, string) error { return context.DeadlineExceeded })
		_, err := r.Get(f.ctx, "a")
		require.Error(f.t, err)
		f.follow(nil)
		r.post("a")
		_, err = r.Get(f.ctx, "a")
		require.NoError(f.t, err)
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestASecondSoleAggregateIsRefusedInAnyProcess(t *testing.T) {
	each(t, func(f *fixture) {
		first := f.idle()
		first.post("a")

		f.cfg.Name = "other"
		const want = "only one Sole aggregate, and the queue " + testenv.QueueKey + " belongs to " + testenv.Aggregate
		_, err := f.idle().Enqueue(f.ctx, "b")
		require.ErrorContains(f.t, err, want)
		_, err = f.idle().EnqueueBackground(f.ctx, "b")
		require.ErrorContains(f.t, err, want)
		require.ErrorContains(f.t, f.idle().Run(f.ctx), want)
		f.cfg.List = func(context.Context) ([]string, error) { return nil, nil }
		second, ctx := f.idle(), f.ctx
		for name, err := range map[string]error{
			"Pause": second.Pause(ctx), "Resume": second.Resume(ctx), "Sweep": second.Sweep(ctx), "Refresh": second.Refresh(ctx, ""),
			"Status": errorOf(second.Status(ctx)), "IDs": errorOf(second.IDs(ctx, status.Pending, "", 0)),
			"Inspect": errorOf(second.Inspect(ctx, "a")), "Verify": errorOf(second.Verify(ctx, 0, nil)),
			"RetryDead": errorOf(second.RetryDead(ctx, []string{"a"})), "RetryAllDead": errorOf(second.RetryAllDead(ctx)),
			"DropDead": errorOf(second.DropDead(ctx, []string{"a"})), "DropAllDead": errorOf(second.DropAllDead(ctx)),
			"Tuning": errorOf(second.Tuning(ctx)), "Override": errorOf(second.Override(ctx, status.Settings{Rate: new(1.0)})),
			"ClearOverrides": errorOf(second.ClearOverrides(ctx)), "HandBack": errorOf(second.HandBack(ctx)),
		} {
			require.ErrorContains(f.t, err, want, name)
		}
		require.Equal(f.t, 1, first.status().Depth)
		require.False(f.t, first.status().Paused)

		f.cfg.Sole, f.cfg.List = false, nil
		f.idle().post("b")
		first.run()
		f.awaitFresh("a")
	})
}

func TestAConfigInTheWrongUnitOrFormIsRefused(t *testing.T) {
	f := newFixture(t, testenv.InMemory(t))
	for want, change := range map[string]func(*recalc.Config){
		"TTL is 3.6ms":           func(c *recalc.Config) { c.TTL = 3_600_000 },
		"BatchDelay is 5ns":      func(c *recalc.Config) { c.BatchDelay = 5 },
		"MaxStale is 10µs":       func(c *recalc.Config) { c.BatchDelay, c.MaxStale = recalc.NoDelay, 10_000 },
		"LoadTimeout is 250ns":   func(c *recalc.Config) { c.LoadTimeout = 250 },
		"LoadTimeout is 277777h": func(c *recalc.Config) { c.LoadTimeout = time.Second * time.Second },
		"ShutdownGrace is 30ns":  func(c *recalc.Config) { c.ShutdownGrace = 30 },
		"followed by a version":  func(c *recalc.Config) { c.AppIDPrefix = "products-" },
		"has capitals":           func(c *recalc.Config) { c.AppIDPrefix, c.Service, c.Version = "a-", "a-B", 1 },
		"Hashed":                 func(c *recalc.Config) { c.IDs = cache.Hashed },
	} {
		cfg := f.config()
		change(&cfg)
		_, err := recalc.New(cfg, f.compute)
		require.ErrorContains(t, err, want)
	}
}
