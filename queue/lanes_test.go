package queue_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/internal/wakeup"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

func (f fixture) background(ids ...string) {
	f.t.Helper()
	_, err := f.AddBackground(f.ctx, ids)
	require.NoError(f.t, err)
}

func (f fixture) trouble() queue.Trouble {
	f.t.Helper()
	trouble, err := f.Trouble(f.ctx)
	require.NoError(f.t, err)
	return trouble
}

// fail runs a retrying id again and fails it.
func (f fixture) fail(id string, to outcome.Outcome) queue.Settled {
	f.t.Helper()
	f.elapse("retrying", id)
	c := f.claimFrom(lane.Retry, 10)
	require.Len(f.t, c.Failures, 1)
	return f.settle(c, to)
}

func TestOnlyAnIDsOwnFailuresUseAttempts(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("a"), outcome.Failed)
		for _, to := range slices.Repeat([]outcome.Outcome{outcome.Unexplained, outcome.Excused, outcome.Outage}, 3) {
			f.fail("a", to)
		}
		require.Equal(f.t, 1, f.story("a").Attempts, "an outage of any length kills nothing")
		require.Empty(f.t, f.trouble().Example.ID)

		f.fail("a", outcome.Failed)
		story := f.story("a")
		require.Equal(f.t, 2, story.Attempts)
		require.InDelta(f.t, 2.2, story.RetryAt.Sub(*story.FailedAt).Seconds(), 0.21, "the backoff doubles")
		require.Equal(f.t, "a", f.trouble().Example.ID)
		f.add("a")
		require.Equal(f.t, story.ID, f.story("a").ID, "a request keeps them, and puts no retry off")

		require.Equal(f.t, []string{"a"}, f.fail("a", outcome.Failed).Died)
		story = f.story("a")
		require.Equal(f.t, []any{status.Dead, 3, "it broke"}, []any{story.State, story.Attempts, story.LastError})
		require.Equal(f.t, "a", f.trouble().Example.ID)

		require.Equal(f.t, 1, f.add("a").Queued)
		story = f.story("a")
		require.Equal(f.t, []any{status.Retrying, 1}, []any{story.State, story.Attempts}, "a dead id gets its attempts back")
	})
}

func TestAnIDThatIsRevivedAsSoonAsItDiesStillShowsAsFailing(t *testing.T) {
	t.Parallel()
	f := open(t, testenv.Real(t), capacity)
	f.settle(f.running("a"), outcome.Failed)
	for range 40 { // Some revivals come within the millisecond of the death.
		f.fail("a", outcome.Failed)
		f.fail("a", outcome.Failed)
		f.add("a")
		require.Equal(t, "a", f.trouble().Example.ID)
	}
}

func TestAFailingIDTakesNoLiveRoomOrSlot(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("bad", "posted-meanwhile")
		f.add("posted-meanwhile")
		f.settle(c, outcome.Failed)
		f.add(testenv.IDs("p", capacity-1)...)
		f.add("bad")
		require.Equal(f.t, capacity, f.seal())
		require.ElementsMatch(f.t, testenv.IDs("p", capacity-1), f.claim(100).IDs)
		require.Equal(f.t, []string{"posted-meanwhile"}, f.claimFrom(lane.Retry, 100).IDs)
	})
}

func TestAFullRetryLaneOverflowsIntoTheDead(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running(testenv.IDs("a", capacity)...), outcome.Failed)
		require.Equal(f.t, []string{"b"}, f.settle(f.running("b"), outcome.Failed).Died)
		require.Empty(f.t, f.settle(f.running("c"), outcome.Outage).Died)
	})
}

func TestAnIDThatFailedInAnOutageKeepsItsLaneAndItsLag(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("live")
		f.background("swept")
		time.Sleep(30 * time.Millisecond)
		require.GreaterOrEqual(f.t, f.trouble().Lag, 29*time.Millisecond, "a running id lags")
		f.settle(c, outcome.Outage)
		f.settle(f.claimFrom(lane.Background, 1), outcome.Outage)
		f.requireState("live", status.Due)
		f.requireState("swept", status.Background)
		require.GreaterOrEqual(f.t, f.trouble().Lag, 29*time.Millisecond)

		c = f.claim(1)
		require.GreaterOrEqual(f.t, c.Failures[0].Waited, 29*time.Millisecond)
		f.settle(c, outcome.Done)
		f.settle(f.claimFrom(lane.Background, 1), outcome.Done)
		require.Zero(f.t, f.trouble())
		f.requireNoKeys()
	})
}

