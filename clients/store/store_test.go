package store_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
	"github.com/recalc/recalc/internal/testenv"
)

func TestMain(m *testing.M) {
	// Some of go-redis's goroutines notice Close only after a sleep of a second,
	// which is longer than goleak waits by itself.
	goleak.VerifyTestMain(settling{m})
}

type settling struct{ *testing.M }

func (m settling) Run() int {
	code := m.M.Run()
	for start := time.Now(); goleak.Find() != nil && time.Since(start) < 5*time.Second; {
	}
	return code
}

// incr counts its runs, so a call that ran twice shows.
var incr = lua.New("return redis.call('incr', KEYS[1])")

func bump(t *testing.T, st *store.Store, key string) *store.Call {
	return st.Call(incr, []string{key}).Run(t.Context())
}

func confirmedBump(t *testing.T, st *store.Store, key string) *store.Call {
	return st.Call(incr, []string{key}).Confirmed().Run(t.Context())
}

// runs is how often incr has run on key, as the server has it.
func runs(t *testing.T, s *testenv.Server, key string) int {
	n, _ := s.Client.Get(t.Context(), key).Int()
	return n
}

// awaitServing waits until a call on key succeeds.
func awaitServing(t *testing.T, st *store.Store, key string) time.Duration {
	t.Helper()
	return testenv.Await(t, "the store to serve "+key, func() bool { return bump(t, st, key).Err() == nil })
}

func TestRepliesAreReadByType(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		run := func(body string) *store.Call {
			return st.Call(lua.New(body), []string{"k"}, "a").Run(t.Context())
		}
		texts, err := run("return {KEYS[1], false, ARGV[1]}").Strings()
		require.NoError(t, err)
		assert.Equal(t, []string{"k", "", "a"}, texts)

		numbers, err := run("return {1, -2}").Ints()
		require.NoError(t, err)
		assert.Equal(t, []int64{1, -2}, numbers)

		_, err = run("return 'text'").Ints()
		assert.ErrorIs(t, err, store.ErrUnavailable)
	})
}

func TestConcurrentCallersGetTheirOwnReplies(t *testing.T) {
	echo := lua.New("return {ARGV[1]}")
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		var callers sync.WaitGroup
		for caller := range 50 {
			callers.Go(func() {
				for i := range 20 {
					sent := fmt.Sprint(caller, "/", i)
					got, err := st.Call(echo, []string{sent}, sent).Run(t.Context()).Strings()
					assert.NoError(t, err)
					assert.Equal(t, []string{sent}, got)
				}
			})
		}
		callers.Wait()
	})
}

func TestFlushedScriptsGoUnnoticedInPipelines(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		for round := 1; round <= 3; round++ {
			s.FlushScripts()
			var calls []*store.Call
			for i := range 10 {
				calls = append(calls, st.Call(incr, []string{strconv.Itoa(i)}), st.Command("incr", []string{"plain" + strconv.Itoa(i)}))
			}
			require.NoError(t, store.Run(t.Context(), calls...))
			for _, call := range calls {
				n, err := call.Int()
				require.NoError(t, err)
				assert.Equal(t, round, n, "a call ran twice, or not at all")
			}
		}
	})
}

func TestChainKeepsItsOrderWhenOnlyTheLastScriptIsKnown(t *testing.T) {
	first := lua.New("return redis.call('append', KEYS[1], 'first,')")
	last := lua.New("return redis.call('append', KEYS[1], 'last')")
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		require.NoError(t, st.Call(last, []string{"{k}warm"}).Run(t.Context()).Err())

		key := []string{"k"}
		require.NoError(t, store.Chain(t.Context(), []*store.Call{st.Call(first, key)}, st.Call(last, key)))

		assert.Equal(t, "first,last", s.Client.Get(t.Context(), "k").Val())
	})
}

func TestOneFailedCallSparesItsPipeline(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		require.NoError(t, s.Client.SAdd(t.Context(), "set", "member").Err())
		for range 5 {
			before, bad, after := st.Call(incr, []string{"a"}), st.Call(incr, []string{"set"}), st.Call(incr, []string{"b"})

			require.ErrorIs(t, store.Run(t.Context(), before, bad, after), store.ErrWrongType)

			assert.NoError(t, errors.Join(before.Err(), after.Err()))
		}
		assert.False(t, st.Down(), "a server that answers is not down")
		assert.NoError(t, st.Refusal())
	})
}

func TestACancelledCallIsNotSent(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for range 5 {
			require.ErrorIs(t, st.Call(incr, []string{"k"}).Run(ctx).Err(), context.Canceled)
		}
		assert.Zero(t, runs(t, s, "k"))
		assert.False(t, st.Down())
	})
}

func TestAFullServerRefusesWritesAndServesReads(t *testing.T) {
	s := testenv.Real(t)
	st := s.Open(t)
	require.NoError(t, bump(t, st, "k").Err())

	makeRoom := s.Fill()

	assert.ErrorIs(t, bump(t, st, "k").Err(), store.ErrFull)
	assert.ErrorIs(t, st.Command("set", []string{"k"}, "v").Run(t.Context()).Err(), store.ErrFull)
	value, err := st.Get(t.Context(), "k")
	require.NoError(t, err)
	assert.Equal(t, "1", value)
	assert.NoError(t, st.Refusal(), "a full server is not a fault in the settings")
	makeRoom()
	assert.NoError(t, bump(t, st, "k").Err())
}
