package store_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

func TestRetryRepeatsReadsAndNothingElse(t *testing.T) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	st := s.Open(t, func(cfg *store.Config) { cfg.Retry = store.Retry{Attempts: 2, Interval: time.Millisecond} })
	require.NoError(t, s.Client.Set(t.Context(), "counted", "1", 0).Err())

	link.CutReply("counted")
	value, err := st.Get(t.Context(), "counted")
	require.NoError(t, err)
	require.Equal(t, "1", value)

	link.CutReply("counted")
	require.ErrorIs(t, st.Command("incr", []string{"counted"}).Run(t.Context()).Err(), store.ErrUnavailable)
	require.Equal(t, "2", s.Client.Get(t.Context(), "counted").Val())
}

func TestRetryDoesNotWaitOnAServerThatIsMarkedDown(t *testing.T) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	st := s.Open(t, func(cfg *store.Config) { cfg.Retry = store.Retry{Attempts: 2, Interval: time.Hour} })
	link.Refuse()
	testenv.Await(t, "the server is marked down", func() bool {
		st.Command("incr", []string{"a"}).Run(t.Context())
		return st.Down()
	})
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	_, err := st.Get(ctx, "a")
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.NoError(t, ctx.Err())
}

func TestTheBreakerOpensOnAShareOfFailuresAndCloses(t *testing.T) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	st := s.Open(t, func(cfg *store.Config) {
		cfg.Breaker = store.Breaker{Percent: 25, Window: time.Hour, Reset: 2 * time.Second}
	})
	get := func() error {
		_, err := st.Get(t.Context(), "flaky")
		return err
	}
	for range 5 { // never three in a row
		require.False(t, st.Down())
		require.NoError(t, get())
		link.CutReply("flaky")
		require.Error(t, get())
	}
	sent := link.Count("flaky")
	require.ErrorContains(t, get(), "circuit breaker")
	require.True(t, st.Down())
	require.Zero(t, sent())

	testenv.Await(t, "the breaker closes", func() bool { return get() == nil })
	require.False(t, st.Down())
}

func TestConnectWaitsItsTurn(t *testing.T) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	probes := link.Count("evalsha")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.Error(t, s.Open(t, func(cfg *store.Config) { cfg.Stagger = 8000 * time.Hour }).Connect(ctx))
	require.Zero(t, probes())

	require.NoError(t, s.Open(t, func(cfg *store.Config) { cfg.Stagger = time.Millisecond }).Connect(t.Context()))
	require.Equal(t, 1, probes())
}

func TestBadPoliciesAreRefused(t *testing.T) {
	for want, cfg := range map[string]store.Config{
		"attempts": {Retry: store.Retry{Attempts: 11}},
		"breaker":  {Breaker: store.Breaker{Percent: 25}},
		"Stagger":  {Stagger: -1},
	} {
		cfg.URL = "redis://localhost"
		_, err := store.New(cfg)
		require.ErrorContains(t, err, want)
	}
}