func TestAPostedIDLeavesTheBackgroundLane(t *testing.T) {
	each(t, func(f fixture) {
		f.background(testenv.IDs("b", 3*capacity)...)
		require.Equal(f.t, 1, f.add("b-1").Queued)
		f.requireState("b-1", status.Pending)
		require.Equal(f.t, 3*capacity-1, f.look().Background)
	})
}

func TestAPassCannotPullAPostedIDIntoTheBackgroundLane(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("a"), outcome.Excused)
		f.settle(f.claim(1), outcome.Excused)
		f.background("a")
		f.settle(f.claimFrom(lane.Background, 1), outcome.Back)
		f.requireState("a", status.Retrying)
	})
}

func TestABackgroundIDThatIsRunningRunsAgain(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("a")
		f.background("a")
		require.False(f.t, f.claimFrom(lane.Background, 10).More)
		f.settle(c, outcome.Done)
		require.Equal(f.t, []string{"a"}, f.claimFrom(lane.Background, 10).IDs)
	})
}

func TestAClaimThatIsTakenOverKeepsItsLane(t *testing.T) {
	each(t, func(f fixture) {
		f.background("a")
		f.elapse("claims", f.claimFrom(lane.Background, 1).Token)
		c := f.claim(1)
		require.Equal(f.t, lane.Background, c.Lane)
		f.settle(c, outcome.Back)
		f.requireState("a", status.Background)
	})
}

func TestChangedIDsGoFirstInTheBackgroundLaneAndLagUntilTheyAreDone(t *testing.T) {
	each(t, func(f fixture) {
		f.background("a", "swept")
		require.NoError(f.t, f.AddingChanged([]string{"a", "b", "posted"}).Call.Run(f.ctx).Err())
		f.settle(f.running("posted"), outcome.Done)
		time.Sleep(30 * time.Millisecond)
		for _, to := range []outcome.Outcome{outcome.Back, outcome.Done} {
			require.GreaterOrEqual(f.t, f.trouble().Lag, 29*time.Millisecond, "waiting")
			c := f.claimFrom(lane.Background, 10)
			require.ElementsMatch(f.t, []string{"a", "b"}, c.IDs)
			require.Equal(f.t, []any{lane.Background, true}, []any{c.Lane, c.Changed})
			require.GreaterOrEqual(f.t, f.trouble().Lag, 29*time.Millisecond, "running")
			f.settle(c, to)
		}
		require.Zero(f.t, f.trouble().Lag)
		c := f.claimFrom(lane.Background, 10)
		require.Equal(f.t, []any{[]string{"swept"}, false}, []any{c.IDs, c.Changed})
		f.settle(c, outcome.Done)
		f.requireNoKeys()
	})
}

func TestASweepCannotKeepChangedIDsOutOfTheBackgroundLane(t *testing.T) {
	t.Parallel()
	f := open(t, testenv.Real(t), capacity)
	for part := range slices.Chunk(testenv.IDs("b", 10_000), limits.IDsPerRequest) {
		f.background(part...)
	}
	f.background("b-1")
	_, err := f.AddBackground(f.ctx, []string{"b-1", "more"})
	require.ErrorIs(t, err, queue.ErrFull)
	changed := f.AddingChanged([]string{"more"})
	changed.Call.Run(f.ctx)
	_, err = changed.Result(0)
	require.NoError(t, err)
}

func TestAWatchFindsAPlainSADDAndHearsOfAShortWindow(t *testing.T) {
	each(t, func(f fixture) {
		var woken atomic.Bool
		watch := wakeup.Start(f.Config().Store, testenv.QueueKey, func() { woken.Store(true) })
		defer watch.Close()
		watch.Set(true, time.Minute)
		f.s.Client.SAdd(f.ctx, testenv.QueueKey, "a")
		testenv.Await(f.t, "the poll", woken.Load)
		if f.Config().Store.Slotted() {
			return
		}

		watch.Set(false, 0)
		testenv.Await(f.t, "a wake without a poll", func() bool {
			f.s.Client.Del(f.ctx, testenv.QueueKey)
			woken.Store(false)
			f.Adding(0, []string{"b"}).Call.Run(f.ctx)
			time.Sleep(50 * time.Millisecond)
			return woken.Load() && f.s.Client.Exists(f.ctx, key("wake")).Val() == 0
		})
	})
}
