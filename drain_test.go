package recalc_test

import (
	"context"
	"math/big"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestRequestsCollapseIntoOneComputationEach(t *testing.T) {
	each(t, func(f *fixture) {
		ids, r := testenv.IDs("c", 300), f.idle()
		for range 3 {
			r.post(ids...)
		}
		r.run()
		f.start()
		f.awaitFresh(ids...)
		f.requireAtRest()
		require.Equal(f.t, len(ids), f.callsOf(ids...))
		require.EqualValues(f.t, 900, r.Stats().Requested)
		require.EqualValues(f.t, 300, r.Stats().Queued)

		value, err := r.Get(f.ctx, "c-7")
		require.NoError(f.t, err)
		require.Equal(f.t, 3, value)
		require.Equal(f.t, 1, f.callsOf("c-7"), "a read of a stored value computes nothing")
	})
}

func TestNothingIsComputedBeforeTheWindowEnds(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.BatchDelay = 400 * time.Millisecond
		r, began := f.start(), time.Now()
		r.post("a")
		f.awaitCalls(1, "a")
		require.Greater(f.t, time.Since(began), 395*time.Millisecond)
	})
}

func TestAnIDPostedDuringItsComputationRunsExactlyOnceMore(t *testing.T) {
	each(t, func(f *fixture) {
		r, release := f.start(), f.hold()
		f.start()
		r.post("a")
		f.awaitCalls(1, "a")
		for range 3 {
			r.post("a")
		}
		release()
		f.awaitFresh("a")
		f.requireAtRest()
		require.Equal(f.t, 2, f.callsOf("a"))
	})
}

func TestAnIDPostedWithoutPauseStillAdvances(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.BatchDelay = 100 * time.Millisecond
		f.follow(func(ctx context.Context, _ string) error { sleep.For(ctx, 10*time.Millisecond); return nil })
		r, began, seen := f.start(), time.Now(), map[int]bool{0: true}
		testenv.Await(f.t, "four values", func() bool {
			r.post("hot")
			seen[f.stored("hot")] = true
			return len(seen) > 4
		})
		require.LessOrEqual(f.t, f.callsOf("hot"), int(time.Since(began)/f.cfg.BatchDelay), "one call a window")
	})
}

func TestASlowIDHoldsUpNoLaterWindow(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.ShutdownGrace = time.Millisecond
		r := f.start()
		f.hold()
		r.post("slow")
		f.awaitCalls(1, "slow")
		f.follow(nil)
		r.post("quick")
		f.awaitFresh("quick")
		require.Equal(f.t, status.Running, r.story("slow").State)
	})
}

func TestALoadLongerThanItsClaimIsNotTakenOver(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.LockTTL = 2 * time.Second
		r, release := f.start(), f.hold()
		f.start()
		r.post("a")
		f.awaitCalls(1, "a")
		time.Sleep(f.cfg.LockTTL * 3 / 2)
		release()
		f.awaitFresh("a")
		require.Equal(f.t, 1, f.callsOf("a"))
	})
}

func TestTheOldValueGoesFirstUnlessItIsKept(t *testing.T) {
	for mode, keep := range map[string]bool{"invalidate": false, "keep": true} {
		t.Run(mode, func(t *testing.T) {
			each(t, func(f *fixture) {
				f.cfg.Keep = keep
				r := f.start()
				r.post("a")
				f.awaitFresh("a")
				release := f.hold()
				r.post("a")
				f.awaitCalls(2, "a")
				entry := r.story("a").Entry
				require.Equal(f.t, keep, entry.Exists)
				require.LessOrEqual(f.t, entry.TTLSeconds, f.cfg.MaxStale.Seconds())
				release()
				f.awaitFresh("a")
				require.Greater(f.t, r.story("a").Entry.TTLSeconds, 250.0)
			})
		})
	}
}

func TestAWorkerWhoseLeaseWasEvictedRunsTheIDAgain(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.Keep = true
		r := f.start()
		r.post("a")
		f.awaitFresh("a")
		release := f.hold()
		r.post("a")
		f.awaitCalls(2, "a")
		require.EqualValues(f.t, 1, f.s.Client.Del(f.ctx, testenv.KeyPrefix+"lease_{"+testenv.EntryKey("a")+"}").Val())
		release()
		f.requireAtRest()
		require.Equal(f.t, 2, f.stored("a"))
	})
}

