package e2e

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func health(t *testing.T, replica *testenv.Replica) (h status.Health) {
	t.Helper()
	require.NoError(t, json.Unmarshal(replica.Do(http.MethodGet, "/health", nil).Data, &h))
	return h
}

func readiness(replica *testenv.Replica) int { return replica.Do(http.MethodGet, "/ready", nil).Status }

func flushedScripts(t *testing.T, r *rig) {
	replicas := r.StartN(2)
	traffic := r.startTraffic(replicas...)

	flushes := 0
	for start := time.Now(); len(traffic.since(start)) < 40; flushes++ {
		r.Store.FlushScripts()
		r.Store.Queue.FlushScripts()
		time.Sleep(10 * time.Millisecond)
	}

	accepted, refused := traffic.finish()
	measured(t, "%d flushes", flushes)
	assert.Zero(t, refused)
	assert.Empty(t, r.Stale(accepted...))
	for _, replica := range replicas {
		assert.Zero(t, health(t, replica).Cache.Skipped)
		assert.NotContains(t, replica.Log(), "NOSCRIPT")
	}
}

// fullStore fills the store while some accepted ids are loading and others wait.
func fullStore(t *testing.T, r *rig) {
	replica, ids := r.Start(), testenv.IDs("c", 300)
	r.warm(replica, "warm")
	loading := r.Source.Hold("loading")
	replica.Accept("loading")
	loading.Await()
	r.order(replica, "pause")
	replica.Accept(ids...)

	makeRoom := []func(){r.Store.Fill()}
	if r.Store.Queue != r.Store {
		makeRoom = append(makeRoom, r.Store.Queue.Fill())
	}
	loading.Release()
	r.order(replica, "resume")

	requireRefused(t, replica.Enqueue("new"), status.CacheUnavailable)
	assert.Equal(t, 1, replica.Read("warm").Version())
	assert.Equal(t, 1, replica.Read("cold").Version())
	assert.Equal(t, http.StatusOK, readiness(replica))
	testenv.Await(t, "the queue to name the cause", func() bool { return replica.Queue().Stuck == status.StoreFull })
	assert.Zero(t, r.Source.Count(ids[0]), "no value is loaded that cannot be stored")

	for _, f := range makeRoom {
		f()
	}
	took := r.AwaitFresh(append(ids, "loading")...)
	within(t, r.window+time.Second, took, "enqueue 503 and read 200 while full; 301 of 301 accepted ids recomputed after there was room")
	assert.Zero(t, replica.Queue().Dead)
	replica.Accept("new")
	r.awaitRest()
}

func TestEvictionTakesValuesAndNeverWork(t *testing.T) {
	t.Parallel()
	fullStore(t, newRig(t, brisk, testenv.On(testenv.Standalone), testenv.Configured("maxmemory-policy volatile-lru")))
}

func TestAFrozenStoreFailsEnqueuesAndNotReads(t *testing.T) {
	t.Parallel()
	r := newRig(t, standard, testenv.On(testenv.Standalone))
	replica := r.Start(deadline(store.DefaultTimeout))
	r.warm(replica, "c")
	r.insist(replica, "accepted")
	ask := func() (enqueue, read time.Duration) {
		posted, got := replica.Enqueue("refused"), replica.Read("c")
		requireRefused(t, posted, status.CacheUnavailable)
		require.Equal(t, 1, got.Version(), got)
		return posted.Took, got.Took
	}

	r.Store.Freeze()

	enqueue, read := ask()
	within(t, time.Second, enqueue, "the first enqueue's 503")
	within(t, time.Second, read, "the first read's 200")
	testenv.Await(t, "the store to be marked down", func() bool { return health(t, replica).Cache.Disabled })
	var enqueues, reads []time.Duration
	for range 21 {
		enqueue, read = ask()
		enqueues, reads = append(enqueues, enqueue), append(reads, read)
	}
	measured(t, "then, in the median, an enqueue took %s and a read %s", median(enqueues), median(reads))
	assert.Less(t, max(median(enqueues), median(reads)), store.DefaultTimeout, "nothing waits out a deadline")
	assert.Equal(t, http.StatusOK, readiness(replica))

	r.Store.Thaw()

	within(t, time.Second, r.insist(replica, "later"), "the first 202 after the thaw")
	r.AwaitFresh("accepted", "later")
}

func TestAReplicaStartsBeforeItsStoreAndOutlivesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk, testenv.On(testenv.Standalone))
	r.Store.Kill()
	replica := r.Start()

	for _, id := range []string{"first", "second"} {
		requireRefused(t, replica.Enqueue(id), status.CacheUnavailable)
		assert.Equal(t, 1, replica.Read("c").Version())
		r.Store.Restart()
		within(t, time.Second, r.insist(replica, id), "the first 202 after the server started")
		r.AwaitFresh(id)
		r.Store.Kill()
	}
}

func TestADurableQueueSurvivesEitherServersDeath(t *testing.T) {
	t.Parallel()
	for name, pick := range map[string]func(*testenv.Server) *testenv.Server{
		"queue": func(s *testenv.Server) *testenv.Server { return s.Queue },
		"cache": func(s *testenv.Server) *testenv.Server { return s },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, standard, testenv.On(testenv.DurableQueue))
			replicas := r.StartN(2)
			traffic := r.startTraffic(replicas...)

			pick(r.Store).Kill()
			for _, p := range traffic.awaitPosts(time.Now(), 20) {
				requireRefused(t, p.reply, status.CacheUnavailable)
			}
			pick(r.Store).Restart()

			within(t, 2*time.Second, traffic.awaitAccepted(time.Now(), replicas...), "202s resumed after the restart")
			traffic.finish()
		})
	}
}
