package format

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// TestTwoReleasesShareAStore has each release take over the other's work in
// every state.
func TestTwoReleasesShareAStore(t *testing.T) {
	current, previous := testenv.Binary(t), released(t)
	t.Run("upgrade", func(t *testing.T) { rollOut(t, previous, current) })
	t.Run("rollback", func(t *testing.T) { rollOut(t, current, previous) })
	t.Run("rollback from materialize", func(t *testing.T) { rollBackMaterialized(t, previous) })
}

// rollBackMaterialized follows the steps in docs/materialize.md.
func rollBackMaterialized(t *testing.T, previous string) {
	s := testenv.Real(t)
	fleet, ids := testenv.NewFleet(t, s, patient, "BATCH_DELAY_SECONDS=0.02"), testenv.IDs("c", 50)
	file := definitions("owner", testenv.Aggregate)
	fleet.Source.List(ids)
	fleet.Define(file + "    materialize: true\n")
	on := fleet.Start()
	fleet.AwaitFresh(ids...)
	post(t, on, queuePath+"/pause", nil)
	on.Term()

	// The queue is paused, so the pass for the new definition stays in the background lane.
	fleet.Define(file)
	off := fleet.Start()
	testenv.Await(t, "the pass", func() bool { return off.Queue().Background == len(ids) })
	for _, id := range ids {
		require.LessOrEqual(t, s.Client.PTTL(t.Context(), testenv.EntryKey(id)).Val(), 5*time.Minute)
	}
	fleet.Source.Change(ids...)
	post(t, off, queuePath+"/handback", nil)
	off.Term()

	fleet.Program = previous
	post(t, fleet.Start(), queuePath+"/resume", nil)
	fleet.AwaitFresh(ids...)
}

func rollOut(t *testing.T, from, to string) {
	fleet := testenv.NewFleet(t, testenv.Real(t), patient, "LOCK_TTL_SECONDS=1", "MAX_ATTEMPTS=2")
	source := fleet.Source
	source.Follow(func(_ context.Context, call testenv.Call) int {
		if call.ID == "bad" {
			return http.StatusBadRequest
		}
		return 0
	})

	// The outgoing release leaves an override, a value, a dead id and a claim.
	fleet.Program = from
	outgoing := fleet.Start()
	tuning := call[status.Tuning](t, outgoing, http.MethodPatch, queuePath+"/settings", status.Settings{BatchDelay: new(0.02)})
	outgoing.Accept("good", "bad")
	testenv.Await(t, "the bad id to be parked", func() bool { return outgoing.Queue().Dead == 1 })
	fleet.AwaitFresh("good")
	held := source.Hold("held")
	outgoing.Accept("held")
	held.Await()

	fleet.Program = to
	incoming := fleet.Start()
	require.Equal(t, tuning.Overrides, get[status.Tuning](t, incoming, queuePath+"/settings").Overrides)
	require.Equal(t, get[status.Page](t, outgoing, queuePath+"/dead"), get[status.Page](t, incoming, queuePath+"/dead"))
	source.Change("good")
	require.Equal(t, 1, incoming.Read("good").Version(), "the stored value was not used")
	testenv.Await(t, "each to count the other", func() bool { return outgoing.Queue().Workers == 2 && incoming.Queue().Workers == 2 })

	// Both take requests for the same ids, and both drain.
	ids := testenv.IDs("shared", 200)
	for _, r := range []*testenv.Replica{outgoing, incoming, outgoing, incoming} {
		source.Change(ids...)
		r.Accept(ids...)
	}
	fleet.AwaitFresh(ids...)

	// The incoming one takes over the claim, and its lease fences off the old load.
	outgoing.Freeze()
	source.Change("held")
	fleet.AwaitFresh("held")
	held.Release()
	outgoing.Thaw()
	outgoing.Term()
	require.Zero(t, outgoing.AwaitExit())

	source.Heal()
	post(t, incoming, queuePath+"/dead/retry", everything)
	incoming.AwaitIdle()
	require.Empty(t, fleet.Stale(append(ids, "held", "bad")...))
	require.NotContains(t, outgoing.Log()+incoming.Log(), "repaired")
}
