package queue_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

func TestDeadIDsAreCappedOldestFirst(t *testing.T) {
	each(t, func(f fixture) {
		dropped := 0
		for round := range 3 {
			dropped += f.settle(f.running(testenv.IDs(fmt.Sprint("r", round), 6)...), outcome.Dead).Forgotten
		}
		require.Equal(f.t, 8, dropped)
		require.Equal(f.t, 8, f.trouble().Forgotten)
		startOvers := 0
		for range 2 {
			require.NoError(f.t, f.RepairForgotten(f.ctx, 0, func() error { startOvers++; return nil }))
		}
		require.Equal(f.t, 1, startOvers)
		require.Equal(f.t, capacity, f.look().Dead)
		require.EqualValues(f.t, capacity, f.s.Client.HLen(f.ctx, key("failures")).Val())
		f.requireState("r0-0", status.Idle)
		f.requireState("r2-0", status.Dead)
	})
}

func TestRetryingDeadIDsObeysTheCap(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running(testenv.IDs("d", 6)...), outcome.Dead)
		f.add(testenv.IDs("p", capacity-3)...)

		got, err := f.RetryDead(f.ctx, []string{"d-0", "d-0", "unknown"})
		require.NoError(f.t, err)
		require.Equal(f.t, status.Revived{Retried: 1}, got)
		got, err = f.RetryAllDead(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, status.Revived{Retried: 2, Left: 3}, got)

		n, err := f.DropDead(f.ctx, nil)
		require.NoError(f.t, err)
		require.Zero(f.t, n, "naming no id drops none")
		n, err = f.DropAllDead(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, 3, n)
		f.settle(f.running("p-0"), outcome.Done)
		f.requireNoKeys()
	})
}

func TestHandBackLeavesOnlyThePendingSet(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("retrying"), outcome.Failed)
		f.running("running")
		f.add("due")
		f.seal()
		f.add("pending")
		f.background("background")
		moved, err := f.HandBack(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, 4, moved)
		require.ElementsMatch(f.t, []string{"retrying", "running", "due", "pending", "background"}, f.s.Client.SPopN(f.ctx, testenv.QueueKey, 10).Val())
		f.look()
		f.requireNoKeys()
	})
}

func TestListingsArePagedAndComplete(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		f := open(t, s, 2000)
		want := map[status.State][]string{
			status.Dead: testenv.IDs("x", 90), status.Running: testenv.IDs("r", 90),
			status.Due: testenv.IDs("d", 90), status.Pending: testenv.IDs("p", 700),
			status.Background: testenv.IDs("b", 90),
		}
		f.settle(f.running(want[status.Dead]...), outcome.Dead)
		f.running(want[status.Running]...)
		f.add(want[status.Due]...)
		f.seal()
		f.add(want[status.Pending]...)
		f.background(want[status.Background]...)

		for state, ids := range want {
			var got []string
			for cursor := ""; ; {
				page, err := f.List(f.ctx, state, cursor, 40)
				require.NoError(t, err)
				require.LessOrEqual(t, len(page.IDs), 40)
				for _, id := range page.IDs {
					got = append(got, id.ID)
					_, err := f.DropDead(f.ctx, []string{id.ID}) // as an operator does between pages
					require.NoError(t, err)
				}
				if cursor = page.Next; cursor == "" {
					break
				}
			}
			require.Subset(t, got, ids, state)
			require.Subset(t, ids, got, state)
		}
		_, err := f.List(f.ctx, status.Dead, "page two", 0)
		require.ErrorIs(t, err, queue.ErrBadCursor)
	})
}

func TestAuditRequeuesIDsWhoseRecordsWereEvicted(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("retrying"), outcome.Failed)
		f.running("running")
		repairs, err := f.Audit(f.ctx)
		require.NoError(f.t, err)
		require.Zero(f.t, repairs)

		f.s.Client.Del(f.ctx, key("claims"), key("retrying"))
		_, err = f.Audit(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, 2, f.seal())
		f.settle(f.claim(10), outcome.Done)
		f.settle(f.claimFrom(lane.Retry, 10), outcome.Done)
		f.requireNoKeys()
	})
}

func TestAQueueOfALaterFormatIsLeftAlone(t *testing.T) {
	each(t, func(f fixture) {
		f.add("a")
		f.s.Client.HSet(f.ctx, key("meta"), "format", queue.Format+1)
		_, err := f.Look(f.ctx)
		require.ErrorContains(f.t, err, "upgrade")
	})
}
