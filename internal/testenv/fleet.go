package testenv

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/status"
)

// The names of the built-in aggregate.
const (
	Aggregate = "categoryStats"
	KeyPrefix = "products-sync-service_"
	QueueKey  = KeyPrefix + "queue"
)

// EntryKey is where the built-in aggregate keeps the value of id.
func EntryKey(id string) string { return KeyPrefix + Aggregate + "_" + id }

// IDs returns prefix-0 to prefix-(n-1).
func IDs(prefix string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = prefix + "-" + strconv.Itoa(i)
	}
	return ids
}

// Fleet starts replicas of the real binary that share a store and a source.
type Fleet struct {
	Store  *Server
	Source *Source
	// Program is what later replicas run; empty means [Binary].
	Program string

	t       testing.TB
	env     []string
	started atomic.Int32
}

// NewFleet prepares a fleet on s, with a new source. Its replicas have default
// settings but for env, given as NAME=value.
func NewFleet(t testing.TB, s *Server, env ...string) *Fleet {
	return &Fleet{Store: s, Source: NewSource(t), t: t, env: env}
}

// Define gives later replicas an aggregates file. In it, the source is
// ${PRODUCTS_SERVICE_URL}.
func (f *Fleet) Define(yaml string) {
	path := filepath.Join(f.t.TempDir(), "recalc.yaml")
	require.NoError(f.t, os.WriteFile(path, []byte(yaml), 0o600))
	f.env = append(slices.Clone(f.env), "RECALC_CONFIG="+path)
}

// Env is all the settings of a replica but its name and port. Nothing is
// inherited from the test's own environment.
func (f *Fleet) Env() []string {
	base := []string{"HOST=127.0.0.1", "JWT_SECRET=" + Secret, "PRODUCTS_SERVICE_URL=" + f.Source.URL, "LOGGER_FORMAT=json"}
	return slices.Concat(base, f.Store.Env(), f.env)
}

// Start starts a replica, with env over the fleet's settings, and waits until
// it is ready. It is killed when the test ends, and shows its log on failure.
func (f *Fleet) Start(env ...string) *Replica {
	f.t.Helper()
	return f.StartN(1, env...)[0]
}

// StartN starts n replicas, like [Fleet.Start].
func (f *Fleet) StartN(n int, env ...string) []*Replica {
	f.t.Helper()
	replicas := make([]*Replica, n)
	for i := range replicas {
		replicas[i] = f.Launch(env...)
	}
	for _, r := range replicas {
		r.AwaitReady()
	}
	return replicas
}

// Launch is [Fleet.Start] without the wait, for a replica that may never be ready.
func (f *Fleet) Launch(env ...string) *Replica {
	t := f.t
	t.Helper()
	port := reservePort(t)
	r := &Replica{
		Name:    fmt.Sprintf("replica-%d", f.started.Add(1)),
		URL:     "http://" + loopback(port.port),
		Token:   AdminToken(t),
		t:       t,
		program: f.Program,
		logPath: filepath.Join(scratchDir(t), "log"),
		http:    &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
	}
	r.env = slices.Concat(f.Env(), []string{"PORT=" + strconv.Itoa(port.port), "POD_NAME=" + r.Name}, env)
	r.start()
	t.Cleanup(func() {
		r.Kill()
		port.Close()
		if t.Failed() {
			t.Logf("log of %s:\n%s", r.Name, tail(r.logPath, 40))
		}
		os.Remove(r.logPath)
	})
	return r
}

// Replica is one `recalc serve` process. Its requests are safe for concurrent
// use, also with its faults; those are for one goroutine at a time.
type Replica struct {
	Name  string // its POD_NAME
	URL   string
	Token string // sent with every request; an admin's unless changed

	t       testing.TB
	program string
	env     []string
	logPath string
	http    *http.Client
	process *process
}

func (r *Replica) start() {
	cmd := exec.Command(cmp.Or(r.program, Binary(r.t)), "serve")
	cmd.Env = r.env
	r.process = spawn(r.t, cmd, r.logPath)
}

// AwaitReady waits until /ready answers 200.
func (r *Replica) AwaitReady() {
	r.t.Helper()
	Await(r.t, r.Name+" to be ready", func() bool {
		require.Falsef(r.t, r.process.ended(), "%s exited", r.Name)
		return r.Do(http.MethodGet, "/ready", nil).Status == http.StatusOK
	})
}

// PID is the id of the replica's current process.
func (r *Replica) PID() int { return r.process.pid }

// Kill ends the replica with SIGKILL.
func (r *Replica) Kill() {
	r.process.kill()
	r.http.CloseIdleConnections()
}

// Term sends SIGTERM and returns at once.
func (r *Replica) Term() { r.process.signal(syscall.SIGTERM) }

// Freeze stops the replica with SIGSTOP.
func (r *Replica) Freeze() { r.process.freeze() }

// Thaw lets a frozen replica go on.
func (r *Replica) Thaw() { r.process.thaw() }

// Restart kills the replica if it runs, and starts it again on the same port.
func (r *Replica) Restart() {
	r.t.Helper()
	r.Kill()
	r.start()
	r.AwaitReady()
}

// Exited reports whether the process has ended.
func (r *Replica) Exited() bool { return r.process.ended() }

