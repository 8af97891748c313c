package e2e

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestAWrongModeNamesTheRightOneAndStopsTheRollout(t *testing.T) {
	t.Parallel()
	firstNode := func(s *testenv.Server) string {
		u, _ := url.Parse(s.URL()) // The harness made it.
		u.RawQuery = ""
		return u.String()
	}
	whole := (*testenv.Server).URL
	for _, tc := range []struct {
		name        string
		topology    testenv.Topology
		url         func(*testenv.Server) string
		mode, right string
	}{
		{"one server as a cluster", testenv.Standalone, whole, "cluster", "to standalone"},
		{"one server as sentinels", testenv.Standalone, whole, "sentinel", "to standalone"},
		{"sentinels as one server", testenv.Sentinel, whole, "standalone", "to sentinel"},
		{"a sentinel's address as one server", testenv.Sentinel, func(s *testenv.Server) string { return "redis://" + s.Sentinels()[0].Addr }, "standalone", "to sentinel"},
		{"a cluster as one server", testenv.Cluster, whole, "standalone", "to cluster"},
		{"a cluster's node as one server", testenv.Cluster, firstNode, "standalone", "to cluster"},
		{"a cluster's node as a proxy", testenv.Cluster, firstNode, "proxy", "to cluster"},
		{"a proxy as one server", testenv.Proxy, whole, "standalone", "or proxy"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			// A restricted user would first be told of a missing grant.
			r := rigOn(t, standard, testenv.Real(t, testenv.On(tc.topology)))

			replica := r.Launch("CACHE_URL="+tc.url(r.Store), "CACHE_MODE="+tc.mode)

			r.awaitLog(tc.right, replica)
			assert.Contains(t, replica.Log(), "CACHE_MODE")
			testenv.Await(t, "the replica to exit or fail /ready", func() bool {
				return replica.Exited() && replica.AwaitExit() != 0 || readiness(replica) == http.StatusServiceUnavailable
			})
		})
	}
}

func TestADeniedEvalNamesTheGrantToAdd(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk, testenv.On(testenv.ACL))
	r.Store.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "-eval", "-evalsha")

	replica := r.Launch()

	r.awaitLog("add +eval +evalsha", replica)
	testenv.Await(t, "/ready to fail", func() bool { return readiness(replica) == http.StatusServiceUnavailable })
	requireRefused(t, replica.Enqueue("c"), status.CacheUnavailable)
	assert.Equal(t, 1, replica.Read("c").Version())
	doctor := exec.Command(testenv.Binary(t), "doctor")
	doctor.Env = r.Env()
	findings, err := doctor.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(findings), "+eval")

	r.Store.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "+eval", "+evalsha")
	replica.AwaitReady()
	replica.Accept("c")
	r.AwaitFresh("c")
}

func TestARotatedPasswordNeedsNoRestart(t *testing.T) {
	t.Parallel()
	onEach(t, []testenv.Topology{testenv.ACL, testenv.Sentinel, testenv.Cluster}, func(t *testing.T, on testenv.Option) {
		r := newRig(t, brisk, on)
		file := filepath.Join(t.TempDir(), "cache-url")
		require.NoError(t, os.WriteFile(file, []byte(r.Store.URL()+"\n"), 0o600))
		replicas := r.StartN(2, "CACHE_URL=", "CACHE_URL_FILE="+file)
		traffic := r.startTraffic(replicas...)

		r.Store.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "resetpass", ">rotated")
		r.Store.DoAll("CLIENT", "KILL", "USER", testenv.RestrictedUser)
		r.awaitLog("check the user and password", replicas...)
		require.NoError(t, os.WriteFile(file, []byte(withPassword(t, r.Store.URL(), "rotated")+"\n"), 0o600))

		within(t, time.Second, traffic.awaitAccepted(time.Now(), replicas...), "202s resumed after the file changed")
		traffic.finish()
		replicas[0].AwaitReady()
		assert.NotContains(t, replicas[0].Log(), "rotated")
	})
}

func withPassword(t *testing.T, raw, password string) string {
	u, err := url.Parse(raw)
	require.NoError(t, err)
	if query := u.Query(); query.Has("password") {
		query.Set("password", password)
		u.RawQuery = query.Encode()
	} else {
		u.User = url.UserPassword(u.User.Username(), password)
	}
	return u.String()
}
