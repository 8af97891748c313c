package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

// sweeping starts three replicas with a cap of 400, on a source that lists 600 ids.
func sweeping(r *rig, schedule string) (replicas []*testenv.Replica, ids []string) {
	ids = testenv.IDs("c", 600)
	r.Source.List(ids)
	r.redefine(0, schedule)
	return r.StartN(3, "MAX_QUEUE_SIZE=400"), ids
}

// stalledSweep asks for a sweep of a paused queue, and waits until it has queued every id.
func stalledSweep(r *rig, replica *testenv.Replica) {
	r.order(replica, "pause")
	r.order(replica, "sweep")
	testenv.Await(r.t, "the sweep to queue its ids", func() bool { return replica.Queue().Background == 600 })
}

func sweepPastTheCap(t *testing.T, r *rig) {
	replicas, ids := sweeping(r, "@every 24h")
	stalledSweep(r, replicas[0])

	live := testenv.IDs("live", 100)
	replicas[1].Accept(live...)
	assert.Equal(t, 100, replicas[2].Queue().Depth, "the sweep takes no room from live requests")
	r.order(replicas[0], "resume")

	r.AwaitFresh(append(ids, live...)...)
	r.awaitRest()
	measured(t, "600 of 600 ids computed through a cap of 400; listings: %d", len(r.Source.Listings()))
	assert.Len(t, r.Source.Listings(), 1)
}

func TestThreeReplicasListOnceForEachTick(t *testing.T) {
	t.Parallel()
	const period = 4 * time.Second
	r, start := newRig(t, brisk), time.Now()
	_, ids := sweeping(r, "@every "+period.String())

	for range 3 {
		r.Source.Change(ids...) // Nobody announces this.
		r.AwaitFresh(ids...)
	}

	// Ticks fall on whole seconds, so the first may come up to one early.
	listings, ticks := len(r.Source.Listings()), int((time.Since(start)+time.Second)/period)
	measured(t, "%d listings in %d ticks on 3 replicas, each repairing 600 ids through a cap of 400", listings, ticks)
	assert.LessOrEqual(t, listings, ticks)
}

func TestASweepWhoseRunnerDiesIsTakenOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, standard)
	replicas, ids := sweeping(r, "@every 24h")
	held := r.Source.Hold("")
	r.order(replicas[0], "sweep")
	listing := held.Await()
	runner := slices.IndexFunc(replicas, func(replica *testenv.Replica) bool { return sent(replica, listing) })

	replicas[runner].Kill()
	killed := time.Now()
	held.Release()

	r.AwaitFresh(ids...)
	listings := r.Source.Listings()
	require.Len(t, listings, 2)
	within(t, r.lockTTL+time.Second, listings[1].At.Sub(killed), "another replica listed again, and all 600 ids were computed")
}

func TestTicksMissedWhileAllWereDownMakeOneSweep(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	replicas, ids := sweeping(r, "@every 24h")
	record, queue := keys.Sibling(testenv.QueueKey, "sweep"), r.Store.Queue.Client
	testenv.Await(t, "the schedule to be recorded", func() bool { return queue.HExists(t.Context(), record, "covered").Val() })
	for _, replica := range replicas {
		replica.Kill()
	}
	require.Empty(t, r.Source.Listings())

	// Three days pass.
	require.NoError(t, queue.HIncrBy(t.Context(), record, "covered", -(73*time.Hour).Milliseconds()).Err())
	for _, replica := range replicas {
		replica.Restart()
	}

	r.AwaitFresh(ids...)
	r.awaitRest()
	time.Sleep(time.Second) // Every replica asks twice more whether a sweep is owed.
	measured(t, "listings for 3 missed ticks on 3 replicas: %d", len(r.Source.Listings()))
	assert.Len(t, r.Source.Listings(), 1)
}
