package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// arrive starts read n times, at an even rate, and returns the replies.
func arrive(n, perSecond int, read func(i int) testenv.Reply) []testenv.Reply {
	replies, began := make([]testenv.Reply, n), time.Now()
	var readers sync.WaitGroup
	for i := range n {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		readers.Go(func() { replies[i] = read(i) })
	}
	readers.Wait()
	return replies
}

// peak keeps the highest of the numbers that it is given.
type peak struct {
	mu   sync.Mutex
	most int64
}

func (p *peak) note(n int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.most = max(p.most, n)
	return p.most
}

func TestColdReadsBeyondWhatTheSourceServesGetAQuick503(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	busy := make(chan struct{}, 4) // which serve 40 calls a second
	var latency peak
	r.Source.Follow(func(_ context.Context, call testenv.Call) int {
		busy <- struct{}{}
		time.Sleep(100 * time.Millisecond)
		<-busy
		latency.note(int64(time.Since(call.At)))
		return 0
	})
	replica := r.Start()

	replies := arrive(sized(360, 3600), 60, func(i int) testenv.Reply { return replica.Read(fmt.Sprint("c", i)) })
	var refusals []time.Duration
	for _, reply := range replies {
		if reply.Status != http.StatusOK {
			requireRefused(t, reply, status.Overloaded)
			refusals = append(refusals, reply.Took)
		}
	}
	measured(t, "%d of %d reads refused", len(refusals), len(replies))
	within(t, 2*time.Second, time.Duration(latency.note(0)), "the source's longest latency")
	if assert.NotEmpty(t, refusals) {
		within(t, 500*time.Millisecond, median(refusals), "a refusal, at the median")
	}
}

func TestNoCacheReadersOfOneIDShareLoadsAndSeeTheirOwnWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	var open atomic.Int64
	var atOnce peak
	r.Source.Follow(func(_ context.Context, call testenv.Call) int {
		if call.ID == "hot" {
			atOnce.note(open.Add(1))
			defer open.Add(-1)
			time.Sleep(50 * time.Millisecond)
		}
		return 0
	})
	replica := r.Start()

	var readers sync.WaitGroup
	for range sized(30, 200) {
		readers.Go(func() {
			for range sized(10, 100) {
				written := r.Source.Change("hot")
				assert.GreaterOrEqual(t, replica.Read("hot", "Cache-Control", "no-cache").Version(), written)
			}
		})
	}
	r.warm(replica, "other")
	testenv.Await(t, "the entry to be stored", func() bool { return r.stored("hot") > 0 })
	readers.Wait()
	measured(t, "%d calls, at most %d at once", r.Source.Count("hot"), atOnce.note(0))
	assert.LessOrEqual(t, atOnce.note(0), int64(2))
}

func TestReadersOfIDsThatFailShareTheFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.failWith(refusing)
	replica, began := r.Start(), time.Now()
	replies := arrive(sized(400, 5700), 400, func(i int) testenv.Reply { return replica.Read(fmt.Sprint("bad", i%2)) })
	measured(t, "%d calls for %d reads", len(r.Source.Calls()), len(replies))
	assert.False(t, slices.ContainsFunc(replies, func(r testenv.Reply) bool { return r.Status != http.StatusBadGateway }))
	assert.Less(t, float64(len(r.Source.Calls())), 10+15*time.Since(began).Seconds())
}

func TestOneTenantsFailuresSpareAnothersReads(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	replica := r.Start()
	for _, id := range testenv.IDs("bad-before", 40) {
		r.warm(replica, id)
	}
	r.failWith(refusing)
	replies := arrive(sized(600, 12_000), 200, func(i int) testenv.Reply {
		if i%25 == 24 {
			return replica.Read(fmt.Sprint("good", i))
		}
		return replica.Read(fmt.Sprint("bad", i))
	})
	failed := 0
	for i := 24; i < len(replies); i += 25 {
		if replies[i].Status != http.StatusOK {
			failed++
		}
	}
	measured(t, "%d of the healthy tenant's %d reads failed", failed, len(replies)/25)
	assert.LessOrEqual(t, failed, len(replies)/25/20)
}
