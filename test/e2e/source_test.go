package e2e

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func coldID(t *testing.T, r *rig) {
	// patience is how long a reader waits for another replica's load.
	const patience = 2 * time.Second
	replicas := r.StartN(3)
	r.Source.Delay(300 * time.Millisecond)

	start := time.Now()
	var readers sync.WaitGroup
	for i := range 150 {
		readers.Go(func() { assert.Equal(t, 1, replicas[i%3].Read("cold").Version()) })
	}
	readers.Wait()

	calls, allowed := r.Source.Count("cold"), 1
	measured(t, "source calls for 150 readers on 3 replicas: %d", calls)
	if time.Since(start) > patience && !*exact {
		allowed = len(replicas)
	}
	assert.LessOrEqual(t, calls, allowed)
}

func TestAFailingSourceGetsProbesAndParksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, standard)
	replicas, ids := r.StartN(3), testenv.IDs("c", 2000)
	r.Source.Fail(http.StatusServiceUnavailable)
	replicas[0].Accept(ids...)
	r.awaitCalls(1)

	time.Sleep(12 * time.Second)
	stuck, calls := replicas[1].Queue(), len(r.Source.Calls())
	r.Source.Heal()

	within(t, 30*time.Second, r.AwaitFresh(ids...), "2000 ids done after the source healed")
	dead := replicas[1].Queue().Dead
	measured(t, "%d calls in the 12 s of failure (target under 500); %d ids parked", calls, dead)
	assert.Less(t, calls, 500)
	assert.Zero(t, dead)
	assert.Equal(t, status.SourceFailing, stuck.Stuck)
	r.awaitRest()
}

func TestThreeReplicasShareABacklog(t *testing.T) {
	t.Parallel()
	const latency = 100 * time.Millisecond
	r := newRig(t, standard)
	replicas, ids := r.StartN(3, "CONCURRENCY=8"), testenv.IDs("c", 2000)
	var mu sync.Mutex
	var open, peak int
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		open += change
		peak = max(peak, open)
	}
	r.Source.Follow(func(ctx context.Context, _ testenv.Call) int {
		count(1)
		defer count(-1)
		sleep.For(ctx, latency)
		return 0
	})

	replicas[0].Accept(ids...)
	r.AwaitFresh(ids...)
	replicas[0].AwaitIdle()

	calls := r.Source.Calls()
	rate := float64(len(ids)) / (calls[len(calls)-1].At.Sub(calls[0].At) + latency).Seconds()
	measured(t, "%.0f of the possible 240 ids/s (target over 200); %d calls for %d ids", rate, len(calls), len(ids))
	assert.Len(t, calls, len(ids), "no id is computed twice")
	count(0)
	assert.Equal(t, 3*8, peak, "every replica uses all its calls, and no more")
	if *exact {
		assert.Greater(t, rate, 200.0)
	}
}

func TestARateHoldsAcrossThreeReplicas(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.redefine(50, "@every 24h")
	replicas, ids := r.StartN(3), testenv.IDs("c", 500)

	replicas[0].Accept(ids...)
	r.AwaitFresh(ids...)

	calls := r.Source.Calls()
	rate := float64(len(calls)-1) / calls[len(calls)-1].At.Sub(calls[0].At).Seconds()
	measured(t, "%.1f calls a second between 3 replicas (target 50, within 15%%)", rate)
	assert.LessOrEqual(t, rate, 57.5)
	if *exact {
		assert.GreaterOrEqual(t, rate, 42.5)
	}
	agents := map[string]bool{}
	for _, call := range calls {
		agents[call.Agent] = true
	}
	assert.Len(t, agents, len(replicas), "every replica has a share")
}
