package recalc_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

var errBroken = errors.New("it broke")

func failing(prefix string) func(context.Context, string) error {
	return func(_ context.Context, id string) error {
		if strings.HasPrefix(id, prefix) {
			return errBroken
		}
		return nil
	}
}

func TestAnOutageGetsProbesParksNothingAndConverges(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.MaxAttempts = 1
		ids, r := testenv.IDs("c", 1000), f.start()
		r.post("known")
		f.awaitFresh("known")
		f.follow(failing(""))
		r.post(ids...)
		r.awaitStuck(status.SourceFailing)
		time.Sleep(1500 * time.Millisecond) // past the first backoff
		q := r.status()
		require.Equal(f.t, "it broke", q.Source.LastError)
		require.Zero(f.t, q.Dead)
		require.Less(f.t, f.callsOf(ids...), 100)
		require.Empty(f.t, f.s.Keys(testenv.EntryKey("c-*")), "a failure is never stored")
		require.Less(f.t, strings.Count(f.logged(), "\n"), 5, f.logged())

		f.follow(nil)
		f.awaitFresh(ids...)
		f.requireAtRest()
	})
}

func TestAnIDThatAlwaysFailsIsParkedAndCanBeRetried(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.MaxAttempts = 2
		f.follow(failing("bad"))
		r := f.start()
		r.post("good", "bad")
		r.awaitState("bad", status.Dead)
		story := r.story("bad")
		require.Equal(f.t, 2, story.Attempts)
		require.Equal(f.t, "it broke", story.LastError)
		f.awaitFresh("good")

		f.follow(nil)
		revived, err := r.RetryAllDead(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, status.Revived{Retried: 1}, revived)
		f.awaitFresh("bad")
		f.requireAtRest()
	})
}

func TestManyBadIDsDelayNoGoodOnes(t *testing.T) {
	for name, warm := range map[string]bool{"after a success": true, "from the start": false} {
		t.Run(name, func(t *testing.T) {
			each(t, func(f *fixture) {
				f.cfg.MaxAttempts = 2
				f.follow(failing("bad"))
				r := f.start()
				if warm {
					r.post("known")
					f.awaitFresh("known")
				}
				bad, good := testenv.IDs("bad", 300), testenv.IDs("good", 50)
				r.post(bad...)
				f.awaitCalls(5, bad...)
				r.post(good...)
				f.awaitFresh(good...)
				testenv.Await(f.t, "the bad ids to be parked", func() bool { return r.status().Dead == len(bad) })
			})
		})
	}
}

func TestAPanicFailsOneID(t *testing.T) {
	each(t, func(f *fixture) {
		f.follow(func(_ context.Context, id string) error {
			if id == "bad" {
				panic("no such row")
			}
			return nil
		})
		r := f.start()
		r.post("a", "bad", "b")
		f.awaitFresh("a", "b")
		testenv.Await(f.t, "the failure", func() bool { return r.story("bad").LastError == "panic: no such row" })
		_, err := r.Get(f.ctx, "bad")
		require.ErrorAs(f.t, err, new(*load.PanicError))
	})
}

// firstVersions is a batch function's answer for ids that have each changed once.
func firstVersions(ids []string) map[string]int {
	values := map[string]int{}
	for _, id := range ids {
		values[id] = 1
	}
	return values
}

func TestOneBadIDInABatchParksNoOther(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.MaxAttempts = 2
		a, err := recalc.NewBatch(f.config(), func(_ context.Context, ids []string) (map[string]int, error) {
			if slices.Contains(ids, "bad") {
				panic("no such row")
			}
			return firstVersions(ids), nil
		})
		require.NoError(f.t, err)
		ids, r := testenv.IDs("c", 50), &replica{Typed: a, f: f}
		r.post(append(ids, "bad")...)
		r.run()
		f.awaitFresh(ids...)
		r.awaitState("bad", status.Dead)
		require.Equal(f.t, 1, r.status().Dead)
	})
}

func TestAThrottlingSourceIsLeftAloneAndUsesNoAttempt(t *testing.T) {
	each(t, func(f *fixture) {
		f.follow(func(context.Context, string) error { return recalc.Throttled(errBroken, 3*time.Second) })
		r, began := f.start(), time.Now()
		r.post("a")
		r.awaitStuck(status.Throttled)
		require.Zero(f.t, r.story("a").Attempts)
		f.follow(nil)
		f.awaitFresh("a")
		require.Greater(f.t, time.Since(began), 3*time.Second)
		require.Equal(f.t, 2, f.callsOf("a"))
	})
}

func TestAThrottledBatchIsTriedAgainAsABatch(t *testing.T) {
	each(t, func(f *fixture) {
		var calls atomic.Int64
		a, err := recalc.NewBatch(f.config(), func(_ context.Context, ids []string) (map[string]int, error) {
			if calls.Add(1) == 1 {
				return nil, recalc.Throttled(errBroken, 0)
			}
			return firstVersions(ids), nil
		})
		require.NoError(f.t, err)
		ids, r := testenv.IDs("c", 50), &replica{Typed: a, f: f}
		r.post(ids...)
		r.run()
		f.awaitFresh(ids...)
		require.EqualValues(f.t, 2, calls.Load())
	})
}

func TestAFunctionThatIgnoresItsTimeoutLosesItsID(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.LoadTimeout, f.cfg.Concurrency = 100*time.Millisecond, 1
		f.follow(func(context.Context, string) error { <-f.ctx.Done(); return nil })
		r := f.start()
		r.post("a")
		f.awaitCalls(1, "a")
		f.follow(nil)
		f.awaitFresh("a")
	})
}

func TestALoadTooSlowForMaxStaleIsCountedAndNamesTheSetting(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.MaxStale = 100 * time.Millisecond
		r, release := f.start(), f.hold()
		r.post("a")
		f.awaitCalls(1, "a")
		r.post("a")
		time.Sleep(f.cfg.MaxStale)
		testenv.Await(f.t, "the lease to end", func() bool { return !r.story("a").Entry.Loading })
		release()
		f.awaitFresh("a")
		require.EqualValues(f.t, 1, r.Stats().TooSlow)
		testenv.Await(f.t, "the log line", func() bool { return strings.Contains(f.logged(), "raise MAX_STALE_SECONDS") })
	})
}

func TestAValueTheCacheCannotHoldIsAFailure(t *testing.T) {
	each(t, func(f *fixture) {
		values := map[string]string{"large": strings.Repeat("x", load.MaxValueBytes), "marker": "not_present"}
		a, err := recalc.New(f.config(), func(_ context.Context, id string) (string, error) { return values[id], nil })
		require.NoError(f.t, err)
		_, err = a.Get(f.ctx, "large")
		require.ErrorIs(f.t, err, load.ErrTooLarge)
		_, err = a.Get(f.ctx, "marker")
		require.ErrorContains(f.t, err, "would be read as an absence")
		require.Empty(f.t, f.s.Keys("*"))
	})
}
