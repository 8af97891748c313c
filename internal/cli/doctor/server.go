package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/cli/acl"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/service/config"
)

// longTimeout replaces a shorter command deadline in the checks, so that a slow
// server is reported as slow rather than as absent.
const longTimeout = 3 * time.Second

// server is a store in the settings.
type server struct {
	// name is "cache" or "queue", and prefix starts the names of its settings.
	name, prefix   string
	cfg            store.Config
	values, queues bool // what it holds
	aggregates     []config.Aggregate
	// probes has, for each ACL pattern that is needed, a key under it that does not exist.
	probes []probe
}

type probe struct{ pattern, key string }

func serversOf(stores config.Stores, aggregates []config.Aggregate) []server {
	var probes []probe
	for _, a := range aggregates {
		keys := keys.Namespace{Service: a.Settings.Service, Version: a.Settings.Version}
		if pattern := acl.OwnerPattern(keys); !slices.ContainsFunc(probes, func(p probe) bool { return p.pattern == pattern }) {
			probes = append(probes, probe{pattern, keys.Join("recalc", "doctor", rand.Text())})
		}
	}
	servers := []server{{name: "cache", prefix: "CACHE_", cfg: stores.Cache, values: true, queues: stores.Queue == nil, aggregates: aggregates, probes: probes}}
	if stores.Queue != nil {
		servers = append(servers, server{name: "queue", prefix: "QUEUE_", cfg: *stores.Queue, queues: true, aggregates: aggregates, probes: probes})
	}
	return servers
}

func (s server) check(ctx context.Context) []Finding {
	if s.cfg.URL == "" {
		return []Finding{found(Warn, "the embedded store: no other process sees it, and queued ids end with the process").
			fix("set CACHE_URL to a Redis or Valkey server, unless this is a trial").of(s.name, "connection")}
	}
	cfg := s.cfg
	cfg.Timeout, cfg.Logger = max(cfg.Timeout, longTimeout), slog.New(slog.DiscardHandler)
	st, err := store.New(cfg)
	if err != nil {
		return []Finding{found(Fail, "%v", err).fix("correct %sURL", s.prefix).of(s.name, "connection")}
	}
	defer st.Close()

	findings := []Finding{s.connection(ctx, st).of(s.name, "connection")}
	if findings[0].Verdict == Fail {
		return findings
	}
	if err := s.connectAsServe(ctx); err != nil {
		findings[0] = found(Fail, "the server answers, but not within the %s that commands have: %v", s.cfg.Timeout, err).
			fix("run recalc nearer the server, or raise CACHE_COMMAND_TIMEOUT_MS").of(s.name, "connection")
	}
	mode := s.mode(ctx, st)
	if findings = append(findings, mode.of(s.name, "mode")); mode.Verdict == Fail {
		return findings
	}
	switch client := st.Client().(type) {
	case *redis.Client:
		findings = append(findings, s.primary(ctx, client, s.name)...)
	case *redis.ClusterClient:
		findings = append(findings, s.cluster(ctx, client)...)
	}
	return findings
}

func (s server) connection(ctx context.Context, st *store.Store) Finding {
	// The store's own errors name the fix. Any refusal that is about grants or
	// modes shows that the login worked, and has a check of its own.
	err := st.Command("exists", []string{s.probes[0].key}).Run(ctx).Err()
	if err != nil && !answered(err) && !errors.Is(err, store.ErrDenied) {
		return found(Fail, "%v", err).fix("check that the server runs, and the host, port and scheme (rediss:// for TLS) of %sURL", s.prefix)
	}
	best := time.Duration(0)
	for range 3 {
		began := time.Now()
		pingErr := st.Client().Ping(ctx).Err()
		ungranted := redis.IsPermissionError(pingErr) && strings.Contains(pingErr.Error(), "'ping'")
		if pingErr != nil && !ungranted {
			return found(Fail, "%v", cmp.Or(err, pingErr)).fix("correct %sURL or %[1]sMODE, or the server's users; \"recalc acl recalc\" prints recalc's", s.prefix)
		}
		took := time.Since(began)
		best = min(cmp.Or(best, took), took)
	}
	if best = best.Round(10 * time.Microsecond); best > s.cfg.Timeout/2 {
		return found(Warn, "a round trip takes %s, and commands have %s", best, s.cfg.Timeout).fix("run recalc nearer the server, or raise CACHE_COMMAND_TIMEOUT_MS")
	}
	return found(OK, "logged in; a round trip takes %s", best)
}

