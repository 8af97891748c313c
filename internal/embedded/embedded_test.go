package embedded_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/recalc/recalc/internal/embedded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T) (*embedded.Server, *redis.Client) {
	s, err := embedded.Start()
	require.NoError(t, err)
	t.Cleanup(s.Close)
	opts, err := redis.ParseURL(s.URL())
	require.NoError(t, err)
	client := redis.NewClient(opts)
	t.Cleanup(func() { client.Close() })
	return s, client
}

func TestKeysExpireAsTimePasses(t *testing.T) {
	_, client := start(t)
	require.NoError(t, client.Set(t.Context(), "brief", 1, 100*time.Millisecond).Err())
	require.NoError(t, client.Set(t.Context(), "lasting", 1, time.Hour).Err())

	require.Eventually(t, func() bool {
		return errors.Is(client.Get(t.Context(), "brief").Err(), redis.Nil)
	}, 10*time.Second, 10*time.Millisecond)
	assert.InDelta(t, 3590, client.TTL(t.Context(), "lasting").Val().Seconds(), 10)
}

func TestLongPipelinesAreAnswered(t *testing.T) {
	_, client := start(t)
	pipe := client.Pipeline()
	for i := range 2000 {
		pipe.Set(t.Context(), strconv.Itoa(i), strings.Repeat("v", 100), 0)
	}
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 2000, client.DBSize(t.Context()).Val())
}

func TestEachStoreIsOnLoopbackWithItsOwnPassword(t *testing.T) {
	_, a := start(t)
	_, b := start(t)
	assert.True(t, strings.HasPrefix(a.Options().Addr, "127.0.0.1:"))
	assert.GreaterOrEqual(t, len(a.Options().Password), 26)
	assert.NotEqual(t, a.Options().Password, b.Options().Password)
}

func TestOtherProgramsGetNothingAndBreakNothing(t *testing.T) {
	_, client := start(t)
	require.NoError(t, client.Set(t.Context(), "k", "v", 0).Err())

	for name, sent := range map[string]string{
		"no login":       "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n",
		"wrong password": "*2\r\n$4\r\nAUTH\r\n$5\r\nwrong\r\n",
		"empty command":  "*0\r\n",
		"absurd length":  "*1\r\n$9000000000000000000\r\n",
		"HTTP":           "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("c", 2000) + "\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := net.Dial("tcp", client.Options().Addr)
			require.NoError(t, err)
			defer conn.Close()
			require.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
			_, err = io.WriteString(conn, sent)
			require.NoError(t, err)
			_ = conn.(*net.TCPConn).CloseWrite() // Fails if the store hung up first.

			reply, err := io.ReadAll(conn)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
			assert.Empty(t, reply)
			assert.Equal(t, "v", client.Get(t.Context(), "k").Val())
		})
	}
}

func TestCloseDropsEveryConnection(t *testing.T) {
	s, client := start(t)
	silent, err := net.Dial("tcp", client.Options().Addr)
	require.NoError(t, err)
	defer silent.Close()
	require.NoError(t, client.Ping(t.Context()).Err())

	s.Close()

	require.NoError(t, silent.SetDeadline(time.Now().Add(2*time.Second)))
	_, err = silent.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