func TestNoCacheReadsDoNotKeepAWorkerFromFinishing(t *testing.T) {
	each(t, func(f *fixture) {
		r, release := f.start(), f.hold()
		r.post("a")
		f.awaitCalls(1, "a")
		f.follow(nil)
		_, err := r.Get(cache.WithNoCache(f.ctx), "a")
		require.NoError(f.t, err)
		release()
		f.requireAtRest()
		require.Equal(f.t, 2, f.callsOf("a"))
	})
}

func TestConcurrencyBoundsTheCallsAndLeavesTheRestToOthers(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.Concurrency = 4
		ids, release := testenv.IDs("c", 100), f.hold()
		r := f.start()
		r.post(ids...)
		f.awaitCalls(4, ids...)
		require.Equal(f.t, 96, r.status().Due)
		f.start()
		f.awaitCalls(8, ids...)
		require.Equal(f.t, 92, r.status().Due)
		release()
		f.awaitFresh(ids...)
	})
}

func TestShutdownFinishesWhatItCanAndHandsBackTheRest(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.ShutdownGrace, f.cfg.LockTTL = time.Second, time.Hour
		var stopping atomic.Bool
		f.follow(func(ctx context.Context, id string) error {
			for ctx.Err() == nil && (id == "stuck" || !stopping.Load()) {
				time.Sleep(50 * time.Millisecond)
			}
			return ctx.Err()
		})
		r := f.start()
		r.post("stuck", "slow")
		f.awaitCalls(2, "stuck", "slow")
		stopping.Store(true)
		r.stop()
		require.Equal(f.t, 1, f.stored("slow"))
		require.Equal(f.t, status.ID{ID: "stuck", State: status.Due}, r.story("stuck").ID)

		f.follow(nil)
		f.start()
		f.awaitFresh("stuck")
	})
}

func TestALockThatIsNeverReleasedStrandsNothing(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.LockTTL = time.Second
		require.NoError(f.t, f.s.Queue.Client.Set(f.ctx, testenv.KeyPrefix+"batch-lock", "another", time.Hour).Err())
		f.start().post("a")
		f.awaitFresh("a")
		require.Equal(f.t, "another", f.s.Queue.Client.Get(f.ctx, testenv.KeyPrefix+"batch-lock").Val())
	})
}

func TestIDsThatAnotherProgramAddedAreCheckedAndDrained(t *testing.T) {
	each(t, func(f *fixture) {
		f.change("good")
		require.NoError(f.t, f.s.Queue.Client.SAdd(f.ctx, testenv.QueueKey, "good", "{bad} id", "\xff").Err())
		r := f.start()
		f.awaitFresh("good")
		r.awaitState("{bad} id", status.Dead)
		r.awaitState("\xff", status.Dead)
		require.Zero(f.t, f.callsOf("{bad} id", "\xff"))
	})
}

func TestABatchFunctionGetsManyIDsAndItsGapsAreAbsences(t *testing.T) {
	each(t, func(f *fixture) {
		var calls atomic.Int64
		a, err := recalc.NewBatch(f.config(), func(_ context.Context, ids []string) (map[string]int, error) {
			calls.Add(1)
			values := map[string]int{}
			for _, id := range ids {
				if strings.HasPrefix(id, "c-") {
					values[id] = 1
				}
			}
			clear(ids) // the argument is the function's own
			return values, nil
		})
		require.NoError(f.t, err)
		ids, r := testenv.IDs("c", 299), &replica{Typed: a, f: f}
		r.post(append(ids, "gone")...)
		r.run()
		f.awaitFresh(ids...)
		f.requireAtRest()
		_, err = r.Get(f.ctx, "gone")
		require.ErrorIs(f.t, err, recalc.ErrNotFound)
		require.EqualValues(f.t, 3, calls.Load())
	})
}

// It is not parallel, so it ends before the others start their goroutines.
func TestAValueWhoseEncoderHasAPointerReceiverIsStoredWhole(t *testing.T) {
	type spend struct{ Cents big.Int }
	each(t, func(f *fixture) {
		a, err := recalc.New(f.config(), func(context.Context, string) (spend, error) { return spend{*big.NewInt(1999)}, nil })
		require.NoError(f.t, err)
		value, err := a.Read(f.ctx, "a")
		require.NoError(f.t, err)
		require.JSONEq(f.t, `{"Cents":1999}`, string(value))
	})
}

func TestRunLeavesNoGoroutineBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("a drain and a shutdown", func(t *testing.T) {
		f := newFixture(t, testenv.InMemory(t))
		f.cfg.ShutdownGrace = time.Millisecond
		f.cfg.List = func(context.Context) ([]string, error) { return nil, nil }
		r := f.start()
		r.post("a")
		f.awaitFresh("a")
		f.hold()
		r.post("b")
		f.awaitCalls(1, "b")
	})
}
