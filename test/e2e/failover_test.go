package e2e

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

var replicated = []testenv.Topology{testenv.Sentinel, testenv.Cluster}

// resumption is how soon after a promotion enqueues must be accepted again.
const resumption = 5 * time.Second

// failover runs a fault under traffic, with default settings: most accepted ids
// are then still waiting when it strikes. One of candidates must be promoted.
func failover(t *testing.T, r *rig, target time.Duration, candidates []*testenv.Node, fault func(*traffic)) {
	replicas := r.StartN(2, deadline(time.Second))
	traffic := r.startTraffic(replicas...)
	var promoted atomic.Pointer[time.Time]
	for _, node := range candidates {
		go func() {
			for ctx := t.Context(); ctx.Err() == nil && promoted.Load() == nil; sleep.For(ctx, 20*time.Millisecond) {
				if node.Info("replication", "role") == "master" {
					promoted.CompareAndSwap(nil, new(time.Now()))
				}
			}
		}()
	}

	fault(traffic)

	testenv.Await(t, "a promotion", func() bool { return promoted.Load() != nil })
	within(t, target, traffic.awaitAccepted(*promoted.Load(), replicas...), "202s resumed after the promotion")
	traffic.finish()
}

// onEachReplicated runs f with one replica to a primary, so that a failover
// leaves none, and with two.
func onEachReplicated(t *testing.T, f func(*testing.T, *rig)) {
	t.Parallel()
	onEach(t, replicated, func(t *testing.T, on testenv.Option) {
		for name, opts := range map[string][]testenv.Option{"one-replica": {on}, "two-replicas": {on, testenv.TwoReplicas()}} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f(t, newRig(t, standard, opts...))
			})
		}
	})
}

func TestAFailoverWithALaggingReplicaLosesNoAcceptedID(t *testing.T) {
	onEachReplicated(t, func(t *testing.T, r *rig) {
		candidates := r.Store.Replicas(testenv.QueueKey)
		failover(t, r, resumption, candidates, func(traffic *traffic) {
			r.Store.Lag(testenv.QueueKey)
			for _, p := range traffic.awaitPosts(time.Now(), 4) {
				assert.Equal(t, string(status.CacheUnavailable), p.reply.Code, "this 202 could vanish")
			}
			r.Store.Failover(testenv.QueueKey)
		})
		testenv.Await(t, "any other replica to follow", func() bool { return len(r.Store.Replicas(testenv.QueueKey)) == len(candidates)-1 })
	})
}

// For a moment the old primary still takes writes, and a second replica still confirms them.
func TestASwapWithSocketsOpenLosesNoAcceptedID(t *testing.T) {
	onEachReplicated(t, func(t *testing.T, r *rig) {
		failover(t, r, resumption+r.Store.SwapPause(), r.Store.Replicas(testenv.QueueKey), func(*traffic) { r.Store.Swap(testenv.QueueKey) })
	})
}

// A managed service swaps the two and points its one name at the new primary.
// The open connections stay with what is now a replica.
func TestASwapBehindOneAddressLosesNoAcceptedID(t *testing.T) {
	t.Parallel()
	servers := [2]*testenv.Server{newStore(t, testenv.On(testenv.Standalone)), newStore(t, testenv.On(testenv.Standalone))}
	old, promoted := servers[0].Nodes()[0], servers[1].Nodes()[0]
	promoted.Follow(old)
	endpoint, link := servers[0].Linked(t)

	failover(t, rigOn(t, standard, endpoint), resumption, servers[1].Nodes(), func(*traffic) {
		promoted.Do("REPLICAOF", "NO", "ONE")
		link.Retarget(promoted.Addr)
		old.Follow(promoted)
	})
}

// An enqueue also cuts its entries' lives short, and they may lie on another
// primary than the queue. If that cut is lost, the old value stays for its full TTL.
func TestAnEnqueueWaitsForTheReplicaOfEveryShardWritten(t *testing.T) {
	t.Parallel()
	onEach(t, replicated, func(t *testing.T, on testenv.Option) {
		s, ids := newStore(t, on), testenv.IDs("c", 100)
		if s.Topology == testenv.Sentinel {
			s.Queue = newStore(t, testenv.On(testenv.Standalone))
		}
		id := ids[slices.IndexFunc(ids, func(id string) bool { return s.Primary(testenv.EntryKey(id)) != s.Queue.Primary(testenv.QueueKey) })]
		r := rigOn(t, standard, s)
		replica := r.Start("ROLE=api", deadline(time.Second))
		r.warm(replica, id)
		r.insist(replica, "another")

		s.Lag(testenv.EntryKey(id))
		r.Source.Change(id)
		reply := replica.Enqueue(id)
		s.Failover(testenv.EntryKey(id))

		testenv.Await(t, "the old entry on the promoted replica", func() bool { return r.stored(id) == 1 })
		require.Greater(t, r.life(id), r.maxStale, "the failover undid the cut")
		measured(t, "the enqueue whose cut was lost got %d", reply.Status)
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, "the old value outlives this reply by minutes")
		r.insist(replica, id)
		assert.LessOrEqual(t, r.life(id), r.maxStale)
	})
}

func TestMigratingSlotsUnderLoadLosesNoAcceptedID(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk, testenv.On(testenv.Cluster))
	replicas := r.StartN(2, deadline(time.Second))
	r.Source.Delay(100 * time.Millisecond) // Some ids are running at every move.
	traffic := r.startTraffic(replicas...)

	var longest time.Duration
	for _, key := range []string{testenv.QueueKey, testenv.EntryKey(readIDs[0]), testenv.QueueKey, testenv.QueueKey} {
		// Requests arrive before any key has moved, and after each one.
		move := r.Store.Migrate(key)
		for moved, keys := true, 0; moved && keys < 3; keys++ {
			traffic.awaitPosts(time.Now(), 2)
			moved = move.MoveKey()
		}
		move.Finish()
		longest = max(longest, traffic.awaitAccepted(time.Now(), replicas...))
	}

	within(t, time.Second, longest, "202s resumed after the slowest of 4 moves, 3 of them of the queue's slot")
	accepted, _ := traffic.finish()
	assert.Empty(t, r.Stale(accepted...))
}
