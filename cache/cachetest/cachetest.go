// Package cachetest gives a test the real cache on a store in its own process.
//
// Nothing is imitated but the server: values pass through JSON, loads take
// leases, and entries expire, all as in production. The store has no ACLs.
package cachetest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
)

// Store is an empty store that lasts as long as the test. Its clock stands still
// until Advance moves it.
type Store struct {
	t     testing.TB
	redis *miniredis.Miniredis

	mu     sync.Mutex
	caches []*cache.Cache
	down   bool
}

// New starts a Store.
func New(t testing.TB) *Store {
	t.Helper()
	return &Store{t: t, redis: miniredis.RunT(t)}
}

// Cache returns a new cache on the store, as one process of service would have.
// It logs to the test, and is closed when the test ends.
func (s *Store) Cache(service string) *cache.Cache {
	s.t.Helper()
	log := slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	// The deadline is long so that a busy machine does not look like an outage.
	st, err := store.New(store.Config{URL: "redis://" + s.redis.Addr(), Timeout: 10 * time.Second, Logger: log})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { st.Close() })
	c, err := cache.New(cache.Config{Service: service, Store: st, Logger: log})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caches = append(s.caches, c)
	return c
}

// Settle waits until the invalidations of every cache have landed, unless the
// store is down. Keys, Entry and Advance do so first.
func (s *Store) Settle() {
	s.t.Helper()
	s.mu.Lock()
	caches, down := slices.Clone(s.caches), s.down
	s.mu.Unlock()
	if down {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	for _, c := range caches {
		// A try from before Up may still fail.
		for err := c.Flush(ctx); err != nil; err = c.Flush(ctx) {
			if ctx.Err() != nil {
				s.t.Fatalf("cachetest: invalidations keep failing: %v", err)
			}
		}
	}
}

// Advance lets d pass for every entry.
func (s *Store) Advance(d time.Duration) {
	s.t.Helper()
	s.Settle()
	s.redis.FastForward(d)
}

// Keys returns every key, in order.
func (s *Store) Keys() []string {
	s.t.Helper()
	s.Settle()
	return s.redis.Keys()
}

// Entry returns the JSON under key and the time that it has left, or "" and 0.
func (s *Store) Entry(key string) (string, time.Duration) {
	s.t.Helper()
	s.Settle()
	text, _ := s.redis.Get(key)
	return text, s.redis.TTL(key)
}

// Put stores text under key for ttl, as another program might.
func (s *Store) Put(key, text string, ttl time.Duration) {
	s.t.Helper()
	s.Settle()
	s.redis.Del(key)
	if err := s.redis.Set(key, text); err != nil {
		s.t.Fatal(err)
	}
	s.redis.SetTTL(key, ttl)
}

// Down makes every command fail until Up. The entries stay.
func (s *Store) Down() {
	s.t.Helper()
	s.Settle()
	s.fail("LOADING the test has taken the store down")
}

// Up ends the outage.
func (s *Store) Up() { s.fail("") }

func (s *Store) fail(reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = reply != ""
	s.redis.SetError(reply)
}
