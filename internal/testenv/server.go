package testenv

import (
	"context"
	"log/slog"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/embedded"
)

// Server is one store, whatever its topology.
type Server struct {
	Topology Topology
	// Client reaches every key with every right, for a test's own looks and changes.
	Client redis.UniversalClient
	// Queue is the store that holds the queue: this one, except in [DurableQueue].
	Queue *Server

	t    testing.TB
	d    *deployment // nil if Embedded
	url  url.URL
	mode store.Mode
}

// InMemory starts an empty embedded store for the length of the test.
func InMemory(t testing.TB) *Server {
	t.Helper()
	e, err := embedded.Start()
	require.NoError(t, err)
	t.Cleanup(e.Close)
	u, err := url.Parse(e.URL())
	require.NoError(t, err)

	s := &Server{Topology: Embedded, t: t, url: *u, mode: store.Standalone}
	opts := adminOptions(u.Host)
	opts.Password, _ = u.User.Password()
	s.connect(opts)
	return s
}

// attach returns the Server through which t uses d.
func attach(t testing.TB, d *deployment) *Server {
	s := &Server{Topology: d.topology, t: t, d: d, mode: store.Standalone}
	user, password := "", adminPassword
	if d.aclKeys != "" {
		user, password = RestrictedUser, restrictedPassword
	}
	s.url = url.URL{Scheme: "redis", User: url.UserPassword(user, password), Host: d.nodes[0].Addr}
	opts := adminOptions(s.url.Host)
	switch d.topology {
	case TLS:
		s.url.Scheme, opts.TLSConfig = "rediss", d.clientTLS()
	case Proxy:
		s.mode = store.Proxy
	case Cluster:
		s.mode, opts.Addrs = store.Cluster, addrs(d.nodes)
		s.url.RawQuery = url.Values{"addr": opts.Addrs[1:]}.Encode()
	case Sentinel:
		s.mode, opts.Addrs, opts.MasterName = store.Sentinel, addrs(d.sentinels), masterName
		query := url.Values{"master_name": {masterName}, "password": {password}, "addr": opts.Addrs[1:]}
		if user != "" {
			query.Set("username", user)
		}
		s.url = url.URL{Scheme: "redis", Host: opts.Addrs[0], RawQuery: query.Encode()}
	}
	s.connect(opts)
	return s
}

func addrs(nodes []*Node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.Addr)
	}
	return all
}

func (s *Server) connect(opts *redis.UniversalOptions) {
	if s.Topology == Cluster {
		// Left alone, the client would try a dead primary for a minute.
		cluster := opts.Cluster()
		cluster.ClusterStateReloadInterval = 200 * time.Millisecond
		s.Client = redis.NewClusterClient(cluster)
	} else {
		s.Client = redis.NewUniversalClient(opts)
	}
	s.Queue = s
	s.t.Cleanup(func() { s.Client.Close() })
}

// IsReal reports whether the store is real servers rather than miniredis.
func (s *Server) IsReal() bool { return s.d != nil }

// URL is the store's address, with the login of the code under test.
func (s *Server) URL() string { return s.url.String() }

// Config is what the code under test connects with. Its command deadline is
// long, so that a busy machine does not look like an outage; tests of outages
// set a short one.
func (s *Server) Config() store.Config {
	cfg := store.Config{URL: s.URL(), Mode: s.mode, Timeout: 5 * time.Second, Logger: slog.New(slog.DiscardHandler)}
	if s.IsReal() {
		cfg.TLS = s.d.clientTLS()
	}
	return cfg
}

// Open connects with [Server.Config], after any changes, until the test ends.
func (s *Server) Open(t testing.TB, changes ...func(*store.Config)) *store.Store {
	t.Helper()
	cfg := s.Config()
	for _, change := range changes {
		change(&cfg)
	}
	st, err := store.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { st.Close() })
	return st
}

// Timeout is a change for [Server.Open] that sets the command deadline.
func Timeout(d time.Duration) func(*store.Config) {
	return func(cfg *store.Config) { cfg.Timeout = d }
}

// Env is the settings that point the recalc binary at the store.
func (s *Server) Env() []string {
	env := []string{"CACHE_URL=" + s.URL(), "CACHE_MODE=" + string(s.mode)}
	if s.Queue != s {
		env = append(env, "QUEUE_URL="+s.Queue.URL(), "QUEUE_MODE="+string(s.Queue.mode))
	}
	if s.Topology == TLS {
		c := s.d.certs
		env = append(env, "CACHE_TLS_CA_FILE="+c.caFile, "CACHE_TLS_CERT_FILE="+c.client.certFile, "CACHE_TLS_KEY_FILE="+c.client.keyFile)
	}
	return env
}

// Keys returns, in order, the keys on every shard that match a glob pattern.
func (s *Server) Keys(pattern string) []string {
	s.t.Helper()
	clients := []redis.Cmdable{s.Client}
	if s.Topology == Cluster {
		clients = nil
		for _, n := range s.Primaries() {
			clients = append(clients, n.Client)
		}
	}
	var all []string
	for _, client := range clients {
		keys, err := client.Keys(context.Background(), pattern).Result()
		require.NoError(s.t, err)
		all = append(all, keys...)
	}
	slices.Sort(all)
	return all
}

// Linked returns a view of the store whose URL, Config, Open and Env lead
// through a new [Link]. Its Client still goes straight to the store. Sentinel
// and Cluster tell clients where to connect, so there the test is skipped.
func (s *Server) Linked(t testing.TB) (*Server, *Link) {
	t.Helper()
	if s.Topology == Sentinel || s.Topology == Cluster {
		t.Skipf("a link cannot stand in front of a %s", s.Topology)
	}
	link := NewLink(t, s.url.Host)
	link.opaque = s.Topology == TLS
	view := *s
	view.url.Host = link.Addr
	if s.Queue == s {
		view.Queue = &view
	}
	return &view, link
}
