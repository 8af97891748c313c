package recalc_test

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestMain(m *testing.M) {
	testenv.Overlap(8)
	m.Run()
}

// fixture is a store and a source whose value for an id is its version.
type fixture struct {
	t   *testing.T
	ctx context.Context
	s   *testenv.Server
	// cfg is what later replicas start with.
	cfg recalc.Config

	mu       sync.Mutex
	versions map[string]int
	calls    map[string]int
	hook     func(ctx context.Context, id string) error
	log      strings.Builder
}

// each runs a test on miniredis and on a real server.
func each(t *testing.T, test func(*fixture)) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		t.Parallel()
		test(newFixture(t, s))
	})
}

// onReal runs a test that breaks the server or the way to it.
func onReal(t *testing.T, test func(*fixture)) {
	t.Parallel()
	test(newFixture(t, testenv.Real(t)))
}

func newFixture(t *testing.T, s *testenv.Server) *fixture {
	f := &fixture{t: t, ctx: t.Context(), s: s, versions: map[string]int{}, calls: map[string]int{}}
	f.cfg = recalc.Config{
		Service: "products-sync-service", Name: testenv.Aggregate, Sole: true,
		BatchDelay: 20 * time.Millisecond, MaxStale: time.Minute, Logger: slog.New(slog.NewTextHandler(f, nil)),
	}
	return f
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) Write(line []byte) (int, error) {
	f.locked(func() { f.log.Write(line) })
	return len(line), nil
}

func (f *fixture) logged() (text string) {
	f.locked(func() { text = f.log.String() })
	return text
}

// compute reads id's version, and then lets the hook delay or fail the answer.
func (f *fixture) compute(ctx context.Context, id string) (int, error) {
	f.mu.Lock()
	f.calls[id]++
	version, hook := f.versions[id], f.hook
	f.mu.Unlock()
	if hook == nil {
		return version, nil
	}
	return version, hook(ctx, id)
}

func (f *fixture) follow(hook func(ctx context.Context, id string) error) {
	f.locked(func() { f.hook = hook })
}

// hold makes computations wait, with the version that they found, until release.
func (f *fixture) hold() (release func()) {
	released := make(chan struct{})
	f.follow(func(ctx context.Context, _ string) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() {
		f.follow(nil)
		close(released)
	}
}

func (f *fixture) change(ids ...string) {
	f.locked(func() {
		for _, id := range ids {
			f.versions[id]++
		}
	})
}

func (f *fixture) callsOf(ids ...string) (n int) {
	f.locked(func() {
		for _, id := range ids {
			n += f.calls[id]
		}
	})
	return n
}

func (f *fixture) awaitCalls(n int, ids ...string) {
	f.t.Helper()
	testenv.Await(f.t, "calls of the source", func() bool { return f.callsOf(ids...) >= n })
}

// stored is the version in the store, or 0.
func (f *fixture) stored(id string) int {
	version, _ := strconv.Atoi(f.s.Client.Get(f.ctx, testenv.EntryKey(id)).Val())
	return version
}

func (f *fixture) awaitFresh(ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		var want int
		f.locked(func() { want = f.versions[id] })
		testenv.Await(f.t, "the current value of "+id, func() bool { return f.stored(id) == want })
	}
}

// requireAtRest waits for every key of the queue, its lock and the leases to go.
// Only the records that do not grow with the work are left.
func (f *fixture) requireAtRest() {
	f.t.Helper()
	testenv.Await(f.t, "no bookkeeping to be left", func() bool {
		for _, key := range append(f.s.Keys("*"), f.s.Queue.Keys("*")...) {
			if !strings.HasPrefix(key, testenv.EntryKey("")) && !testenv.Lasting(key) {
				return false
			}
		}
		return true
	})
}

// replica is one process's aggregate.
type replica struct {
	*recalc.Typed[int]
	f *fixture
	// stop ends Run and waits for it.
	stop func()
}

// config is f.cfg on new connections to the store.
func (f *fixture) config(changes ...func(*store.Config)) recalc.Config {
	cfg := f.cfg
	if cfg.Store == nil {
		cfg.Store = f.s.Open(f.t, changes...)
	}
	if cfg.QueueStore == nil && f.s.Queue != f.s {
		cfg.QueueStore = f.s.Queue.Open(f.t, changes...)
	}
	return cfg
}

// idle returns a replica that enqueues and reads, and does not drain yet.
func (f *fixture) idle(changes ...func(*store.Config)) *replica {
	a, err := recalc.New(f.config(changes...), f.compute)
	require.NoError(f.t, err)
	return &replica{Typed: a, f: f}
}

func (f *fixture) start() *replica { return f.idle().run() }

func (r *replica) run() *replica {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(r.f.t, <-done)
	})
	r.f.t.Cleanup(r.stop)
	return r
}

// post changes ids and enqueues them.
func (r *replica) post(ids ...string) {
	r.f.t.Helper()
	r.f.change(ids...)
	_, err := r.Enqueue(r.f.ctx, ids...)
	require.NoError(r.f.t, err)
}

func (r *replica) status() status.Queue {
	r.f.t.Helper()
	q, err := r.Status(r.f.ctx)
	require.NoError(r.f.t, err)
	return q
}

func (r *replica) awaitStuck(cause status.Cause) {
	r.f.t.Helper()
	testenv.Await(r.f.t, "the cause "+string(cause), func() bool { return r.status().Stuck == cause })
}

func (r *replica) story(id string) status.Story {
	r.f.t.Helper()
	story, err := r.Inspect(r.f.ctx, id)
	require.NoError(r.f.t, err)
	return story
}

func (r *replica) awaitState(id string, state status.State) {
	r.f.t.Helper()
	testenv.Await(r.f.t, id+" to be "+string(state), func() bool { return r.story(id).State == state })
}
