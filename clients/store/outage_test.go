package store_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

const (
	// deadline is the command deadline in tests of outages.
	deadline = 500 * time.Millisecond
	// overrun allows for a busy machine, yet tells one deadline from two.
	overrun = 450 * time.Millisecond
)

// linked opens a connected store behind a link. The URL asks for retries and
// long timeouts, which must have no effect.
func linked(t *testing.T) (*testenv.Server, *testenv.Link, *store.Store) {
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	st := s.Open(t, testenv.Timeout(deadline), func(cfg *store.Config) { cfg.URL += "?max_retries=5&read_timeout=1m" })
	awaitServing(t, st, "warm")
	return s, link, st
}

func awaitDown(t *testing.T, st *store.Store) {
	t.Helper()
	testenv.Await(t, "the store to be marked down", func() bool { return bump(t, st, "strike").Err() != nil && st.Down() })
}

func TestNoCallerWaitsPastTheDeadline(t *testing.T) {
	t.Parallel()
	for _, topology := range []testenv.Topology{testenv.Standalone, testenv.TLS, testenv.Sentinel, testenv.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			s := testenv.Real(t, testenv.On(topology))
			connected, fresh := s.Open(t, testenv.Timeout(deadline)), s.Open(t, testenv.Timeout(deadline))
			awaitServing(t, connected, "k")
			s.Freeze()

			// Far more callers than connections, so most of them queue.
			var callers sync.WaitGroup
			for i, key := range testenv.IDs("k", 200) {
				callers.Go(func() {
					call := []*store.Store{connected, fresh}[i%2].Call(incr, []string{key})
					if i%4 < 2 {
						call.Confirmed()
					}
					start := time.Now()
					assert.ErrorIs(t, call.Run(t.Context()).Err(), store.ErrUnavailable)
					assert.Less(t, time.Since(start), deadline+overrun)
				})
			}
			callers.Wait()

			s.Thaw()
			awaitServing(t, connected, "k")
			awaitServing(t, fresh, "k")
		})
	}
}

func TestACommandWhoseReplyIsLostRunsOnce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testenv.Link, string) *testenv.Trap{
		"silence": (*testenv.Link).DropReply,
		"hang-up": (*testenv.Link).CutReply,
	} {
		t.Run(name, func(t *testing.T) {
			s, link, st := linked(t)

			lose(link, "alone")
			require.ErrorIs(t, bump(t, st, "alone").Err(), store.ErrUnavailable)
			lose(link, "piped")
			err := store.Run(t.Context(), st.Call(incr, []string{"piped"}), st.Command("incr", []string{"plain"}))
			require.ErrorIs(t, err, store.ErrUnavailable)

			awaitServing(t, st, "warm")
			for _, key := range []string{"alone", "piped", "plain"} {
				assert.Equal(t, 1, runs(t, s, key), key)
			}
		})
	}
}

func TestALateReplyReachesNoOtherCaller(t *testing.T) {
	t.Parallel()
	s, link, st := linked(t)
	require.NoError(t, s.Client.MSet(t.Context(), "late", "the late one", "next", "the next one").Err())
	held := link.Hold("late")
	_, err := st.Get(t.Context(), "late")
	require.ErrorIs(t, err, store.ErrUnavailable)
	held.Deliver()

	value, err := st.Get(t.Context(), "next")

	require.NoError(t, err)
	assert.Equal(t, "the next one", value)
}

func TestThreeSilencesInARowMarkItDownUntilAProbeSucceeds(t *testing.T) {
	t.Parallel()
	_, link, st := linked(t)
	silence := func() {
		link.DropReply("lost")
		require.Error(t, bump(t, st, "lost").Err())
	}
	silence()
	silence()
	require.NoError(t, bump(t, st, "k").Err())
	silence()
	silence()
	require.False(t, st.Down(), "a reply between silences starts the count again")

	link.Blackhole()
	require.Error(t, bump(t, st, "k").Err())
	require.True(t, st.Down())

	sent, start := link.Count("unsent"), time.Now()
	for range 100 {
		require.ErrorIs(t, bump(t, st, "unsent").Err(), store.ErrUnavailable)
	}
	assert.Less(t, time.Since(start), deadline, "calls fail at once while it is down")
	assert.Zero(t, sent())
	assert.NoError(t, st.Refusal(), "an outage is not a fault in the settings")

	link.Heal()
	testenv.Await(t, "a probe to succeed, with no call made", func() bool { return !st.Down() })
	assert.NoError(t, bump(t, st, "k").Err())
}

// After a network fault the pool is full of connections that look open and
// lead nowhere. Each would cost a caller its deadline.
func TestDeadConnectionsDoNotOutlastAnOutage(t *testing.T) {
	t.Parallel()
	_, link, st := linked(t)
	link.Delay(20 * time.Millisecond)
	var callers sync.WaitGroup
	for i, key := range testenv.IDs("k", 16) {
		callers.Go(func() {
			time.Sleep(time.Duration(i) * time.Millisecond) // Apart, so that each takes a connection.
			bump(t, st, key)
		})
	}
	callers.Wait()
	link.Blackhole()
	awaitDown(t, st)
	link.Heal()

	testenv.Await(t, "a probe to succeed", func() bool { return !st.Down() })

	for range 20 {
		require.NoError(t, bump(t, st, "k").Err())
	}
}

func TestItStartsWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	for _, topology := range []testenv.Topology{testenv.Standalone, testenv.Sentinel, testenv.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s := testenv.Real(t, testenv.On(topology))
			s.Kill()
			st := s.Open(t, testenv.Timeout(deadline))
			awaitDown(t, st)
			require.NoError(t, st.Refusal())

			s.Restart()

			awaitServing(t, st, "k")
			testenv.Await(t, "every mark to be lifted", func() bool { return !st.Down() })
		})
	}
}

func TestCloseReturnsDuringAnOutage(t *testing.T) {
	t.Parallel()
	_, link, st := linked(t)
	link.Blackhole()
	awaitDown(t, st)

	start := time.Now()
	require.NoError(t, st.Close())

	assert.Less(t, time.Since(start), deadline+overrun)
	assert.ErrorIs(t, bump(t, st, "k").Err(), store.ErrUnavailable)
}

// logs collects a Store's log.
type logs struct{ testenv.Buffer }

func (l *logs) attach(cfg *store.Config) { cfg.Logger = slog.New(slog.NewTextHandler(l, nil)) }

func TestAnOutageIsLoggedOnceAndWithoutThePassword(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	var log logs
	st := s.Open(t, log.attach)
	s.Kill()
	password := s.Nodes()[0].Client.Options().Password
	for range 50 {
		err := bump(t, st, "k").Err()
		require.ErrorContains(t, err, s.Nodes()[0].Addr)
		require.NotContains(t, err.Error(), password)
	}
	s.Restart()
	awaitServing(t, st, "k")

	assert.Equal(t, 1, strings.Count(log.String(), "the store is down"))
	assert.Equal(t, 1, strings.Count(log.String(), "the store is back"))
	assert.NotContains(t, log.String(), password)
}
