package testenv_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

func TestEveryTopologyStartsEmptyAndServes(t *testing.T) {
	for _, topology := range testenv.Topologies {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			for _, use := range []string{"first", "again"} {
				t.Run(use, func(t *testing.T) {
					s := testenv.Real(t, testenv.On(topology), testenv.Restricted("app_"))
					require.Empty(t, s.Keys("*"))
					keys := []string{"app_a", "app_b", "app_c", "app_d"}
					for _, key := range keys {
						require.NoError(t, s.Client.Set(t.Context(), key, key, 0).Err())
						value, err := s.Open(t).Get(t.Context(), key)
						require.NoError(t, err)
						assert.Equal(t, key, value)
					}
					assert.Equal(t, keys, s.Keys("*"))
					_, err := s.Open(t).Get(t.Context(), "another_a")
					assert.Error(t, err, "the restricted user read a key outside its prefix")
				})
			}
		})
	}
}

// Tests of failover prove nothing unless the harness can really lose a write.
func TestALaggingReplicaIsPromotedWithoutLaterWrites(t *testing.T) {
	for _, topology := range []testenv.Topology{testenv.Sentinel, testenv.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s := testenv.Real(t, testenv.On(topology))
			s.Primary("k").Do("SET", "k", "early")
			replica := s.Lag("k")
			s.Primary("k").Do("SET", "k", "late")

			s.Failover("k")

			require.Same(t, replica, s.Primary("k"))
			assert.Equal(t, "early", replica.Do("GET", "k").Val())
		})
	}
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	const child = "RECALC_TEST_CHILD"
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	if os.Getenv(child) != "" {
		fmt.Println(s.Nodes()[0].Addr, s.Client.ConfigGet(t.Context(), "dir").Val()["dir"])
		sleep.For(t.Context(), testenv.Patience)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	require.DirExists(t, dir)

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())

	testenv.Await(t, "the server's files to go", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
	testenv.Await(t, "the server's port to be free", func() bool {
		listener, err := net.Listen("tcp", addr)
		return err == nil && listener.Close() == nil
	})
}
