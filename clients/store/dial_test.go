package store

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAServerThatIgnoresTheHandshakeMayLackTLS(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	s, err := New(Config{URL: "rediss://" + silent.Addr().String()})
	require.NoError(t, err)
	defer s.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()

	_, err = s.dial(ctx, "tcp", silent.Addr().String())

	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "use redis://")
}
