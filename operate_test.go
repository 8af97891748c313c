package recalc_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/reconcile"
	"github.com/recalc/recalc/status"
)

func TestARefusedRequestStillExpiresItsEntries(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.MaxQueueSize = 1
		r := f.idle()
		_, err := r.Get(f.ctx, "a")
		require.NoError(f.t, err)
		_, err = r.Enqueue(f.ctx, "a", "b")
		require.ErrorIs(f.t, err, recalc.ErrTooManyIDs)
		require.NotErrorIs(f.t, err, recalc.ErrQueueFull)
		require.LessOrEqual(f.t, r.story("a").Entry.TTLSeconds, f.cfg.MaxStale.Seconds())

		_, err = r.Enqueue(f.ctx, "a", "no good")
		require.ErrorIs(f.t, err, recalc.ErrBadID)
		require.Zero(f.t, r.status().Depth)

		r.post("b")
		_, err = r.Enqueue(f.ctx, "a", "a")
		require.ErrorIs(f.t, err, recalc.ErrQueueFull, "it would fit an empty queue")
	})
}

func TestStatusSaysWhyAQueueIsNotMoving(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.idle()
		require.Empty(f.t, r.status().Stuck)
		r.post("a")
		require.Equal(f.t, status.NoWorker, r.status().Stuck)

		require.NoError(f.t, r.Pause(f.ctx))
		f.start()
		testenv.Await(f.t, "the worker's report", func() bool { return r.status().Workers == 1 })
		time.Sleep(5 * f.cfg.BatchDelay)
		require.Equal(f.t, status.Paused, r.status().Stuck)
		require.Zero(f.t, f.callsOf("a"))

		require.NoError(f.t, r.Resume(f.ctx))
		f.awaitFresh("a")
		require.Empty(f.t, r.status().Stuck)
	})
}

func TestOverridesReachEveryReplica(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.BatchDelay, f.cfg.MaxStale = time.Hour, 0
		worker, operator := f.start(), f.idle()
		worker.post("a")
		_, err := operator.Override(f.ctx, status.Settings{MaxStale: new(1.0)})
		require.ErrorIs(f.t, err, recalc.ErrBadSetting)

		tuning, err := operator.Override(f.ctx, status.Settings{BatchDelay: new(0.0), TTL: new(40.0)})
		require.NoError(f.t, err)
		require.Equal(f.t, 5.0, *tuning.Effective.MaxStale, "it follows the window")
		f.awaitFresh("a")
		require.LessOrEqual(f.t, worker.story("a").Entry.TTLSeconds, 44.0)

		tuning, err = operator.ClearOverrides(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, status.Settings{}, tuning.Overrides)
		require.Equal(f.t, 3600.0, *tuning.Effective.BatchDelay)
	})
}

func TestASweepFeedsALongListAndLeavesRoomForRequests(t *testing.T) {
	each(t, func(f *fixture) {
		var listings atomic.Int64
		ids := testenv.IDs("c", 600)
		f.change(ids...)
		f.cfg.MaxQueueSize = 400
		f.cfg.List = func(context.Context) ([]string, error) {
			listings.Add(1)
			return append([]string{"no good"}, ids...), nil
		}
		r := f.start()
		f.start()
		require.NoError(f.t, r.Pause(f.ctx))
		require.NoError(f.t, r.Sweep(f.ctx))
		testenv.Await(f.t, "the sweep to take its share", func() bool { return r.status().Background == 600 })
		r.post(testenv.IDs("live", 100)...)
		require.NoError(f.t, r.Resume(f.ctx))
		f.awaitFresh(ids...)
		require.EqualValues(f.t, 1, listings.Load())
		require.Contains(f.t, f.logged(), "left out ids")
	})
}

func TestWorkForAnAggregateThatIsGoneIsReported(t *testing.T) {
	each(t, func(f *fixture) {
		gone := f.idle()
		gone.post("a", "b")
		ctx, stop := context.WithCancel(f.ctx)
		defined := keys.Aggregate{Service: f.cfg.Service, Name: "other"}
		sole := keys.Aggregate{Service: f.cfg.Service, Sole: true}
		cfg := gone.Config()
		var watching sync.WaitGroup
		watching.Go(func() {
			reconcile.WatchUndefined(ctx, cfg.Store, cfg.QueueStore, cfg.Logger, []keys.Aggregate{defined}, sole)
		})
		testenv.Await(f.t, "the report", func() bool { return strings.Contains(f.logged(), "queue="+testenv.QueueKey+" ids=2") })
		stop()
		watching.Wait()
	})
}

func TestABadConfigIsRefusedWithItsFix(t *testing.T) {
	f := newFixture(t, testenv.InMemory(t))
	for want, change := range map[string]func(*recalc.Config){
		"Store is required":             func(c *recalc.Config) { c.Store = nil },
		"taken by recalc's own keys":    func(c *recalc.Config) { c.Name = "queue" },
		"a_b":                           func(c *recalc.Config) { c.Name = "a_b" },
		"use more than the batch_delay": func(c *recalc.Config) { c.MaxStale = c.BatchDelay },
		"use 100ms or more":             func(c *recalc.Config) { c.LockTTL = time.Millisecond },
		"use 1000 or less":              func(c *recalc.Config) { c.BatchSize = 1001 },
		"needs a List":                  func(c *recalc.Config) { c.SweepSchedule = "@daily" },
		"negative":                      func(c *recalc.Config) { c.MaxQueueSize = -1 },
	} {
		cfg := f.config()
		change(&cfg)
		_, err := recalc.New(cfg, f.compute)
		require.ErrorContains(t, err, want)
	}
}

func TestALargeChangeThatIsRefusedExpiresNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Real(t))
	r := f.idle()
	f.change("a")
	_, err := r.Get(f.ctx, "a")
	require.NoError(t, err)
	life := func() float64 {
		story, err := r.Inspect(f.ctx, "a")
		require.NoError(t, err)
		return story.Entry.TTLSeconds
	}
	lane := keys.Sibling(testenv.QueueKey, "background")
	require.NoError(t, f.s.Queue.Client.SAdd(f.ctx, lane, testenv.IDs("b", 20_000)).Err())

	_, err = r.EnqueueLarge(f.ctx, "a")
	require.ErrorIs(t, err, recalc.ErrQueueFull)
	require.Greater(t, life(), 60.0)
	_, err = r.EnqueueLarge(f.ctx, "b-1")
	require.NoError(t, err, "an id that waits already needs no room")

	f.s.Queue.Client.SPop(f.ctx, lane)
	_, err = r.EnqueueLarge(f.ctx, "a")
	require.NoError(t, err)
	require.Less(t, life(), 60.0)
}
