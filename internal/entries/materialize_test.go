package entries_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

type allListed struct{}

func (allListed) Listed(_ context.Context, ids []string, _ []bool) ([]bool, error) {
	return slices.Repeat([]bool{true}, len(ids)), nil
}

func materialized(t *testing.T, s *store.Store) *entries.Entries {
	e, err := entries.New(entries.Config{
		Store: s, Namespace: keys.Namespace{Service: "shop", Name: "stock"}, Roster: allListed{},
		TTL: func(context.Context) time.Duration { return time.Minute },
	})
	require.NoError(t, err)
	return e
}

func TestAMaterializedFillWaitsForTheStoresReplicas(t *testing.T) {
	t.Parallel()
	// The server has no replica, so none can confirm.
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	e := materialized(t, s.Open(t, testenv.Timeout(time.Second), func(c *store.Config) { c.ReplicaAcks = 1 }))
	lease := e.Begin(t.Context(), []string{"a"}, false)[0]
	require.NoError(t, lease.Err)
	filled := e.Fill(t.Context(), []entries.Fill{{Lease: lease, Value: []byte("1")}})[0]
	require.ErrorContains(t, filled.Err, "0 of 1 replicas")
}

func TestTendRenewsAValueThatCannotBeRecomputed(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		e, ctx := materialized(t, s.Open(t)), t.Context()
		s.Client.Set(ctx, "shop_stock_a", "1", 7*24*time.Hour+entries.TendEvery)
		require.NoError(t, e.Tend(ctx, []string{"a", "b"}))
		require.Greater(t, s.Client.PTTL(ctx, "shop_stock_a").Val(), 8*24*time.Hour)
		missing, err := e.Missing(ctx, []string{"a", "b"})
		require.NoError(t, err)
		require.Equal(t, []string{"b"}, missing)
	})
}
