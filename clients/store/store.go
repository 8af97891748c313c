// Package store is recalc's connection to Redis or Valkey: standalone, behind
// Sentinel, clustered, or behind a proxy.
//
// It guarantees that:
//
//   - no call waits longer than Config.Timeout for a server that is silent;
//   - a command that may have run is never sent again, unless it is a read and
//     Config.Retry asks;
//   - after three failures in a row a server is marked down, and commands fail
//     at once until a probe succeeds;
//   - a confirmed call returns only when the server's replicas have it.
//
// Concurrent callers share pipelines. A context is checked before its command
// is sent, but does not interrupt the wait for the reply.
//
// A program needs [Config], [New], [Store.Connect], [Store.Close] and the errors.
// Names that are marked unstable, and their methods, may change in any release.
package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/auth"

	"github.com/recalc/recalc/internal/limits"
)

// Mode is the kind of deployment behind a URL.
type Mode string

// The modes. Proxy is one endpoint on which the cluster's slot rules apply.
const (
	Standalone Mode = "standalone"
	Sentinel   Mode = "sentinel"
	Cluster    Mode = "cluster"
	Proxy      Mode = "proxy"
)

// NoAcks, as Config.ReplicaAcks, confirms writes without waiting for a replica.
const NoAcks = -1

// DefaultTimeout is the deadline of a command unless Config says otherwise.
const DefaultTimeout = 250 * time.Millisecond

// Config describes a connection.
type Config struct {
	// URL is redis:// or rediss://. For Sentinel it names a sentinel, with
	// ?master_name=; more sentinels or cluster nodes follow as &addr=.
	URL string
	// Mode defaults to Standalone.
	Mode Mode
	// Timeout is how long a command waits for its reply; 0 means DefaultTimeout.
	// On a far server each step of opening a connection gets as long again.
	Timeout time.Duration
	// ReplicaAcks is how many replicas must have a confirmed write. 0 means
	// all that the server has, or had until a few seconds ago.
	ReplicaAcks int
	// TLS replaces the defaults of a rediss:// URL, for a private CA or a
	// client certificate. Without a ServerName, a node's certificate must be for
	// its own name or for the URL's host.
	TLS *tls.Config
	// Credentials replaces the URL's user and password with rotating ones.
	Credentials auth.StreamingCredentialsProvider
	// LatestURL, if set, is asked for each new connection, which logs in with
	// the user and password of its answer. The rest of that URL is ignored.
	LatestURL func() (string, error)
	// Retry and Breaker are off unless set.
	Retry   Retry
	Breaker Breaker
	// Stagger is the longest that Connect waits before it connects.
	Stagger time.Duration
	// Logger hears when a server goes down or comes back; nil means slog.Default().
	// The newest Store's also gets go-redis's own log, which is one for the
	// process, unless the program calls redis.SetLogger.
	Logger *slog.Logger
}

// Store is a connection, safe for concurrent use.
type Store struct {
	cfg  Config
	opts *redis.UniversalOptions

	// only is the one server of every mode but Cluster.
	only *shard

	cluster *redis.ClusterClient
	// slots is the health of the cluster's slot table, without which no node can be chosen.
	slots  *health
	shards sync.Map // address -> *shard

	connections atomic.Uint64
	refusal     atomic.Pointer[refusal]
	// lastContext is the context that until made last.
	lastContext atomic.Pointer[callContext]
	// slowReplyAt is when a server last answered slowly; see deadline.go.
	slowReplyAt atomic.Pointer[time.Time]
	// certifiedAs has, by address, the name on a certificate that was not the one expected.
	certifiedAs sync.Map

	shares shares

	// life ends at Close, and with it the probes that wg counts.
	life context.Context
	end  context.CancelFunc
	mu   sync.Mutex // orders wg.Go before Close's wg.Wait
	wg   sync.WaitGroup
}

// New checks cfg and returns a Store. It connects on first use, so it succeeds
// while the server is down.
func New(cfg Config) (*Store, error) {
	if cfg.Mode == "" {
		cfg.Mode = Standalone
	}
	if cfg.Timeout == 0 {
		cfg.Timeout = DefaultTimeout
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	s := &Store{cfg: cfg, shares: shares{byKey: map[any]*share{}}}
	if err := s.buildClient(); err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	s.life, s.end = context.WithCancel(context.Background())
	driverLog.sendTo(cfg.Logger)
	return s, nil
}

func (c Config) check() error {
	return errors.Join(
		limits.CheckDuration("Timeout", c.Timeout, time.Millisecond), limits.CheckDuration("Stagger", c.Stagger, time.Millisecond),
		c.Retry.check(), c.Breaker.check(),
	)
}

// Close stops the probes and drops the connections, also during an outage.
func (s *Store) Close() error {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.eachShard((*shard).close) // interrupts probes that wait on a silent server
	var err error
	if s.cluster != nil {
		err = s.cluster.Close()
	}
	s.wg.Wait()
	s.eachShard((*shard).close) // a reconnection may have been under way
	return err
}

func (s *Store) eachShard(f func(*shard)) {
	if s.only != nil {
		f(s.only)
	}
	s.shards.Range(func(_, sh any) bool {
		f(sh.(*shard))
		return true
	})
}

// background runs f until it returns, which it must do soon after s.life ends.
func (s *Store) background(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.wg.Go(f)
	}
}

// Client returns the go-redis client in use, for diagnostics. Do not keep it:
// the Store replaces it to reconnect.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Client() redis.UniversalClient {
	if s.cluster != nil {
		return s.cluster
	}
	return s.only.client.Load()
}

// NewClient returns a go-redis client that no one else uses, for a command that
// blocks. The caller closes it. The Store must not be Slotted.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) NewClient() *redis.Client { return s.only.newClient() }

// Slotted reports whether the keys of one call must share a cluster slot.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Slotted() bool {
	return s.cfg.Mode == Cluster || s.cfg.Mode == Proxy
}

// Down reports whether a server that is in use is marked down.
func (s *Store) Down() bool {
	down := s.cluster != nil && s.slots.err() != nil
	s.eachShard(func(sh *shard) { down = down || sh.health.err() != nil })
	return down
}
