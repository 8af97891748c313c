package recalc_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func (f *fixture) lose(id string) {
	f.t.Helper()
	require.EqualValues(f.t, 1, f.s.Client.Del(f.ctx, testenv.EntryKey(id)).Val())
}

func TestALostValueIsNoticedDuringAPass(t *testing.T) {
	onReal(t, func(f *fixture) {
		ids := testenv.IDs("c", 50)
		f.materialize(ids...)
		f.cfg.Rate = 2
		r, done := f.start(), -1
		testenv.Await(f.t, "a first value", func() bool {
			done = slices.IndexFunc(ids, func(id string) bool { return f.stored(id) > 0 })
			return done >= 0
		})
		r.awaitState(ids[done], status.Idle)
		require.NoError(f.t, r.Pause(f.ctx))
		f.lose(ids[done])
		r.awaitState(ids[done], status.Background)
		require.Equal(f.t, "the values are being materialized", r.status().Pass.Reason)
	})
}

func TestALostValueComesBackDuringAListing(t *testing.T) {
	onReal(t, func(f *fixture) {
		l := f.materialize("a", "b")
		var slow, listing atomic.Bool
		f.cfg.ListEach = func(ctx context.Context, each func(string) error) error {
			if listing.Store(slow.Load()); listing.Load() {
				<-ctx.Done()
			}
			return l.each(ctx, each)
		}
		r := f.start()
		f.awaitFresh("a", "b")
		r.awaitNoPass()
		slow.Store(true)
		require.NoError(f.t, r.Sweep(f.ctx))
		testenv.Await(f.t, "the listing", listing.Load)
		f.lose("a")
		f.awaitFresh("a")
	})
}

func TestALostValueOfAPostedIDComesBackAndTheStatusSaysSo(t *testing.T) {
	onReal(t, func(f *fixture) {
		f.materialize("a")
		r := f.start()
		f.awaitFresh("a")
		r.awaitNoPass()
		r.post("new")
		f.awaitFresh("new")
		r.awaitState("new", status.Idle)

		require.NoError(f.t, r.Pause(f.ctx))
		f.lose("new")
		r.awaitPass("the refill", func(p *status.Pass) bool { return p != nil && p.Reason == "the store lost values" && p.Total == 1 })
		require.NoError(f.t, r.Resume(f.ctx))
		f.awaitFresh("new")
		r.awaitNoPass()
	})
}

// A failover changes the order of a scan, so the one that removes ids can miss some.
func TestAnIDLeftHalfRemovedDoesNotKeepAPassFromEnding(t *testing.T) {
	onReal(t, func(f *fixture) {
		f.materialize("a")
		r := f.start()
		f.awaitFresh("a")
		r.awaitNoPass()

		// A full lane holds the next pass between its listing and its first id.
		lane, roster := keys.Sibling(testenv.QueueKey, "background"), keys.Sibling(testenv.QueueKey, "roster")
		require.NoError(f.t, r.Pause(f.ctx))
		f.s.Queue.Client.SAdd(f.ctx, lane, testenv.IDs("other", 5000))
		require.NoError(f.t, r.Sweep(f.ctx))
		testenv.Await(f.t, "the listing's scan to end", func() bool {
			pass := f.s.Queue.Client.HGet(f.ctx, keys.Sibling(testenv.QueueKey, "sweep"), "pass").Val()
			return strings.Contains(pass, `"whole":2`) && strings.Contains(pass, `"settling":""`)
		})
		f.s.Queue.Client.HSet(f.ctx, roster, "gone", "-")
		f.s.Queue.Client.Del(f.ctx, lane)
		require.NoError(f.t, r.Resume(f.ctx))
		r.awaitNoPass()
		require.Equal(f.t, []string{"a"}, f.s.Queue.Client.HKeys(f.ctx, roster).Val())
	})
}

func TestALargeChangeLagsAndItsNewIDsAreKept(t *testing.T) {
	each(t, func(f *fixture) {
		f.materialize("a")
		r := f.start()
		f.awaitFresh("a")
		r.awaitNoPass()
		require.NoError(f.t, r.Pause(f.ctx))
		f.change("a", "new", "backfilled")
		_, err := r.EnqueueBackground(f.ctx, "backfilled")
		require.NoError(f.t, err)
		_, err = r.EnqueueLarge(f.ctx, "a", "new")
		require.NoError(f.t, err)
		testenv.Await(f.t, "the lag to show", func() bool { return r.status().LagSeconds > 0.05 })

		require.NoError(f.t, r.Resume(f.ctx))
		f.awaitFresh("a", "new", "backfilled")
		require.Greater(f.t, f.life("new"), week)
		require.Less(f.t, f.life("backfilled"), week)
		testenv.Await(f.t, "the lag to end", func() bool { return r.status().LagSeconds == 0 })
		require.Zero(f.t, r.Stats().Unannounced)
	})
}

func TestAVersionThatMissedChangesStartsOverThoughAReplyIsLost(t *testing.T) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	f := newFixture(t, s)
	f.cfg.Sole, f.cfg.Version = false, 2
	r := f.start().joined()
	require.Zero(t, r.get("a"))
	r.stop()
	f.s.Client.HSet(f.ctx, f.cfg.Service+":v1:recalc:"+f.cfg.Name+":versions", "2", "0 {}")
	f.cfg.Version = 1
	other := f.start().joined()
	other.post("a")
	other.stop()

	trap := link.CutReply(`"maxStale"`)
	f.cfg.Version = 2
	r = f.start()
	trap.AwaitCaught()
	testenv.Await(t, "the new value", func() bool { return r.get("a") == 1 })
}
