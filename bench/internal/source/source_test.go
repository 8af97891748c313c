package source

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/bench/internal/job"
)

func start(t *testing.T, cfg Config) (*Source, *job.Products) {
	s, err := Start(cfg)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	t.Setenv("PRODUCTS_SERVICE_URL", s.URL)
	t.Setenv("JOB", string(cfg.Kind))
	products, err := job.NewProducts()
	require.NoError(t, err)
	return s, products
}

func TestCheckPassesOnlyTheCurrentValueOfThatID(t *testing.T) {
	for name, cfg := range map[string]Config{
		"stats": {Rows: 20}, "pages": {Rows: 60, Pages: 3}, "groups": {Rows: 20, Kind: job.Groups}, "raw": {Rows: 2, Kind: job.Raw},
	} {
		t.Run(name, func(t *testing.T) {
			s, products := start(t, cfg)
			value, err := products.Compute(t.Context(), ID(7))
			require.NoError(t, err)
			require.NoError(t, s.Check(7, value))
			require.Equal(t, max(cfg.Pages, 1), s.Totals().Calls)

			require.Error(t, s.Check(7, nil), "a missing value")
			require.Error(t, s.Check(8, value), "another id's value")
			s.Change(7)
			require.Error(t, s.Check(7, value), "a stale value")
		})
	}
}

func TestBulkReplyNamesEachRowsID(t *testing.T) {
	s, products := start(t, Config{Rows: 3})
	var reply strings.Builder
	require.NoError(t, products.Get(t.Context(), "/v1/products?categories="+ID(4)+","+ID(2), &reply))
	require.Equal(t, 3, strings.Count(reply.String(), ID(4)))
	require.Equal(t, 3, strings.Count(reply.String(), ID(2)))
	served, err := s.AwaitServed(t.Context(), 2)
	require.NoError(t, err)
	require.Equal(t, []int{4, 2}, served)

	require.Error(t, products.Get(t.Context(), "/v1/products?category=unknown", io.Discard))
}
