// Package service assembles a replica from its settings and runs it.
//
// A replica starts while its store or its sources are down. It stops in this
// order: /ready fails and no more ids are claimed; requests and loads under way
// get the grace period, together; unfinished ids are handed back; and only then
// do the stores close.
package service

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/source"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/embedded"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/service/api"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/service/dashboard"
	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/reconcile"
)

// flushLimit bounds the export of the last spans.
const flushLimit = 2 * time.Second

// replica is the parts of a running service.
type replica struct {
	cfg     *config.Config
	version string
	log     *slog.Logger
	metrics *telemetry.Metrics
	tracing *telemetry.Tracing // nil while it is off

	// stores holds the cache's, and then the queues' if that is another.
	stores     []*store.Store
	aggregates []*recalc.Aggregate
	databases  pg.Databases
	relays     []*pg.Relay
	// closers run in reverse, once nothing uses what they close.
	closers []func()
}

// Run serves on ln until ctx ends, and returns when all has stopped and ln is closed.
func Run(ctx context.Context, cfg *config.Config, ln net.Listener, version string, log *slog.Logger) error {
	defer ln.Close()
	log = log.With("service", cfg.Deployment)
	if cfg.Pod != "" {
		log = log.With("pod", cfg.Pod)
	}
	r := &replica{cfg: cfg, version: version, log: log, metrics: telemetry.NewMetrics(version, string(cfg.Role))}
	defer func() {
		for _, closer := range slices.Backward(r.closers) {
			closer()
		}
	}()
	if err := r.startTracing(ctx); err != nil {
		return err
	}
	if err := r.openStores(); err != nil {
		return err
	}
	if err := r.openDatabases(); err != nil {
		return err
	}
	for _, def := range cfg.Aggregates {
		if err := r.addAggregate(def); err != nil {
			return fmt.Errorf("aggregate %s: %w", def.Name, err)
		}
	}
	for _, d := range r.databases {
		r.relays = append(r.relays, d.NewRelay(r.aggregates...))
	}
	r.metrics.WatchAggregates(r.aggregates)
	return r.run(ctx, ln)
}

func (r *replica) startTracing(ctx context.Context) (err error) {
	if !r.cfg.Tracing {
		return nil
	}
	if r.tracing, err = telemetry.StartTracing(ctx, r.cfg.Deployment, r.version, r.log); err != nil {
		return err
	}
	r.closers = append(r.closers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushLimit)
		defer cancel()
		if err := r.tracing.Close(ctx); err != nil {
			r.log.Warn("the last spans were not exported", "error", err)
		}
	})
	return nil
}

func (r *replica) openStores() error {
	cacheConfig := r.cfg.Cache
	if r.cfg.Embedded {
		server, err := embedded.Start()
		if err != nil {
			return err
		}
		r.closers = append(r.closers, server.Close)
		cacheConfig.URL = server.URL()
		r.log.Warn("using the embedded store: no other process sees it, and queued ids end with this one; set CACHE_URL to use Redis")
	}
	err := r.openStore("cache", cacheConfig)
	if err == nil && r.cfg.Queue != nil {
		err = r.openStore("queue", *r.cfg.Queue)
	}
	return err
}

func (r *replica) openStore(name string, cfg store.Config) error {
	cfg.Logger = r.log.With("store", name)
	s, err := store.New(cfg)
	if err != nil {
		return err
	}
	r.stores = append(r.stores, s)
	r.closers = append(r.closers, func() { s.Close() })
	r.metrics.WatchStore(name, s)
	return nil
}

func (r *replica) openDatabases() (err error) {
	if r.databases, err = r.cfg.OpenDatabases(r.cfg.Env); err == nil {
		r.closers = append(r.closers, r.databases.Close)
	}
	return err
}

// databasesReady reports whether every relay is. The faults themselves name tables, and so are for the log.
func (r *replica) databasesReady() bool {
	return !slices.ContainsFunc(r.relays, func(relay *pg.Relay) bool { return relay.Ready() != nil })
}

