package recalc_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestIDsComeBackWhenThePopsReplyIsLost(t *testing.T) {
	onReal(t, func(f *fixture) {
		f.cfg.LockTTL = time.Second
		linked, link := f.s.Queue.Linked(f.t)
		f.cfg.QueueStore = linked.Open(f.t, testenv.Timeout(time.Second))
		f.s.Queue.FlushScripts() // so that the claim is sent as text
		trap := link.DropReply("SPOP")
		r := f.start()
		r.post("a", "b")
		trap.AwaitAnswered()
		f.awaitFresh("a", "b")
		f.requireAtRest()
		require.EqualValues(f.t, 2, r.Stats().Recovered)
	})
}

func TestARequestIsAcceptedOnlyOnceBothItsStepsAreConfirmed(t *testing.T) {
	for _, down := range []string{"cache", "queue"} {
		t.Run(down, func(t *testing.T) {
			onReal(t, func(f *fixture) {
				linked, link := f.s.Linked(f.t)
				f.cfg.Store, f.cfg.QueueStore = f.s.Open(f.t), linked.Open(f.t)
				if down == "cache" {
					f.cfg.Store, f.cfg.QueueStore = f.cfg.QueueStore, f.cfg.Store
				}
				link.Refuse()
				_, err := f.idle().Enqueue(f.ctx, "a")
				require.ErrorIs(f.t, err, store.ErrUnavailable)
				require.Empty(f.t, slices.DeleteFunc(f.s.Keys("*"), testenv.Lasting), "nothing is added before its entry is expired")
			})
		})
	}
}

func TestARequestWaitsForTheReplicaOfEveryShardThatItWrites(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Real(t, testenv.On(testenv.Cluster)))
	ids := testenv.IDs("c", 50)
	id := ids[slices.IndexFunc(ids, func(id string) bool {
		return f.s.Primary(testenv.EntryKey(id)) != f.s.Primary(testenv.QueueKey)
	})]
	r := f.idle(testenv.Timeout(time.Second))
	for _, key := range []string{testenv.QueueKey, testenv.EntryKey(id)} {
		testenv.Await(t, "a request to be accepted", func() bool {
			_, err := r.Enqueue(f.ctx, id)
			return err == nil
		})
		lagging := f.s.Replica(key)
		lagging.Freeze()
		_, err := r.Enqueue(f.ctx, id)
		require.ErrorIs(t, err, store.ErrUnavailable, key)
		lagging.Thaw()
	}
}

func TestAFullStoreRefusesRequestsAnswersReadsAndLosesNothing(t *testing.T) {
	onReal(t, func(f *fixture) {
		if f.s.Queue != f.s {
			f.t.Skip("the queue has a server of its own")
		}
		ids, r := testenv.IDs("c", 50), f.idle()
		r.post(ids...)
		makeRoom := f.s.Fill()
		r.run()
		r.awaitStuck(status.StoreFull)
		require.Zero(f.t, f.callsOf(ids...), "the source is not read for values that cannot be stored")
		_, err := r.Enqueue(f.ctx, "new")
		require.ErrorIs(f.t, err, store.ErrFull)
		value, err := r.Get(f.ctx, "c-1")
		require.NoError(f.t, err)
		require.Equal(f.t, 1, value)

		makeRoom()
		f.awaitFresh(ids...)
		require.Zero(f.t, r.status().Dead)
	})
}

func TestAFullStoreIsNamedThoughItEvictsTheWorkersReports(t *testing.T) {
	onReal(t, func(f *fixture) {
		r := f.idle()
		f.s.Queue.DoAll("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
		makeRoom := f.s.Queue.Fill()
		require.Equal(f.t, status.StoreFull, r.status().Stuck, "an empty queue refuses ids too")
		makeRoom()
		r.post("a")
		f.s.Queue.Fill()
		require.Equal(f.t, status.StoreFull, r.run().status().Stuck)
	})
}

func TestShutdownEndsWhileTheStoreIsSilent(t *testing.T) {
	onReal(t, func(f *fixture) {
		f.cfg.ShutdownGrace, f.cfg.LockTTL = 10*time.Millisecond, time.Second
		r := f.idle(testenv.Timeout(time.Second)).run()
		f.hold()
		r.post("a")
		f.awaitCalls(1, "a")
		f.s.Queue.Freeze()
		r.stop()
		require.Contains(f.t, f.logged(), "could not hand back ids")

		f.s.Queue.Thaw()
		f.follow(nil)
		f.start()
		f.awaitFresh("a")
	})
}
