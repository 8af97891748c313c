package overload

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// Four calls at once, of 20 ms each, drain at most 200 ids a second.
func TestTenTimesTheSustainableRate(t *testing.T) {
	const capacity, perSecond, requests = 200, 2000, 6000
	fleet := newFleet(t, standalone(t), "CONCURRENCY=4", "MAX_QUEUE_SIZE="+strconv.Itoa(capacity))
	fleet.Source.Delay(20 * time.Millisecond)
	r := fleet.Start()

	replies, ids, began := newTally(t), testenv.IDs("new", requests), time.Now()
	var accepted []string
	var mu sync.Mutex
	inParallel(200, requests, func(i int) {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / perSecond)))
		if replies.add(r.Enqueue(ids[i])).Status == http.StatusAccepted {
			mu.Lock()
			defer mu.Unlock()
			accepted = append(accepted, ids[i])
		}
	})
	took := time.Since(began).Seconds()
	t.Logf("offered %.0f requests a second; %.0f ids a second were drained meanwhile", requests/took, float64(len(fleet.Source.Calls()))/took)
	replies.expect("503 QUEUE_FULL", "202")

	t.Logf("every accepted id had its value %s after the flood", fleet.AwaitFresh(accepted...).Round(time.Millisecond))
	require.Len(t, fleet.Source.Calls(), len(accepted), "a refused id was loaded, or an accepted one twice")
	requireRecovery(t, fleet, r)
	requirePeakBelow(t, r, 100)
}

// Here the replica itself is the bottleneck: its store answers nothing for a while.
func TestMoreEnqueuesThanAReplicaHolds(t *testing.T) {
	const clients = 3000
	s := standalone(t)
	fleet := newFleet(t, s, "CACHE_COMMAND_TIMEOUT_MS=30000")
	r := fleet.Start()

	s.Freeze()
	replies, ids := newTally(t), testenv.IDs("same", 100)
	var flood sync.WaitGroup
	flood.Go(func() { inParallel(clients, clients, func(int) { replies.add(r.Enqueue(ids...)) }) })
	testenv.Await(t, "refusals", func() bool { return replies.count("503 OVERLOADED") >= clients/2 })
	require.Equal(t, http.StatusOK, r.Do(http.MethodGet, "/health", nil).Status)
	s.Thaw()
	flood.Wait()
	replies.expect("503 OVERLOADED", "202")

	fleet.AwaitFresh(ids...)
	requireRecovery(t, fleet, r)
	requirePeakBelow(t, r, 300)
}

func TestReadersOfAHangingSource(t *testing.T) {
	const readers = 2000
	fleet := newFleet(t, standalone(t))
	r := fleet.Start()
	require.Equal(t, 1, r.Read("cached").Version())
	hang, heal := context.WithCancel(t.Context())
	defer heal()
	fleet.Source.Follow(func(context.Context, testenv.Call) int {
		<-hang.Done()
		return http.StatusOK
	})

	replies, ids := newTally(t), testenv.IDs("cold", readers)
	var flood sync.WaitGroup
	flood.Go(func() { inParallel(readers, readers, func(i int) { replies.add(r.Read(ids[i])) }) })
	testenv.Await(t, "every reader to be refused or to reach the source", func() bool {
		return replies.count("503 OVERLOADED")+len(fleet.Source.Calls()) > readers
	})
	t.Logf("%d calls hang", len(fleet.Source.Calls())-1)
	require.LessOrEqual(t, len(fleet.Source.Calls()), readers/2)
	require.Equal(t, 1, r.Read("cached").Version())
	r.Accept("posted")
	heal()
	flood.Wait()
	replies.expect("503 OVERLOADED", "200")

	fleet.AwaitFresh("posted")
	requireRecovery(t, fleet, r)
	requirePeakBelow(t, r, 250)
}

// The store is small, and evicts entries to take more. It must not evict work.
func TestReadsOfEndlessDistinctIDs(t *testing.T) {
	const reads = 16_000
	s := standalone(t, testenv.Configured("maxmemory-policy volatile-lru"))
	fleet := newFleet(t, s)
	r := fleet.Start()
	require.Equal(t, http.StatusOK, r.Do(http.MethodPost, "/v1/queues/"+testenv.Aggregate+"/pause", nil).Status)
	waiting := testenv.IDs("waiting", 500)
	r.Accept(waiting...)

	replies, node := newTally(t), s.Nodes()[0]
	for quarter := range 4 {
		// Capitals form no key, so those ids are loaded and never stored.
		ids := append(testenv.IDs("q"+strconv.Itoa(quarter), reads/5), testenv.IDs("Q"+strconv.Itoa(quarter), reads/20)...)
		inParallel(16, len(ids), func(i int) { replies.add(r.Read(ids[i])) })
		if quarter == 0 {
			node.Do("CONFIG", "SET", "maxmemory", node.Info("memory", "used_memory"))
		}
		usage := r.Usage()
		t.Logf("after %d ids: %.0f MB resident, %d goroutines, %d keys", (quarter+1)*reads/4, usage.ResidentMB, usage.Goroutines, s.Client.DBSize(t.Context()).Val())
	}
	replies.expect("200")
	require.NotEqual(t, "0", node.Info("stats", "evicted_keys"))
	require.Equal(t, len(waiting), r.Queue().Depth)

	require.Equal(t, http.StatusOK, r.Do(http.MethodPost, "/v1/queues/"+testenv.Aggregate+"/resume", nil).Status)
	r.AwaitIdle()
	for _, id := range waiting {
		require.Positive(t, fleet.Source.Count(id), id)
	}
	requirePeakBelow(t, r, 100)
}