func (r *replica) addAggregate(def config.Aggregate) error {
	cfg := def.Settings
	cfg.Store, cfg.QueueStore = r.stores[0], r.stores[len(r.stores)-1]
	cfg.ShutdownGrace, cfg.Logger = r.cfg.ShutdownGrace, r.log
	cfg.OnFresh = r.metrics.Freshness(def.Name)

	client, err := def.OpenSources(r.databases, source.Config{
		Service:   cfg.Service,
		JWTSecret: r.cfg.Auth.Secret,
		UserAgent: r.userAgent(),
		Logger:    r.log,
		Transport: func(next http.RoundTripper) http.RoundTripper {
			if r.tracing != nil {
				next = r.tracing.Source(next)
			}
			return r.metrics.Source(def.Name, next)
		},
	})
	if err != nil {
		return err
	}
	r.closers = append(r.closers, client.Close)
	if client.Queries != nil {
		client.Queries.OnQuery = r.metrics.Queries(def.Name)
	}
	if def.Sweep != nil {
		cfg.ListEach = client.List
	}
	from := client.Source
	if r.tracing != nil {
		from = r.tracing.Loads(def.Name, from)
	}
	a, err := recalc.NewRaw(cfg, from)
	r.aggregates = append(r.aggregates, a)
	return err
}

func (r *replica) userAgent() string {
	agent := r.cfg.Deployment + " recalc/" + r.version
	if r.cfg.Pod != "" {
		agent += " (" + r.cfg.Pod + ")"
	}
	return agent
}

// meetStores asks each store for something, so that even the first /ready knows
// of a refused login. The stores log and remember what goes wrong.
func (r *replica) meetStores(ctx context.Context) {
	first, names := r.aggregates[0], r.cfg.Aggregates[0].Settings
	var wg sync.WaitGroup
	for _, s := range r.stores {
		wg.Go(func() { _ = s.Connect(ctx) }) // waits out the stagger and a first token
	}
	wg.Wait()
	wg.Go(func() { _, _ = first.Status(ctx) })
	wg.Go(func() {
		_, _ = r.stores[0].Get(ctx, keys.Namespace{Service: names.Service, Version: names.Version}.Join(keys.Own, names.Name, "probe"))
	})
	wg.Wait()
}

// watchUndefined also looks at the built-in aggregate's queue, which a file may have left behind.
func (r *replica) watchUndefined(ctx context.Context) {
	var defined []keys.Aggregate
	for _, a := range r.cfg.Aggregates {
		defined = append(defined, a.Keys())
	}
	reconcile.WatchUndefined(ctx, r.stores[0], r.stores[len(r.stores)-1], r.log, defined, builtin.Keys(0))
}

func (r *replica) run(ctx context.Context, ln net.Listener) error {
	verifier := auth.NewVerifier(r.cfg.Auth, r.cfg.Services(), r.log)
	started := make(chan struct{})
	server := api.New(api.Config{
		Service:    r.cfg.Service,
		Aggregates: r.aggregates,
		Webhooks:   webhooks(r.cfg.Aggregates),
		Stores:     r.stores,
		Started:    started,
		Embedded:   r.cfg.Embedded,
		ProbesOnly: r.cfg.Role == config.Worker,
		Verifier:   verifier,
		UI:         dashboard.Handler(),
		Metrics:    r.metrics,
		Tracing:    r.tracing,
		Logger:     r.log,

		DatabasesReady: r.databasesReady,
	})
	r.log.Info("listening", "address", ln.Addr().String(), "role", r.cfg.Role, "aggregates", len(r.aggregates), "version", r.version)

	// If one part fails, the others stop as they would on a signal.
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return server.Serve(ctx, ln, r.cfg.ShutdownGrace) })
	if r.cfg.Role != config.Worker {
		parts.Go(func() error {
			verifier.Run(ctx)
			return nil
		})
	}
	r.meetStores(ctx) // which can take minutes, so /health already answers
	close(started)
	for _, a := range r.aggregates {
		work := a.Run
		if r.cfg.Role == config.API {
			work = a.Follow
		}
		parts.Go(func() error { return work(ctx) })
	}
	for _, relay := range r.relays {
		parts.Go(func() error {
			relay.Run(ctx)
			return nil
		})
	}
	parts.Go(func() error {
		r.watchUndefined(ctx)
		return nil
	})

	<-ctx.Done()
	r.log.Info("stopping", "grace", r.cfg.ShutdownGrace)
	err := parts.Wait()
	r.log.Info("stopped")
	return err
}
