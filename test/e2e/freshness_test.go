package e2e

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

func slowReader(t *testing.T, r *rig) {
	reader, worker := r.Start("ROLE=api"), r.Start()
	ids := testenv.IDs("c", 20)
	var readers sync.WaitGroup
	var holds []*testenv.Held
	for _, id := range ids {
		held := r.Source.Hold(id)
		readers.Go(func() { assert.Equal(t, 1, reader.Read(id).Version(), "the reader gets what it loaded") })
		held.Await()
		holds = append(holds, held)
	}
	r.Source.Change(ids...)
	worker.Accept(ids...)
	r.AwaitFresh(ids...)
	worker.AwaitIdle()

	for _, held := range holds {
		held.Release()
	}
	readers.Wait()
	reader.Term() // No fill of its own can come later.
	reader.AwaitExit()

	stale := r.Stale(ids...)
	measured(t, "%d of %d newer values overwritten", len(stale), len(ids))
	assert.Empty(t, stale)
}

func everyReplicaKilled(t *testing.T, r *rig) {
	replicas, ids := r.StartN(2), testenv.IDs("c", 20)
	for _, id := range ids {
		r.warm(replicas[0], id)
	}
	// Paused, no worker can be what removes the entries.
	r.order(replicas[0], "pause")
	r.Source.Change(ids...)
	replicas[1].Accept(ids...)
	accepted := time.Now()
	for _, replica := range replicas {
		replica.Kill()
	}

	// An entry was there when the look that found it began, however busy the machine.
	var lastSeen time.Duration
	testenv.Await(t, "the old entries to expire", func() bool {
		asked := time.Since(accepted)
		for _, version := range r.Stored(ids...) {
			if version != 0 {
				lastSeen = asked
				return false
			}
		}
		return true
	})
	measured(t, "the last of 20 old entries was seen %s after the 202 (target %s)", lastSeen.Round(time.Millisecond), r.maxStale)
	assert.LessOrEqual(t, lastSeen, r.maxStale)

	r.order(r.Start(), "resume")
	r.AwaitFresh(ids...)
}

func hotIDs(t *testing.T, r *rig) {
	replicas, ids := r.StartN(2), testenv.IDs("hot", 20)
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	start := time.Now()
	for _, replica := range replicas {
		callers.Go(func() {
			for ; ctx.Err() == nil; sleep.For(ctx, 20*time.Millisecond) {
				r.Source.Change(ids...)
				assert.Equal(t, http.StatusAccepted, replica.Enqueue(ids...).Status)
			}
		})
	}

	latest, advances := make([]int, len(ids)), make([]int, len(ids))
	testenv.Await(t, "every value to advance three times", func() bool {
		done := true
		for i, version := range r.Stored(ids...) {
			require.False(t, version != 0 && version < latest[i], "%s went back from %d to %d", ids[i], latest[i], version)
			if version > latest[i] {
				latest[i] = version
				advances[i]++
			}
			done = done && advances[i] >= 3
		}
		return done
	})

	most := 0
	for _, id := range ids {
		most = max(most, r.Source.Count(id))
	}
	windows := int(time.Since(start) / r.window)
	measured(t, "%d changes to each of 20 ids in %d windows: at most %d calls an id, and 3 new values each", r.Source.Version(ids[0])-1, windows, most)
	assert.LessOrEqual(t, most, windows)

	stop()
	callers.Wait()
	r.AwaitFresh(ids...)
}
