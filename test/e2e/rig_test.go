package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

// pace is the timing of a fleet, and the settings that give it.
type pace struct {
	window, maxStale, lockTTL time.Duration
	env                       []string
}

var (
	standard = pace{window: 5 * time.Second, maxStale: 10 * time.Second, lockTTL: 10 * time.Second}
	brisk    = pace{
		window: 200 * time.Millisecond, maxStale: 2 * time.Second, lockTTL: 2 * time.Second,
		env: []string{"BATCH_DELAY_SECONDS=0.2", "MAX_STALE_SECONDS=2", "LOCK_TTL_SECONDS=2", "SHUTDOWN_GRACE_SECONDS=1"},
	}
)

// deadline is the command deadline that a test needs so that a busy machine does
// not look like a silent store. Under -exact it is always the default.
func deadline(d time.Duration) string {
	if *exact {
		d = store.DefaultTimeout
	}
	return fmt.Sprintf("CACHE_COMMAND_TIMEOUT_MS=%d", d.Milliseconds())
}

// rig is a fleet on a store of its own, which it uses with the smallest ACL.
type rig struct {
	*testenv.Fleet
	pace
	t *testing.T
}

func newRig(t *testing.T, p pace, opts ...testenv.Option) *rig {
	t.Helper()
	return rigOn(t, p, newStore(t, opts...))
}

func newStore(t *testing.T, opts ...testenv.Option) *testenv.Server {
	t.Helper()
	return testenv.Real(t, append(opts, testenv.Restricted(testenv.KeyPrefix))...)
}

func rigOn(t *testing.T, p pace, s *testenv.Server) *rig {
	testenv.Binary(t) // No test's clock should count the build.
	env := append(slices.Clone(p.env), deadline(5*time.Second))
	return &rig{Fleet: testenv.NewFleet(t, s, env...), pace: p, t: t}
}

// redefine replaces the built-in aggregate with one that has a rate (0 for none)
// and a sweep.
func (r *rig) redefine(rate int, sweepSchedule string) {
	limit := ""
	if rate > 0 {
		limit = fmt.Sprintf("rate: %d/s", rate)
	}
	r.Define(fmt.Sprintf(`
service: products-sync-service
aggregates:
  categoryStats:
    source:
      url: ${PRODUCTS_SERVICE_URL}/v1/products?category={id}
      rows: /data
      %s
    fields:
      totalStock: {op: sum, of: /stock}
    sweep: {schedule: %q, url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
`, limit, sweepSchedule))
}

// stored returns the version that the store holds for id, or 0.
func (r *rig) stored(id string) int { return r.Stored(id)[0] }

// warm reads id until the store holds its value.
func (r *rig) warm(replica *testenv.Replica, id string) {
	r.t.Helper()
	testenv.Await(r.t, "a value for "+id, func() bool { return replica.Read(id).Status == http.StatusOK && r.stored(id) > 0 })
}

// life returns how long id's entry has left, which is negative if there is none.
func (r *rig) life(id string) time.Duration {
	r.t.Helper()
	left, err := r.Store.Client.PTTL(r.t.Context(), testenv.EntryKey(id)).Result()
	require.NoError(r.t, err)
	return left
}

// insist posts ids until all are accepted, as a caller does after a 503.
func (r *rig) insist(replica *testenv.Replica, ids ...string) time.Duration {
	r.t.Helper()
	start := time.Now()
	for batch := range slices.Chunk(ids, 100) {
		testenv.Await(r.t, "a 202 from "+replica.Name, func() bool { return replica.Enqueue(batch...).Status == http.StatusAccepted })
	}
	return time.Since(start)
}

// awaitCalls waits until the source has had n calls.
func (r *rig) awaitCalls(n int) {
	r.t.Helper()
	testenv.Await(r.t, fmt.Sprintf("%d calls to the source", n), func() bool { return len(r.Source.Calls()) >= n })
}

// awaitLog waits until one of replicas has logged text.
func (r *rig) awaitLog(text string, replicas ...*testenv.Replica) {
	r.t.Helper()
	testenv.Await(r.t, "a log line with "+text, func() bool {
		return slices.ContainsFunc(replicas, func(replica *testenv.Replica) bool { return strings.Contains(replica.Log(), text) })
	})
}

// awaitRest waits until the stores hold only values and the records that do not
// grow with the work.
func (r *rig) awaitRest() {
	r.t.Helper()
	var left []string
	defer func() {
		if len(left) > 0 {
			r.t.Logf("keys left: %q", left)
		}
	}()
	testenv.Await(r.t, "the bookkeeping to go", func() bool {
		left = slices.DeleteFunc(append(r.Store.Keys("*"), r.Store.Queue.Keys("*")...), func(key string) bool {
			return strings.HasPrefix(key, testenv.EntryKey("")) || testenv.Lasting(key)
		})
		return len(left) == 0
	})
}

// admin calls a route under the queue's, and returns the data of its reply.
func admin[T any](t *testing.T, replica *testenv.Replica, method, path string, body any) (data T) {
	t.Helper()
	reply := replica.Do(method, "/v1/queues/"+testenv.Aggregate+path, body)
	require.Contains(t, []int{http.StatusOK, http.StatusAccepted}, reply.Status, "%s %s: %s", method, path, reply)
	require.NoError(t, json.Unmarshal(reply.Data, &data))
	return data
}

// order posts an admin action that takes no body, such as pause.
func (r *rig) order(replica *testenv.Replica, action string) {
	r.t.Helper()
	admin[json.RawMessage](r.t, replica, http.MethodPost, "/"+action, nil)
}

// sent reports whether replica made call.
func sent(replica *testenv.Replica, call testenv.Call) bool {
	return strings.Contains(call.Agent, "("+replica.Name+")")
}

// requireRefused checks that reply is a 503 which tells its caller to try again.
func requireRefused[Code ~string](t *testing.T, reply testenv.Reply, code Code) {
	t.Helper()
	require.Equal(t, http.StatusServiceUnavailable, reply.Status, reply)
	require.Equal(t, string(code), reply.Code, reply)
	require.NotEmpty(t, reply.Header.Get("Retry-After"))
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
