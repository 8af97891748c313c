package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/load"
)

var (
	// ErrNotFound means that the source has no value for an id. A Source returns
	// it only for a proven absence, which is then cached.
	ErrNotFound = load.ErrNotFound
	// ErrOverloaded means that too many loads are under way to start another.
	ErrOverloaded = load.ErrOverloaded
)

// Stats counts one process's reads by what became of them: Hits, NegativeHits,
// Misses, Bypasses, Joined, Skipped and RefusedFills.
type Stats = entries.Stats

// Config describes one service's use of the shared store.
type Config struct {
	// Service is this service. It may own only the kinds declared under that name.
	Service string
	Store   *store.Store
	// LoadTimeout bounds one call of a source; 0 means a minute.
	LoadTimeout time.Duration
	// MaxLoads is the most calls of one source at once, past which reads get
	// ErrOverloaded; 0 means 512.
	MaxLoads int
	// MaxValueBytes is the largest JSON that is cached, up to 16 MiB; 0 means
	// 256 KiB. A larger value is loaded at each read.
	MaxValueBytes int
	// Logger gets a debug line for each read and invalidation; nil means slog.Default().
	Logger *slog.Logger
}

// Cache is one service's share of the store. Owners, consumers, lists and
// composites are made from it, and all are safe for concurrent use.
type Cache struct {
	cfg     Config
	closing context.Context
	close   context.CancelFunc

	mu       sync.Mutex
	entries  []*entries.Entries
	backlogs []*backlog // by rung, lowest first
}

// New checks cfg. It does not touch the store.
func New(cfg Config) (*Cache, error) {
	if cfg.Store == nil || cfg.Service == "" {
		return nil, errors.New("cache: a Service and a Store are required")
	}
	if err := limits.CheckDuration("LoadTimeout", cfg.LoadTimeout, time.Millisecond); err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	if cfg.MaxValueBytes != 0 && (cfg.MaxValueBytes < 1<<10 || cfg.MaxValueBytes > 16<<20) {
		return nil, fmt.Errorf("cache: MaxValueBytes is %d; use 1 KiB to 16 MiB, in bytes", cfg.MaxValueBytes)
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	c := &Cache{cfg: cfg}
	c.closing, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Flush waits for the invalidations asked for so far. After nil, every process
// sees the writes behind them. After an error they are still being tried.
func (c *Cache) Flush(ctx context.Context) error {
	var errs []error
	for _, b := range c.allBacklogs() {
		errs = append(errs, b.flush(ctx))
	}
	return errors.Join(errs...)
}

// Close gives the waiting invalidations one last try, and reports those that are
// lost. It does not wait out an outage. Call it after the last write and before
// closing the Store.
func (c *Cache) Close() error {
	c.close()
	var errs []error
	for _, b := range c.allBacklogs() {
		errs = append(errs, b.drain())
	}
	return errors.Join(errs...)
}

// Stats sums the counts of everything made from c.
func (c *Cache) Stats() (sum Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		sum = sum.Plus(e.Stats())
	}
	return sum
}

func (c *Cache) allBacklogs() []*backlog {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.backlogs)
}

// open returns the entries of ns, whose reads count towards c's.
func (c *Cache) open(ns Namespace, ttl time.Duration, cfg entries.Config) (*entries.Entries, error) {
	cfg.Store, cfg.Logger, cfg.LoadTimeout, cfg.MaxLoads = c.cfg.Store, c.cfg.Logger, c.cfg.LoadTimeout, c.cfg.MaxLoads
	cfg.Namespace, cfg.TTL = ns, func(context.Context) time.Duration { return ttl }
	cfg.MaxValueBytes = c.cfg.MaxValueBytes
	e, err := entries.New(cfg)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.entries = append(c.entries, e)
	}
	return e, err
}

// own opens d for reading and writing, in every declared version. The first
// of b's versions is d's own.
func (c *Cache) own(r *Registry, d declaration, b *backlog, ttl time.Duration, cfg entries.Config) error {
	if err := r.Err(); err != nil {
		return err
	}
	b.cache, b.name = c, d.Join(d.Name, d.route+"*")
	if d.Service != c.cfg.Service {
		return fmt.Errorf("cache: %s cannot own %s; read it through NewConsumer", c.cfg.Service, b.name)
	}
	cfg.Outdated = b.outdated
	for _, ns := range append([]Namespace{d.Namespace}, r.otherVersions(d)...) {
		if d.route != "" {
			ns = requestNamespace(ns)
		}
		e, err := c.open(ns, ttl, cfg)
		if err != nil {
			return err
		}
		b.versions = append(b.versions, e)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.backlogs, func(other *backlog) bool { return other.name == b.name }) {
		return fmt.Errorf("cache: %s already has an owner here; share that one", b.name)
	}
	c.backlogs = append(c.backlogs, b)
	slices.SortStableFunc(c.backlogs, func(a, b *backlog) int { return cmp.Compare(a.rung, b.rung) })
	return nil
}
