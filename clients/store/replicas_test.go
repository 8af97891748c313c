package store_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

// replicated runs f on each topology that has replicas, with the default deadline.
func replicated(t *testing.T, f func(*testing.T, *testenv.Server, *store.Store)) {
	t.Parallel()
	for _, topology := range []testenv.Topology{testenv.Sentinel, testenv.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s := testenv.Real(t, testenv.On(topology), testenv.Restricted(""))
			st := s.Open(t, testenv.Timeout(0))
			awaitConfirming(t, st)
			f(t, s, st)
		})
	}
}

func awaitConfirming(t *testing.T, st *store.Store) time.Duration {
	t.Helper()
	return testenv.Await(t, "a confirmed write", func() bool { return confirmedBump(t, st, "k").Err() == nil })
}

func TestALaggingReplicaFailsOnlyConfirmedCalls(t *testing.T) {
	replicated(t, func(t *testing.T, s *testenv.Server, _ *store.Store) {
		var log logs
		st := s.Open(t, testenv.Timeout(deadline), log.attach)
		unconfirmed := s.Open(t, func(cfg *store.Config) { cfg.ReplicaAcks = store.NoAcks })
		awaitConfirming(t, st)
		awaitConfirming(t, unconfirmed)
		replica := s.Lag("k")

		for range 5 {
			require.ErrorIs(t, confirmedBump(t, st, "k").Err(), store.ErrUnavailable)
		}
		assert.NotContains(t, log.String(), "the store is down", "lag is no outage")
		assert.NoError(t, bump(t, st, "k").Err())

		// This writes nothing, but its caller would rely on a write that the replica lacks.
		assert.Error(t, st.Command("get", []string{"k"}).Confirmed().Run(t.Context()).Err())

		assert.NoError(t, confirmedBump(t, unconfirmed, "k").Err())

		replica.Thaw()
		awaitConfirming(t, st)
	})
}

func TestAStatedNumberOfAcksIsDemanded(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	require.NoError(t, confirmedBump(t, s.Open(t), "k").Err(), "auto needs no replica where there is none")

	st := s.Open(t, testenv.Timeout(time.Second), func(cfg *store.Config) { cfg.ReplicaAcks = 1 })

	// On a busy machine the deadline may pass before WAIT's answer arrives.
	testenv.Await(t, "the count of replicas", func() bool {
		err := confirmedBump(t, st, "k").Err()
		require.Error(t, err)
		return strings.Contains(err.Error(), "0 of 1 replicas")
	})
}

// confirmDuring adds members to a set throughout fault and for a while after,
// and requires that none which was confirmed is missing in the end.
func confirmDuring(t *testing.T, s *testenv.Server, st *store.Store, fault func()) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	confirmed := make(chan []string, 1)
	go func() {
		var members []string
		for i := 0; ctx.Err() == nil; i++ {
			if st.Command("sadd", []string{"{k}set"}, strconv.Itoa(i)).Confirmed().Run(ctx).Err() == nil {
				members = append(members, strconv.Itoa(i))
			}
			sleep.For(ctx, 5*time.Millisecond)
		}
		confirmed <- members
	}()
	time.Sleep(100 * time.Millisecond)

	fault()

	resumed := awaitConfirming(t, st)
	time.Sleep(500 * time.Millisecond)
	stop()
	members := <-confirmed
	kept := s.Primary("k").Client.SMembersMap(t.Context(), "{k}set").Val()
	lost := 0
	for _, member := range members {
		if _, ok := kept[member]; !ok {
			lost++
		}
	}
	t.Logf("%d confirmed, %d lost; writes resumed %s after the promotion", len(members), lost, resumed.Round(time.Millisecond))
	assert.NotEmpty(t, members)
	assert.Zero(t, lost)
	assert.Less(t, resumed, 10*time.Second+s.SwapPause())
	testenv.Await(t, "every mark to be lifted", func() bool { return !st.Down() })
}

func TestNoConfirmedWriteIsLostToALaggingReplicasPromotion(t *testing.T) {
	replicated(t, func(t *testing.T, s *testenv.Server, st *store.Store) {
		confirmDuring(t, s, st, func() {
			s.Lag("k")
			time.Sleep(500 * time.Millisecond)
			s.Failover("k")
		})
	})
}