// AwaitExit waits for the process to end, and returns its exit code, which is
// -1 if a signal ended it.
func (r *Replica) AwaitExit() int {
	r.t.Helper()
	Await(r.t, r.Name+" to exit", r.Exited)
	return r.process.status.ExitStatus()
}

// Log returns all that the replica has written, across restarts.
func (r *Replica) Log() string {
	data, err := os.ReadFile(r.logPath)
	require.NoError(r.t, err)
	return string(data)
}

// Reply is the outcome of one request.
type Reply struct {
	Status int   // 0 if none came
	Err    error // why none came
	Header http.Header
	Body   []byte
	Data   json.RawMessage // the envelope's data
	Code   string          // the envelope's error code
	Took   time.Duration
}

func (r Reply) String() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return fmt.Sprintf("%d %s", r.Status, bytes.TrimSpace(r.Body))
}

// Version is the [Source] version of the value in a reply, or 0 without one.
func (r Reply) Version() int { return VersionOf(r.Data) }

// VersionOf is the [Source] version of a stored value, or 0 if it is no value.
func VersionOf(value []byte) int {
	var stats struct {
		TotalStock int `json:"totalStock"`
	}
	if json.Unmarshal(value, &stats) != nil {
		return 0
	}
	return stats.TotalStock
}

// Do sends a request, with body as JSON unless it is nil. headers are names
// and values in turn. It never fails the test, so any goroutine may call it.
func (r *Replica) Do(method, path string, body any, headers ...string) Reply {
	start := time.Now()
	reply, err := r.do(method, path, body, headers)
	reply.Err, reply.Took = err, time.Since(start)
	return reply
}

func (r *Replica) do(method, path string, body any, headers []string) (Reply, error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return Reply{}, err
		}
	}
	req, err := http.NewRequest(method, r.URL+path, &payload)
	if err != nil {
		return Reply{}, err
	}
	req.Header.Set("Authorization", "Bearer "+r.Token)
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := r.http.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return Reply{}, err
	}
	var envelope struct {
		Data  json.RawMessage
		Error struct{ Code string }
	}
	_ = json.Unmarshal(data, &envelope) // Some routes, such as /metrics, have no envelope.
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: data, Data: envelope.Data, Code: envelope.Error.Code}, nil
}

// Enqueue posts up to 100 ids of the built-in aggregate.
func (r *Replica) Enqueue(ids ...string) Reply {
	return r.Do(http.MethodPost, "/v1/recalculations", map[string][]string{"categoryIds": ids})
}

// Accept posts any number of ids, and fails the test unless all get a 202.
func (r *Replica) Accept(ids ...string) {
	r.t.Helper()
	for batch := range slices.Chunk(ids, 100) {
		reply := r.Enqueue(batch...)
		require.Equal(r.t, http.StatusAccepted, reply.Status, reply)
	}
}

// Read gets the built-in aggregate's value for id.
func (r *Replica) Read(id string, headers ...string) Reply {
	return r.Do(http.MethodGet, "/v1/category-stats/"+url.PathEscape(id), nil, headers...)
}

// Queue returns the state of the built-in aggregate's queue, waiting out any
// failure to get it.
func (r *Replica) Queue() (q status.Queue) {
	r.t.Helper()
	Await(r.t, "the queue's state from "+r.Name, func() bool {
		reply := r.Do(http.MethodGet, "/v1/queues/"+Aggregate, nil)
		return reply.Status == http.StatusOK && json.Unmarshal(reply.Data, &q) == nil
	})
	return q
}

// AwaitIdle waits until no id of the built-in aggregate waits or runs.
func (r *Replica) AwaitIdle() time.Duration {
	r.t.Helper()
	return Await(r.t, "the queue to empty", func() bool {
		q := r.Queue()
		return q.Depth+q.Running+q.Retrying+q.Background == 0
	})
}

// Stored returns the version that the store holds for each id, or 0, as a
// consumer that reads the keys directly would find them. Nothing is loaded.
func (f *Fleet) Stored(ids ...string) []int {
	ctx, pipe := f.t.Context(), f.Store.Client.Pipeline()
	values := make([]func() string, len(ids))
	for i, id := range ids {
		values[i] = pipe.Get(ctx, EntryKey(id)).Val
	}
	_, _ = pipe.Exec(ctx) // An entry that cannot be read counts as missing.
	versions := make([]int, len(ids))
	for i, value := range values {
		versions[i] = VersionOf([]byte(value()))
	}
	return versions
}

// Stale returns the ids whose current version the store does not hold.
func (f *Fleet) Stale(ids ...string) (stale []string) {
	for i, version := range f.Stored(ids...) {
		if version != f.Source.Version(ids[i]) {
			stale = append(stale, ids[i])
		}
	}
	return stale
}

// AwaitFresh waits until the store has held the current version of every id,
// and returns how long that took. It fails once none has arrived for [Patience].
func (f *Fleet) AwaitFresh(ids ...string) time.Duration {
	f.t.Helper()
	start := time.Now()
	for len(ids) > 0 {
		before := len(ids)
		Await(f.t, fmt.Sprintf("%d values, such as that of %s", before, ids[0]), func() bool {
			time.Sleep(time.Duration(before) * 50 * time.Microsecond) // Looking must not starve the replicas.
			ids = f.Stale(ids...)
			return len(ids) < before
		})
	}
	return time.Since(start)
}
