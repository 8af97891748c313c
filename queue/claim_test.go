package queue_test

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

func TestAddDuringClaimRunsExactlyOnceMore(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("a")
		f.add("a")
		f.add("a")
		require.True(f.t, f.story("a").Again)
		f.seal()
		require.Empty(f.t, f.claim(10).IDs, "an id never runs twice at once")
		f.settle(c, outcome.Done)

		require.Equal(f.t, 1, f.seal())
		f.settle(f.claim(10), outcome.Done)
		f.requireNoKeys()
	})
}

func TestAnExpiredClaimGoesAheadOfTheBacklogAndItsOwnerIsIgnored(t *testing.T) {
	each(t, func(f fixture) {
		old := f.running("a", "b", "done")
		f.settle(queue.Claim{Token: old.Token, IDs: []string{"done"}}, outcome.Done)
		f.add("later")
		f.seal()
		f.elapse("claims", old.Token)
		require.Equal(f.t, 1, f.look().Expired)

		taken := f.claim(1)
		require.ElementsMatch(f.t, []string{"a", "b"}, taken.IDs)
		lost, err := f.Renew(f.ctx, []string{old.Token, taken.Token})
		require.NoError(f.t, err)
		require.Equal(f.t, []string{old.Token}, lost)
		f.settle(old, outcome.Done)
		f.requireState("a", status.Running)
	})
}

func TestRenewalKeepsAClaim(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("a")
		f.elapse("claims", c.Token)
		_, err := f.Renew(f.ctx, []string{c.Token})
		require.NoError(f.t, err)
		require.Empty(f.t, f.claim(10).IDs)
	})
}

func TestAfterASecondExpiryIDsRunAlone(t *testing.T) {
	each(t, func(f fixture) {
		f.elapse("claims", f.running("a", "b").Token)
		f.elapse("claims", f.claim(10).Token)
		require.True(f.t, f.claim(10).More)
		require.Equal(f.t, 2, f.look().Alone)

		busy, err := f.Claim(f.ctx, queue.Want{IDs: 10, Alone: false})
		require.NoError(f.t, err)
		require.Empty(f.t, busy.IDs)

		first, second := f.claim(10), f.claim(10)
		require.True(f.t, first.Alone)
		require.ElementsMatch(f.t, []string{"a", "b"}, append(first.IDs, second.IDs...))
		f.settle(first, outcome.Done)
		f.elapse("claims", second.Token)
		f.claim(10)
		again := f.claim(10)
		require.Equal(f.t, 3, again.Expiries)
		f.settle(again, outcome.Done)
		f.requireNoKeys()
	})
}

func TestTheStoresClockGovernsAWorkerTwoMinutesOff(t *testing.T) {
	for _, skew := range []time.Duration{-2 * time.Minute, 2 * time.Minute} {
		server, now := miniredis.RunT(t), time.Now().Add(skew)
		server.SetTime(now)
		s, err := store.New(store.Config{URL: "redis://" + server.Addr(), Timeout: testenv.Patience})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		q, err := queue.New(queue.Config{Store: s, Key: testenv.QueueKey, Capacity: capacity, MaxAttempts: 3, ClaimTTL: time.Minute})
		require.NoError(t, err)
		f := fixture{Queue: q, t: t, ctx: t.Context()}

		f.add("a")
		require.Equal(t, 5*time.Second, f.look().UntilRipe(5*time.Second))
		f.settle(f.running("a"), outcome.Failed)
		require.Zero(t, f.look().Rested)
		server.SetTime(now.Add(2 * time.Second))
		require.Equal(t, []string{"a"}, f.claimFrom(lane.Retry, 1).IDs)

		require.Zero(t, f.look().Expired)
		server.SetTime(now.Add(time.Minute + 2*time.Second))
		require.Equal(t, 1, f.look().Expired)
	}
}

func TestAnIDPostedDuringItsLastAttemptIsNotDead(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("a")
		f.add("a")
		require.Empty(f.t, f.settle(c, outcome.Dead).Died)
		f.requireState("a", status.Pending)
		require.Equal(f.t, "it broke", f.story("a").LastError)
	})
}

func TestHandedBackIDsAreDueAtOnceAndUseNoAttempt(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("a"), outcome.Back)
		require.Equal(f.t, status.ID{ID: "a", State: status.Due}, f.story("a").ID)
	})
}

func TestAPausedQueueAcceptsAndHandsOutNothing(t *testing.T) {
	each(t, func(f fixture) {
		require.NoError(f.t, f.s.Client.HSet(f.ctx, key("settings"), "paused", 1).Err())
		require.Empty(f.t, f.running("a").IDs)
		require.NoError(f.t, f.s.Client.HDel(f.ctx, key("settings"), "paused").Err())
		f.settle(f.claim(1), outcome.Done)
		f.requireNoKeys()
	})
}

func TestAKeyOfTheWrongTypeLosesNoID(t *testing.T) {
	for _, role := range []string{"running", "claims", "batches", "failures"} {
		t.Run(role, func(t *testing.T) {
			each(t, func(f fixture) {
				f.add("a")
				f.seal()
				f.s.Client.Set(f.ctx, key(role), "by hand", 0)
				_, err := f.Claim(f.ctx, queue.Want{IDs: 10, Alone: true})
				require.ErrorIs(f.t, err, store.ErrWrongType)

				repairs, err := f.Audit(f.ctx)
				require.NoError(f.t, err)
				require.Equal(f.t, 1, repairs)
				require.Equal(f.t, []string{"a"}, f.claim(10).IDs)
				require.Equal(f.t, "by hand", f.s.Client.Get(f.ctx, key("misplaced")).Val())
			})
		})
	}
}

func TestTheLargestStepsFitTheirScripts(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		f := open(t, s, limits.IDsPerRequest)
		f.elapse("claims", f.running(testenv.IDs("a", limits.IDsPerRequest)...).Token)
		c := f.claim(1)
		require.Len(t, c.IDs, limits.IDsPerClaim)
		f.settle(c, outcome.Done)
		f.requireNoKeys()
	})
}
