package worker_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/gate"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
	"github.com/recalc/recalc/worker"
)

func TestMain(m *testing.M) {
	testenv.Overlap(8)
	m.Run()
}

var errBroken = errors.New("it broke")

// rig is a worker on an embedded store, in front of a source that answers as told.
type rig struct {
	*worker.Worker
	t     *testing.T
	s     *testenv.Server
	queue *queue.Queue
	gate  *gate.Gate

	mu    sync.Mutex
	calls [][]string
	waits []time.Duration
}

func newRig(t *testing.T, concurrency, bulk int, answer func(ctx context.Context, ids []string) error) *rig {
	t.Parallel()
	r, log := &rig{t: t, s: testenv.InMemory(t)}, slog.New(slog.DiscardHandler)
	s := r.s.Open(t)
	var err error
	r.queue, err = queue.New(queue.Config{Store: s, Key: "s_queue", Capacity: 1000, MaxAttempts: 10, ClaimTTL: time.Minute})
	require.NoError(t, err)
	values, err := entries.New(entries.Config{
		Store: s, Namespace: keys.Namespace{Service: "s", Name: "v"}, TTL: func(context.Context) time.Duration { return time.Hour },
	})
	require.NoError(t, err)
	r.gate = gate.New(gate.Config{BulkSize: bulk, Timeout: time.Minute, Logger: log, Source: load.Func(func(ctx context.Context, ids []string) []load.Result {
		r.mu.Lock()
		r.calls = append(r.calls, ids)
		r.mu.Unlock()
		if err := answer(ctx, ids); err != nil {
			return load.Failed(len(ids), err)
		}
		return slices.Repeat([]load.Result{{Value: []byte("1")}}, len(ids))
	})})
	r.Worker = worker.New(worker.Config{
		Queue: r.queue, Lock: lock.New(s, "s_lock", time.Minute), Entries: values, Gate: r.gate, IDs: keys.Token,
		Limits:    func() worker.Limits { return worker.Limits{MaxStale: time.Minute, Concurrency: concurrency} },
		BatchSize: 100, BulkSize: bulk, LoadTimeout: time.Minute, Logger: log,
		OnFresh: func(wait time.Duration, _ int) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.waits = append(r.waits, wait)
		},
	})
	var running sync.WaitGroup
	running.Go(func() { r.gate.Run(t.Context()) })
	running.Go(func() { r.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return r
}

func (r *rig) post(ids ...string) {
	require.NoError(r.t, r.queue.Adding(0, ids).Call.Run(r.t.Context()).Err())
}

func (r *rig) backfill(ids ...string) {
	_, err := r.queue.AddBackground(r.t.Context(), ids)
	require.NoError(r.t, err)
}

func (r *rig) awaitDone(n int) {
	r.t.Helper()
	testenv.Await(r.t, "ids to be done", func() bool { return r.Stats().Done >= int64(n) })
}

func (r *rig) called() [][]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

func (r *rig) story(id string) status.Story {
	stories, err := r.queue.Describe(r.t.Context(), []string{id})
	require.NoError(r.t, err)
	return stories[0]
}

// hanging never answers for the ids that start with "hang".
func hanging(ctx context.Context, ids []string) error {
	if strings.HasPrefix(ids[0], "hang") {
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestBackgroundWorkThatHangsLeavesASlotForLiveWork(t *testing.T) {
	r := newRig(t, 4, 1, hanging)
	r.backfill(testenv.IDs("hang", 20)...)
	testenv.Await(t, "the background calls", func() bool { return len(r.called()) == 3 })
	r.post(testenv.IDs("live", 20)...)
	r.awaitDone(20)
	require.Len(t, r.called(), 23)
}

func TestOnlyLiveWorkDeletesTheOldValueFirst(t *testing.T) {
	r := newRig(t, 4, 1, hanging)
	require.NoError(t, r.s.Client.MSet(t.Context(), "s_v_hang-live", "0", "s_v_hang-swept", "0").Err())
	r.post("hang-live")
	r.backfill("hang-swept")
	testenv.Await(t, "both calls", func() bool { return len(r.called()) == 2 })
	require.Equal(t, []string{"s_v_hang-swept"}, r.s.Keys("s_v_*"))
}

func TestABadIDInABulkCallIsFoundByHalving(t *testing.T) {
	r := newRig(t, 4, 64, func(_ context.Context, ids []string) error {
		if slices.Contains(ids, "bad") {
			return errBroken
		}
		return nil
	})
	r.post(append(testenv.IDs("c", 63), "bad")...)
	r.awaitDone(63)
	// Each of six halvings takes two calls, and at most one probe.
	require.LessOrEqual(t, len(r.called()), 1+6*3+4)
	testenv.Await(t, "the bad id's attempt", func() bool { return r.story("bad").Attempts > 0 })
}

func TestAFailureInAnOutageUsesNoAttemptAndCountsTowardsTheWait(t *testing.T) {
	var down atomic.Bool
	r := newRig(t, 4, 1, func(context.Context, []string) error {
		if down.Load() {
			return errBroken
		}
		return nil
	})
	r.post("known")
	r.awaitDone(1)
	down.Store(true)
	began := time.Now()
	r.post("a")
	testenv.Await(t, "several failures", func() bool { return r.Stats().Failed >= 3 })
	story, outage := r.story("a"), time.Since(began)
	require.Zero(t, story.Attempts)
	require.Equal(t, "it broke", story.LastError)

	down.Store(false)
	r.awaitDone(2)
	testenv.Await(t, "the wait to be told", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.waits) == 2 && r.waits[1] > outage/2
	})
}

func TestAWorkerClaimsNoMoreThanTheRateLetsItStartSoon(t *testing.T) {
	r := newRig(t, 16, 1, func(context.Context, []string) error { return nil })
	r.gate.SetRate(2)
	r.backfill(testenv.IDs("c", 50)...)
	r.awaitDone(2)
	view, err := r.queue.Look(t.Context())
	require.NoError(t, err)
	require.LessOrEqual(t, view.Running, 4)
	require.Zero(t, r.Stats().Failed)
}
