// Package osdu takes each partition's cache timing from an OSDU partition service.
//
// A lookup reads memory and never waits. The service is polled, so ids that
// callers make up cost no request and no memory, and while it is out or answers
// nonsense the last good answers stand.
package osdu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/sleep"
)

// maxPartitions is the most partitions that are followed. A longer list is an error.
const maxPartitions = 10_000

// Config says where the partition service is.
type Config struct {
	// URL is the root of its API, such as http://partition/api/partition/v1.
	URL string
	// Token, if set, returns the bearer token for each request.
	Token func(context.Context) (string, error)
	// Prefix starts the properties' names: <Prefix>-ttl, <Prefix>-flush-ttl-base and
	// <Prefix>-flush-ttl-jitter, all in milliseconds. "" means "ent-cache", as the
	// entitlements service has it.
	Prefix string
	// Every is the time between polls; 0 means a minute.
	Every time.Duration
	// Transport is nil for http.DefaultTransport.
	Transport http.RoundTripper
	// Logger hears of failed polls; nil means slog.Default().
	Logger *slog.Logger
}

// Partitions is the timing of every partition. It is safe for concurrent use.
type Partitions struct {
	cfg        Config
	client     *http.Client
	refreshing sync.Mutex
	timings    atomic.Pointer[map[string]cache.Timing]
}

// New checks cfg. Nothing is overridden until Refresh or Run has asked.
func New(cfg Config) (*Partitions, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("osdu: the URL must look like http://partition/api/partition/v1")
	}
	if cfg.Every = cmp.Or(cfg.Every, time.Minute); cfg.Every < time.Second {
		return nil, fmt.Errorf("osdu: polling every %s is too often; use 1s or more", cfg.Every)
	}
	cfg.URL, cfg.Prefix = strings.TrimRight(cfg.URL, "/"), cmp.Or(cfg.Prefix, "ent-cache")
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	p := &Partitions{cfg: cfg, client: &http.Client{
		Transport: cfg.Transport, Timeout: 10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	p.timings.Store(&map[string]cache.Timing{})
	return p, nil
}

// Timing returns what a partition overrides, which for an unknown one is nothing.
func (p *Partitions) Timing(partition string) cache.Timing { return (*p.timings.Load())[partition] }

// ForID is Timing for an id of the form partition:rest. Use it as cache.Policy.Override.
func (p *Partitions) ForID(id string) cache.Timing {
	partition, _, _ := strings.Cut(id, ":")
	return p.Timing(partition)
}

// Run refreshes at once and then at each interval, until ctx ends.
func (p *Partitions) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := p.Refresh(ctx); err != nil && ctx.Err() == nil {
			p.cfg.Logger.Warn("cannot refresh the partitions' cache timing; the last good answers stand", "error", err)
		}
		sleep.For(ctx, p.cfg.Every)
	}
}

// Refresh asks for every partition once, and returns the first error. A
// partition that fails keeps its timing and holds up no other's.
func (p *Partitions) Refresh(ctx context.Context) error {
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	ids, err := p.list(ctx)
	if err != nil {
		return fmt.Errorf("osdu: list the partitions: %w", err)
	}
	timings := make([]cache.Timing, len(ids))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, id := range ids {
		asking.Go(func() (err error) {
			if timings[i], err = p.ask(ctx, id); err != nil {
				timings[i] = p.Timing(id)
				return fmt.Errorf("osdu: partition %.100q: %w", id, err)
			}
			return nil
		})
	}
	err = asking.Wait()
	next := map[string]cache.Timing{}
	for i, id := range ids {
		next[id] = timings[i]
	}
	p.timings.Store(&next)
	return err
}
