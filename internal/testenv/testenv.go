// Package testenv starts what recalc's tests run against: stores in every
// supported topology, replicas of the real binary, a products source and a
// faulty network link.
//
// Everything listens on a free loopback port and is private to one test at a
// time. No process or file outlives the test binary, however that ends.
//
// These variables choose the real servers:
//
//	RECALC_TEST_SERVER    the program; by default redis-server or valkey-server on the PATH
//	RECALC_TEST_TOPOLOGY  one of [Topologies]; by default standalone
//	RECALC_TEST_POSTGRES  the directory of PostgreSQL's programs; by default that of initdb, or Debian's
//
// Without a server, tests that need one are skipped, or fail if CI is true.
package testenv

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
)

// go-redis would print every failed dial of every outage that a test stages.
func init() { logging.Disable() }

// Patience is how long a test waits for something that should happen soon. It
// allows for a busy machine, and costs nothing while tests pass.
const Patience = 30 * time.Second

// Topology is an arrangement of servers.
type Topology string

const (
	// Embedded is miniredis in the test's process. It has no nodes to break.
	Embedded Topology = "embedded"
	// Standalone is one server without persistence.
	Standalone Topology = "standalone"
	// TLS is one server with a private CA, which demands a client certificate.
	TLS Topology = "tls"
	// ACL is one server, used with only the commands of the smallest ACL.
	ACL Topology = "acl"
	// Sentinel is a primary and a replica, watched by three sentinels.
	Sentinel Topology = "sentinel"
	// Cluster is three shards, each with a replica.
	Cluster Topology = "cluster"
	// Proxy is one endpoint that enforces slot rules: a cluster of one node.
	Proxy Topology = "proxy"
	// DurableQueue is Standalone, and a second server with an append-only file
	// as [Server.Queue].
	DurableQueue Topology = "durable-queue"
)

// Topologies lists the arrangements of real servers.
var Topologies = []Topology{Standalone, TLS, ACL, Sentinel, Cluster, Proxy, DurableQueue}

// An Option changes what [Real] starts.
type Option func(*plan)

// plan says what to start.
type plan struct {
	topology Topology
	spares   int      // replicas of each primary beyond the first
	aclKeys  string   // the key pattern of the restricted user; empty for no such user
	config   []string // further lines of every data node's configuration
}

// On fixes the topology, whatever RECALC_TEST_TOPOLOGY says.
func On(topology Topology) Option { return func(p *plan) { p.topology = topology } }

// Restricted makes the code under test log in with the smallest ACL, limited
// to keys that start with prefix. It combines with every topology.
func Restricted(prefix string) Option { return func(p *plan) { p.aclKeys = prefix + "*" } }

// TwoReplicas gives each primary of [Sentinel] and [Cluster] a second replica.
func TwoReplicas() Option { return func(p *plan) { p.spares = 1 } }

// Configured adds lines, such as "appendonly yes", to each node's redis.conf.
func Configured(lines ...string) Option {
	return func(p *plan) { p.config = append(p.config, lines...) }
}

// Each runs f as a subtest on an empty embedded store, then on an empty real
// one. The subtest's name says which.
func Each(t *testing.T, f func(t *testing.T, s *Server)) {
	t.Helper()
	t.Run("miniredis", func(t *testing.T) { f(t, InMemory(t)) })
	name := "real"
	if p, err := findProgram(); err == nil {
		name = p.name
	}
	t.Run(name+"-"+string(Chosen()), func(t *testing.T) { f(t, Real(t)) })
}

// Chosen is the topology that [Real] starts unless told otherwise.
func Chosen() Topology {
	return cmp.Or(Topology(os.Getenv("RECALC_TEST_TOPOLOGY")), Standalone)
}

// Real starts an empty real store for the length of the test.
func Real(t testing.TB, opts ...Option) *Server {
	t.Helper()
	prog, err := findProgram()
	if err != nil {
		if os.Getenv("CI") == "true" || os.Getenv("RECALC_TEST_SERVER") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	p := plan{topology: Chosen()}
	for _, opt := range opts {
		opt(&p)
	}
	require.Truef(t, slices.Contains(Topologies, p.topology), "no topology %q; use one of %v", p.topology, Topologies)
	t.Logf("store: %s, %s", prog.name, p.topology)

	s := attach(t, lease(t, prog, p))
	if p.topology == DurableQueue {
		p.config = append(slices.Clone(p.config), "appendonly yes", "appendfsync always")
		s.Queue = attach(t, lease(t, prog, p))
	}
	return s
}

// program is the server binary under test.
type program struct {
	path  string
	name  string // such as redis-7.0.15
	major int
}

var findProgram = sync.OnceValues(func() (program, error) {
	candidates := []string{"redis-server", "valkey-server"}
	if chosen := os.Getenv("RECALC_TEST_SERVER"); chosen != "" {
		candidates = []string{chosen}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return identify(path)
		}
	}
	return program{}, fmt.Errorf("no real server: found none of %q; install one, or name it in RECALC_TEST_SERVER", candidates)
})

func identify(path string) (program, error) {
	out, err := exec.Command(path, "--version").Output()
	if err != nil {
		return program{}, fmt.Errorf("%s --version: %w", path, err)
	}
	m := regexp.MustCompile(`(Valkey)?[^=]*v=((\d+)[.\d]+)`).FindStringSubmatch(string(out))
	if m == nil {
		return program{}, fmt.Errorf("%s --version printed no version: %q", path, out)
	}
	p := program{path: path, name: "redis-" + m[2]}
	if m[1] != "" {
		p.name = "valkey-" + m[2]
	}
	p.major, err = strconv.Atoi(m[3])
	return p, err
}

// Await polls until done reports true, and returns how long that took. It
// fails the test after [Patience]. Unlike require.Eventually it polls on the
// caller's goroutine, so done may fail the test too.
func Await(t testing.TB, what string, done func() bool) time.Duration {
	t.Helper()
	return AwaitWithin(t, Patience, what, done)
}

// AwaitWithin is [Await] with a limit of the caller's choosing.
func AwaitWithin(t testing.TB, limit time.Duration, what string, done func() bool) time.Duration {
	t.Helper()
	start := time.Now()
	for !done() {
		waited := time.Since(start)
		if waited > limit {
			t.Fatalf("waited %s for %s", limit, what)
		}
		time.Sleep(min(2*time.Millisecond+waited/10, 50*time.Millisecond))
	}
	return time.Since(start)
}

// Need returns the path of a program. Without it the test is skipped, or fails if CI is true.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// Overlap lets n parallel tests run at once, rather than one for each core. It
// is for the TestMain of a package whose tests mostly wait. -parallel overrides it.
func Overlap(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(n)); err != nil {
		panic(err)
	}
}

// Variables joins lists of NAME=value. The last value of a name wins.
func Variables(lists ...[]string) map[string]string {
	variables := map[string]string{}
	for _, setting := range slices.Concat(lists...) {
		name, value, _ := strings.Cut(setting, "=")
		variables[name] = value
	}
	return variables
}

// Buffer collects output, and can be read while it is written to.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
