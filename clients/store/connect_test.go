package store_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

// burst makes n confirmed calls, far enough apart that they take several connections.
func burst(t *testing.T, st *store.Store, n int) {
	var callers sync.WaitGroup
	for i, key := range testenv.IDs("k", n) {
		callers.Go(func() {
			time.Sleep(time.Duration(i) * time.Millisecond)
			assert.NoError(t, confirmedBump(t, st, key).Err())
		})
	}
	callers.Wait()
}

func TestConnectionsThatTheServerClosedWhileIdleFailNoCall(t *testing.T) {
	t.Parallel()
	for _, topology := range []testenv.Topology{testenv.Standalone, testenv.TLS} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s := testenv.Real(t, testenv.On(topology), testenv.Configured("timeout 1"))
			st := s.Open(t)
			burst(t, st, 20)
			testenv.Await(t, "the server to close them", func() bool { return s.Nodes()[0].Info("clients", "connected_clients") == "1" })

			burst(t, st, 20)
		})
	}
}

func TestAFarStoreServesItsFirstCalls(t *testing.T) {
	t.Parallel()
	// A first call takes five round trips or more, and has time for under three.
	const roundTrip = deadline * 2 / 5
	for _, topology := range []testenv.Topology{testenv.Standalone, testenv.TLS} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s, link := testenv.Real(t, testenv.On(topology)).Linked(t)
			link.Delay(roundTrip)
			st := s.Open(t, testenv.Timeout(deadline), func(cfg *store.Config) { cfg.URL += "/3" })
			burst(t, st, 5)
			require.NoError(t, st.Connect(t.Context()))

			link.Blackhole()
			start := time.Now()
			require.ErrorIs(t, bump(t, st, "k").Err(), store.ErrUnavailable)
			assert.Less(t, time.Since(start), deadline+overrun, "silence gets no more time than on a near store")

			awaitDown(t, st)
			link.Heal()
			link.Delay(roundTrip)
			awaitServing(t, st, "k")
		})
	}
}

func TestEachNodeIsCheckedAgainstItsOwnNameOrTheURLs(t *testing.T) {
	t.Parallel()
	for certifiedAs, accepted := range map[string]bool{"127.0.0.1": true, "localhost": true, "another.example": false} {
		t.Run(certifiedAs, func(t *testing.T) {
			t.Parallel()
			err := firstFault(t, testenv.SentinelOverTLS(t, certifiedAs))
			if accepted {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "check the host name")
			}
		})
	}
}

func TestAServerWithoutWaitNamesTheSettingAndItsCost(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Standalone), testenv.Configured(`rename-command WAIT ""`))
	testenv.Real(t, testenv.On(testenv.Standalone)).Nodes()[0].Follow(s.Nodes()[0])
	var log logs
	st := s.Open(t, log.attach)

	testenv.Await(t, "the replica to be waited for", func() bool { return confirmedBump(t, st, "k").Err() != nil })

	assert.ErrorIs(t, st.Refusal(), store.ErrDenied)
	assert.Regexp(t, "REPLICA_ACKS=0.*can lose accepted ids", log.String())
	assert.NotContains(t, log.String(), "sentinel")
	assert.NoError(t, confirmedBump(t, s.Open(t, func(cfg *store.Config) { cfg.ReplicaAcks = store.NoAcks }), "k").Err())
}

func TestConnectAsksForNoMoreGrantsThanTheUserNeeds(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Standalone), testenv.Restricted("k"))
	for _, c := range []struct{ rules, database, lacks string }{
		{"+get +mget", "", ""},
		{"+@read +@connection", "", ""},
		{testenv.SmallestACL, "", ""},
		{testenv.SmallestACL + " -eval", "", "+eval"},
		{testenv.SmallestACL + " -evalsha", "", "+evalsha"},
		{"+@all -@scripting", "", "+eval"},
		{"+get +mget", "/3", "+select"},
	} {
		setUser := []any{"ACL", "SETUSER", testenv.RestrictedUser, "-@all"}
		for rule := range strings.FieldsSeq(c.rules) {
			setUser = append(setUser, rule)
		}
		s.DoAll(setUser...)
		st := s.Open(t, func(cfg *store.Config) { cfg.URL += c.database })

		if err := st.Connect(t.Context()); c.lacks == "" {
			assert.NoError(t, err, c.rules)
			assert.NoError(t, st.Refusal(), c.rules)
		} else if assert.ErrorIs(t, err, store.ErrDenied, c.rules) {
			assert.ErrorContains(t, err, c.lacks)
		}
	}
	assert.Empty(t, s.Keys("*"))
}

func TestConnectWorksOnEveryTopology(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) { assert.NoError(t, s.Open(t).Connect(t.Context())) })
}

func TestAPolicyThatEvictsWorkIsReportedWhileItStands(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.ACL), testenv.Configured("maxmemory-policy allkeys-lfu"))
	var log logs
	st := s.Open(t, log.attach)
	for range 3 {
		require.Contains(t, st.EvictionWarning(t.Context()), "allkeys-lfu")
	}
	assert.Equal(t, 1, strings.Count(log.String(), "allkeys-lfu"))

	s.DoAll("CONFIG", "SET", "maxmemory-policy", "volatile-lru")

	testenv.Await(t, "the warning to end", func() bool { return st.EvictionWarning(t.Context()) == "" })
}

// It is not parallel, since the log is one for the process.
func TestTheDriversLogGoesToTheLoggerWithoutFloodingIt(t *testing.T) {
	store.RestoreDriverLog()
	defer logging.Disable()
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	s.Kill()
	var log logs
	awaitDown(t, s.Open(t, log.attach))

	assert.Equal(t, 1, strings.Count(log.String(), "failed to dial"), log.String())
}
