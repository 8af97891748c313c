package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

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
