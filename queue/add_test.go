package queue_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

func TestAddCountsNewIDsAndOpensOneWindow(t *testing.T) {
	each(t, func(f fixture) {
		require.Equal(f.t, status.Accepted{Queued: 2, Scheduled: true}, f.add("a", "b", "a"))
		require.Equal(f.t, status.Accepted{Queued: 1}, f.add("b", "c"))
		require.Equal(f.t, 3, f.seal())
		require.Equal(f.t, status.Accepted{}, f.add("a"), "a due id is covered")
		require.Equal(f.t, status.Accepted{Queued: 1, Scheduled: true}, f.add("a", "d"))
		for _, k := range f.s.Keys("*") {
			require.Negative(f.t, f.s.Client.TTL(f.ctx, k).Val(), "%s could be evicted", k)
		}
	})
}

func TestARequestIsAdmittedWholeOrNotAtAll(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("retrying"), outcome.Failed)
		f.add("due")
		f.seal()
		f.add(testenv.IDs("p", capacity-2)...)

		adding := f.Adding(time.Minute, []string{"x", "y"}, []string{"x", "x", "p-0"}, []string{"y"}, []string{"due", "retrying", "x"})
		adding.Call.Run(f.ctx)
		for i, want := range []struct {
			queued int
			err    error
		}{{0, queue.ErrFull}, {1, nil}, {0, queue.ErrFull}, {0, nil}} {
			got, err := adding.Result(i)
			require.ErrorIs(f.t, err, want.err, "request %d", i)
			require.Equal(f.t, want.queued, got.Queued, "request %d", i)
		}
		f.requireState("y", status.Idle)
		require.Equal(f.t, capacity, f.look().Depth())
	})
}

func TestTheCapIsExactUnderConcurrency(t *testing.T) {
	each(t, func(f fixture) {
		var admitted atomic.Int64
		var wg sync.WaitGroup
		for i := range 50 {
			wg.Go(func() {
				got, err := f.tryAdd(testenv.IDs(fmt.Sprint("r", i), 2)...)
				if admitted.Add(int64(got.Queued)); err != nil {
					assert.ErrorIs(f.t, err, queue.ErrFull)
				}
			})
		}
		wg.Wait()
		require.EqualValues(f.t, capacity, admitted.Load())
		require.Equal(f.t, capacity, f.look().Depth())
	})
}

func TestAcceptedWorkReturnsPastTheCap(t *testing.T) {
	each(t, func(f fixture) {
		c := f.running("a", "b")
		f.add(testenv.IDs("p", capacity)...)
		f.settle(c, outcome.Again)
		require.Equal(f.t, capacity+2, f.look().Depth())
		require.Zero(f.t, f.add("a").Queued, "an id that waits is still accepted")
	})
}

func TestTheWindowShrinksAsTheQueueFills(t *testing.T) {
	each(t, func(f fixture) {
		f.add(testenv.IDs("a", capacity/2)...)
		require.Greater(f.t, f.look().UntilRipe(time.Hour), 59*time.Minute)
		f.add(testenv.IDs("b", capacity/2)...)
		require.InDelta(f.t, 6*time.Minute, f.look().UntilRipe(time.Hour), float64(time.Minute))
	})
}

func TestSealWaitsForDueAndSealsOnlyTheWindowItSaw(t *testing.T) {
	each(t, func(f fixture) {
		f.add("a")
		first := f.look()
		require.Equal(f.t, 1, f.seal())
		time.Sleep(2 * time.Millisecond) // a window is known by its millisecond
		f.add("b")
		require.Zero(f.t, f.seal(), "a is still due")
		f.claim(1)
		late, err := f.Seal(f.ctx, first)
		require.NoError(f.t, err)
		require.Zero(f.t, late)
		require.Equal(f.t, 1, f.seal())
	})
}

func TestIDsOfAPlainSADDAreDrained(t *testing.T) {
	each(t, func(f fixture) {
		f.settle(f.running("dead"), outcome.Dead)
		f.s.Client.SAdd(f.ctx, testenv.QueueKey, "dead", "two words\n", "")
		require.Equal(f.t, 3, f.seal())
		c := f.claim(10)
		f.settle(f.claimFrom(lane.Retry, 10), outcome.Done)
		f.elapse("claims", c.Token)
		c = f.claim(10)
		require.ElementsMatch(f.t, []string{"two words\n", ""}, c.IDs)
		f.settle(c, outcome.Done)
		f.requireNoKeys()
	})
}

func TestAFullServerRefusesNewIDsAndDrainsAcceptedOnes(t *testing.T) {
	t.Parallel()
	f := open(t, testenv.Real(t), capacity)
	f.add("a", "b")
	f.s.Fill()
	_, err := f.tryAdd("c")
	require.ErrorIs(t, err, store.ErrFull)

	f.seal()
	c := f.claim(10)
	lost, err := f.Renew(f.ctx, []string{c.Token})
	require.NoError(t, err)
	require.Empty(t, lost)
	f.settle(c, outcome.Failed)
	f.elapse("retrying", "a")
	require.Equal(t, []string{"a"}, f.claimFrom(lane.Retry, 10).IDs)
	require.Equal(t, 1, f.look().Retrying)
}
