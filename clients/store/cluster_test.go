package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

func cluster(t *testing.T) *testenv.Server {
	t.Parallel()
	return testenv.Real(t, testenv.On(testenv.Cluster), testenv.Restricted(""))
}

// neighbour returns a key in another slot than key's, on the same shard or not.
func neighbour(s *testenv.Server, key string, sameShard bool) string {
	for _, other := range testenv.IDs("other", 100) {
		if s.Slot(other) != s.Slot(key) && (s.Primary(other) == s.Primary(key)) == sameShard {
			return other
		}
	}
	panic("a hundred keys fell on one shard")
}

func TestASiblingSharesItsKeysSlotAndPrefix(t *testing.T) {
	s := cluster(t)
	for _, key := range []string{"svc_queue", "svc:v1:name:a:b", "{svc}_queue", "svc_queue:due{svc_queue}"} {
		sibling := keys.Sibling(key, "role")
		assert.Equal(t, s.Slot(key), s.Slot(sibling), sibling)
		assert.Equal(t, key, sibling[:len(key)])
	}
}

func TestOneRunSpansShards(t *testing.T) {
	s := cluster(t)
	st := s.Open(t)
	var calls []*store.Call
	for _, key := range testenv.IDs("k", 60) {
		calls = append(calls, st.Call(incr, []string{key}).Confirmed())
	}

	require.NoError(t, store.Run(t.Context(), calls...))

	for _, key := range testenv.IDs("k", 60) {
		assert.Equal(t, 1, runs(t, s, key))
	}
	for _, n := range s.Nodes() {
		assert.NotEmpty(t, n.Do("KEYS", "k-*").Val(), "every primary and replica has its share")
	}
}

func TestCallsFollowAMovingSlotAndRunOnce(t *testing.T) {
	s := cluster(t)
	st := s.Open(t)
	bystander, want := neighbour(s, "k", true), 0
	both := func(stage string) {
		want++
		// Each order, since the last call of a pipeline has a part in confirming it.
		for _, keys := range [][]string{{"k", bystander}, {bystander, "k"}} {
			first, second := st.Call(incr, keys[:1]).Confirmed(), st.Call(incr, keys[1:]).Confirmed()
			require.NoError(t, store.Run(t.Context(), first, second), stage)
		}
		require.NoError(t, bump(t, st, "k").Err(), stage)
		require.Equal(t, 3*want, runs(t, s, "k"), stage)
		require.Equal(t, 2*want, runs(t, s, bystander), stage)
	}

	both("before")
	move := s.Migrate("k")
	both("with the key still on the old shard")
	for move.MoveKey() {
	}
	both("with the key on the new shard, reached by ASK")
	move.Finish()
	both("afterwards, reached by MOVED")
}

func TestACallOnHalfMovedKeysWaitsForTheMove(t *testing.T) {
	s := cluster(t)
	keys := []string{"{k}a", "{k}b"}
	require.NoError(t, s.Client.MSet(t.Context(), keys[0], 0, keys[1], 0).Err())
	hasty, bystander := s.Open(t, testenv.Timeout(deadline)), neighbour(s, "k", true)
	move := s.Migrate("k")
	require.True(t, move.MoveKey())

	start := time.Now()
	err := store.Run(t.Context(), hasty.Call(incr, keys), hasty.Command("incr", []string{bystander}))
	require.ErrorIs(t, err, store.ErrUnavailable, "a move that stalls fails the call")
	assert.Less(t, time.Since(start), deadline+overrun)
	assert.Equal(t, 1, runs(t, s, bystander), "only the call that was turned away is sent again")

	st := s.Open(t)
	done := make(chan error, 1)
	go func() { done <- st.Call(incr, keys).Run(t.Context()).Err() }()
	time.Sleep(50 * time.Millisecond)
	move.Finish()

	require.NoError(t, <-done)
	assert.Equal(t, 1, runs(t, s, keys[0]))
}

func TestASilentShardHoldsUpNoOtherAndGetsNothingTwice(t *testing.T) {
	s := cluster(t)
	// The fault must outlast three deadlines without the cluster mending it.
	s.DoAll("CONFIG", "SET", "cluster-node-timeout", "60000")
	st := s.Open(t, testenv.Timeout(deadline))
	elsewhere := neighbour(s, "k", false)
	awaitServing(t, st, "{k}warm")
	silent := s.Primary("k")
	silent.Freeze()

	require.Error(t, bump(t, st, "k").Err())
	testenv.Await(t, "the shard to be marked down", func() bool { return bump(t, st, "{k}strike").Err() != nil && st.Down() })
	assert.NoError(t, bump(t, st, elsewhere).Err())

	silent.Thaw()
	awaitServing(t, st, "{k}warm")
	assert.Equal(t, 1, runs(t, s, "k"))
}
