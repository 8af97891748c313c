package store_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

// atOnce calls f many times from each of 32 goroutines, so that their calls share round trips.
func atOnce(f func(caller int)) {
	var wg sync.WaitGroup
	for caller := range 32 {
		wg.Go(func() {
			for range 20 {
				f(caller)
			}
		})
	}
	wg.Wait()
}

func TestGetsThatShareARoundTripEachHaveTheirOwnValue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		st := s.Open(t)
		values := map[int]string{} // every third key has none
		for n := range 32 {
			if n%3 != 0 {
				values[n] = "\x00\xff\r\n" + strconv.Itoa(n)
				require.NoError(t, s.Client.Set(t.Context(), strconv.Itoa(n), values[n], 0).Err())
			}
		}
		atOnce(func(n int) {
			got, err := st.Get(t.Context(), strconv.Itoa(n))
			assert.NoError(t, err)
			assert.Equal(t, values[n], got)
			assert.NoError(t, bump(t, st, "count").Err())
		})
		assert.Equal(t, 32*20, runs(t, s, "count"))
	})
}

func TestAGetOfAForbiddenKeyFailsNoOther(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.ACL))
	require.NoError(t, s.Client.Set(t.Context(), "allowed", "yes", 0).Err())
	s.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "resetkeys", "~allowed")
	st := s.Open(t)
	atOnce(func(n int) {
		if n == 0 {
			_, err := st.Get(t.Context(), "forbidden")
			assert.ErrorIs(t, err, store.ErrDenied)
			return
		}
		got, err := st.Get(t.Context(), "allowed")
		assert.NoError(t, err)
		assert.Equal(t, "yes", got)
	})
}
