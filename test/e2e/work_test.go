package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// stopWorker has 300 ids accepted by a replica on which the source hangs, stops
// that replica, and sees another recompute them all.
func stopWorker(t *testing.T, r *rig, stop func(*testenv.Replica)) *testenv.Replica {
	victim, ids := r.Start(), testenv.IDs("c", 300)
	r.Source.Follow(func(ctx context.Context, call testenv.Call) int {
		if sent(victim, call) {
			<-ctx.Done()
		}
		return 0
	})
	victim.Accept(ids...)
	r.awaitCalls(16)
	heir := r.Start()

	stopped := time.Now()
	stop(victim)

	r.AwaitFresh(ids...)
	within(t, r.lockTTL+2*time.Second, time.Since(stopped), "300 of 300 ids recomputed by another replica")
	assert.Zero(t, heir.Queue().Dead)
	return victim
}

func killedWorker(t *testing.T, r *rig) {
	stopWorker(t, r, (*testenv.Replica).Kill)
	r.awaitRest()
}

func terminatedWorker(t *testing.T, r *rig) {
	victim := stopWorker(t, r, (*testenv.Replica).Term)
	assert.Zero(t, victim.AwaitExit())
	r.awaitRest()
}

// A frozen worker comes back with a value from before the latest change.
func frozenWorker(t *testing.T, r *rig) {
	sleeper, held := r.Start(), r.Source.Hold("c")
	sleeper.Accept("c")
	held.Await()
	heir := r.Start()
	newer, frozen := r.Source.Change("c"), time.Now()
	sleeper.Freeze()
	held.Release()

	r.AwaitFresh("c")
	within(t, r.lockTTL+time.Second, time.Since(frozen), "the id recomputed by another replica")
	heir.AwaitIdle()
	sleeper.Thaw()
	sleeper.Term() // It finishes what it has before it exits.
	sleeper.AwaitExit()

	assert.Equal(t, newer, r.stored("c"))
	r.awaitRest()
}

func changeDuringRecomputation(t *testing.T, r *rig) {
	replicas, held := r.StartN(2), r.Source.Hold("c")
	replicas[0].Accept("c")
	held.Await()

	newer := r.Source.Change("c")
	replicas[1].Accept("c")
	held.Release()

	r.AwaitFresh("c")
	replicas[0].AwaitIdle()
	measured(t, "version %d of %d stored after %d calls", r.stored("c"), newer, r.Source.Count("c"))
	assert.Equal(t, newer, r.stored("c"))
	assert.Equal(t, 2, r.Source.Count("c"), "exactly one more run")
}

func exactCap(t *testing.T, r *rig) {
	replicas := r.StartN(2, "MAX_QUEUE_SIZE=1000", "ROLE=api")
	requests := slices.Collect(slices.Chunk(testenv.IDs("c", 2000), 20))
	replies := make([]testenv.Reply, len(requests))
	var callers sync.WaitGroup
	for i, ids := range requests {
		callers.Go(func() { replies[i] = replicas[i%2].Enqueue(ids...) })
	}
	callers.Wait()

	var admitted []string
	for i, reply := range replies {
		if reply.Status == http.StatusAccepted {
			admitted = append(admitted, requests[i]...)
		} else {
			requireRefused(t, reply, status.QueueFull)
		}
	}
	measured(t, "%d ids admitted of 2000 in %d concurrent requests, at a cap of 1000", len(admitted), len(requests))
	require.Len(t, admitted, 1000)
	assert.ElementsMatch(t, admitted, r.Store.Queue.Client.SMembers(t.Context(), testenv.QueueKey).Val(), "whole or not at all")
	replicas[0].Accept(admitted...)
	assert.Equal(t, 1000, replicas[1].Queue().Depth, "ids that are waiting take no new room")
}