// connectAsServe makes a first call on a new connection, under the replica's own
// deadline. It tries a few times, since one stall says little.
func (s server) connectAsServe(ctx context.Context) (err error) {
	cfg := s.cfg
	cfg.Logger = slog.New(slog.DiscardHandler)
	for range 3 {
		var st *store.Store
		if st, err = store.New(cfg); err != nil {
			return err
		}
		err = st.Command("exists", []string{s.probes[0].key}).Run(ctx).Err()
		st.Close()
		if err == nil || answered(err) || errors.Is(err, store.ErrDenied) {
			return nil
		}
	}
	return err
}

// mode goes by what the server does with keys, since a proxy may hide what it is.
func (s server) mode(ctx context.Context, st *store.Store) Finding {
	const spread = 32 // keys enough to meet every shard of a small cluster, and several of a large one
	wrong := func(why, right string) Finding {
		return found(Fail, "%sMODE is %s, but %s", s.prefix, s.cfg.Mode, why).fix("set %sMODE=%s", s.prefix, right)
	}
	if s.cfg.Mode == store.Cluster {
		return found(OK, "cluster") // the connection needed its slot table
	}
	key := s.probes[0].key
	replies, _ := st.Client().Pipelined(ctx, func(pipe redis.Pipeliner) error { // each reply has its own error
		for i := range spread {
			pipe.Exists(ctx, key+strconv.Itoa(i))
		}
		pipe.Exists(ctx, key+"{a}", key+"{b}")
		return nil
	})
	for _, reply := range replies {
		switch err := reply.Err(); {
		case redis.HasErrorPrefix(err, "MOVED"):
			return wrong("the server is one node of a cluster", "cluster")
		case redis.HasErrorPrefix(err, "CROSSSLOT") && s.cfg.Mode != store.Proxy:
			return wrong("the server keeps keys in slots", "proxy, or cluster if its nodes can be reached")
		case isUnknownCommand(err):
			return wrong("the server has no data commands, like a sentinel", "sentinel, and add ?master_name= to the URL")
		case redis.IsPermissionError(err):
			return found(Unknown, "%s is set, but a missing grant keeps it from being tried", s.cfg.Mode)
		}
	}
	return found(OK, "%s", s.cfg.Mode)
}

// cluster checks every primary. A replica's grants count too, since ACLs are
// not replicated and it may be promoted.
func (s server) cluster(ctx context.Context, client *redis.ClusterClient) (findings []Finding) {
	var mu sync.Mutex
	each := func(check func(context.Context, *redis.Client, string) []Finding) func(context.Context, *redis.Client) error {
		return func(ctx context.Context, node *redis.Client) error {
			more := check(ctx, node, s.name+" "+node.Options().Addr)
			mu.Lock()
			defer mu.Unlock()
			findings = append(findings, more...)
			return nil
		}
	}
	err := errors.Join(client.ForEachMaster(ctx, each(s.primary)), client.ForEachSlave(ctx, each(s.replica)))
	if err != nil {
		findings = append(findings, found(Fail, "%v", err).fix("check the cluster's state").of(s.name, "nodes"))
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return strings.Compare(a.Subject, b.Subject) })
	return findings
}

func (s server) replica(ctx context.Context, node *redis.Client, subject string) []Finding {
	if err := node.Ping(ctx).Err(); err != nil {
		return []Finding{found(Warn, "%v", err).fix("this replica could not take over; start it, and give it recalc's user").of(subject+" (replica)", "connection")}
	}
	return []Finding{s.grants(ctx, node).of(subject+" (replica)", "grants")}
}

func (s server) primary(ctx context.Context, node *redis.Client, subject string) []Finding {
	facts, err := learn(ctx, node, s.probes[0].key)
	if err != nil {
		return []Finding{found(Fail, "%v", err).fix("check that this node runs, can be reached and has recalc's user").of(subject, "connection")}
	}
	return []Finding{
		version(facts).of(subject, "version"),
		s.grants(ctx, node).of(subject, "grants"),
		s.eviction(facts).of(subject, "eviction"),
		s.memory(facts).of(subject, "memory"),
		s.persistence(facts).of(subject, "persistence"),
		s.replicas(facts).of(subject, "replicas"),
	}
}

func isUnknownCommand(err error) bool { return redis.HasErrorPrefix(err, "unknown command") }
