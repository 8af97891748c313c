package lock_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/lock"
)

const key = testenv.KeyPrefix + "batch-lock"

func TestOnlyTheOwnerRenewsOrReleases(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		ctx, st := t.Context(), s.Open(t)
		a, b := lock.New(st, key, time.Minute), lock.New(st, key, time.Minute)

		require.NoError(t, a.Acquire(ctx))
		require.Positive(t, s.Client.TTL(ctx, key).Val(), "the lock frees itself")
		require.NoError(t, a.Acquire(ctx), "a lost reply can be made good")
		require.ErrorIs(t, b.Acquire(ctx), lock.ErrBusy)
		require.ErrorIs(t, b.Renew(ctx), lock.ErrLost)
		require.ErrorIs(t, b.Release(ctx), lock.ErrLost)

		s.Client.Expire(ctx, key, 20*time.Second)
		require.NoError(t, a.Renew(ctx))
		require.Greater(t, s.Client.TTL(ctx, key).Val(), 30*time.Second)

		s.Client.Del(ctx, key) // as when it expires
		require.NoError(t, b.Acquire(ctx))
		require.ErrorIs(t, a.Release(ctx), lock.ErrLost)
		require.NoError(t, b.Release(ctx))
		require.NoError(t, a.Acquire(ctx))
	})
}

func TestAKeyThatWouldNeverExpireIsNoLock(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		s.Client.SAdd(t.Context(), key, "left by hand")
		require.NoError(t, lock.New(s.Open(t), key, time.Minute).Acquire(t.Context()))
	})
}