// For a moment the old primary still takes writes, and has no replica to wait for.
func TestNoConfirmedWriteIsLostWhenPrimaryAndReplicaSwap(t *testing.T) {
	replicated(t, func(t *testing.T, s *testenv.Server, st *store.Store) {
		confirmDuring(t, s, st, func() { s.Swap("k") })
	})
}

func TestNoConfirmedWriteIsLostToAPrimaryThatWakesUpDeposed(t *testing.T) {
	replicated(t, func(t *testing.T, s *testenv.Server, st *store.Store) {
		confirmDuring(t, s, st, func() {
			old := s.Primary("k")
			old.Freeze()
			s.Primary("k")
			old.Thaw()
		})
	})
}

func TestWritesResumeAfterTheReplicaDies(t *testing.T) {
	replicated(t, func(t *testing.T, s *testenv.Server, st *store.Store) {
		// This one has never confirmed a write, yet must know that there was a replica.
		reader := s.Open(t, testenv.Timeout(deadline))
		for start := time.Now(); time.Since(start) < 3*time.Second; time.Sleep(50 * time.Millisecond) {
			bump(t, reader, "k")
		}
		s.Replica("k").Kill()

		assert.Error(t, confirmedBump(t, reader, "k").Err(), "the replica may have been promoted")
		t.Logf("confirmed writes resumed after %s", awaitConfirming(t, st).Round(time.Millisecond))
	})
}

func TestOneSilentSentinelDelaysNoFailover(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Sentinel))
	s.Sentinels()[0].Freeze()
	st := s.Open(t, testenv.Timeout(0))
	awaitConfirming(t, st)

	confirmDuring(t, s, st, func() { s.Failover("k") })
}

// A call that writes nothing meets no READONLY, yet its caller would rely on
// what a replica, which may be behind, had to say.
func TestADemotedPrimaryConfirmsNothingAndIsLeft(t *testing.T) {
	t.Parallel()
	old, promoted := testenv.Real(t, testenv.On(testenv.Standalone)), testenv.Real(t, testenv.On(testenv.Standalone))
	endpoint, link := old.Linked(t)
	st := endpoint.Open(t)
	require.NoError(t, bump(t, st, "k").Err())
	look := func() error { return st.Command("get", []string{"k"}).Confirmed().Run(t.Context()).Err() }

	old.Nodes()[0].Follow(promoted.Nodes()[0])
	link.Retarget(promoted.Nodes()[0].Addr)

	require.ErrorIs(t, look(), store.ErrUnavailable)
	testenv.Await(t, "a connection to the new primary", func() bool { return look() == nil })
	assert.NoError(t, bump(t, st, "k").Err())
}

// An operator must be able to pause, resume or drop ids on a full server.
func TestAFullServerConfirmsWhatItRunsAndKeepsNoMarker(t *testing.T) {
	replicated(t, func(t *testing.T, s *testenv.Server, _ *store.Store) {
		defer s.Fill()()

		require.NoError(t, s.Open(t).Command("del", []string{"k"}).Confirmed().Run(t.Context()).Err())

		assert.Empty(t, s.Keys("*"))
	})
}

// Between a promotion and its announcement, a process that starts is sent to the old primary.
func TestAProcessThatNeverSawTheReplicaStillMissesIt(t *testing.T) {
	t.Parallel()
	old, promoted := testenv.Real(t, testenv.On(testenv.Standalone)), testenv.Real(t, testenv.On(testenv.Standalone))
	promoted.Nodes()[0].Follow(old.Nodes()[0])
	promoted.Nodes()[0].Do("REPLICAOF", "NO", "ONE")
	testenv.Await(t, "the replica to hang up", func() bool { return old.Nodes()[0].Info("replication", "connected_slaves") == "0" })

	st := old.Open(t, testenv.Timeout(0))
	require.ErrorIs(t, confirmedBump(t, st, "k").Err(), store.ErrUnavailable)
	require.NoError(t, confirmedBump(t, promoted.Open(t), "k").Err(), "the new primary has lost no replica")
	awaitConfirming(t, st)
}
