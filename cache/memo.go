package cache

import (
	"context"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

const (
	memoEntries = 1024
	memoBytes   = 1 << 20
	memoLife    = time.Second
)

type memoKey struct{}

// WithMemo returns a context, meant for one request, under which reading an id
// again costs no round trip and counts as a hit. It holds at most 1,024 values
// and 1 MiB, none for more than a second. An invalidation under the context
// empties it, and neither a no-cache read nor a source's own reads are answered from it.
func WithMemo(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoKey{}, &memo{})
}

// memo is a request's recent results. A nil memo knows and keeps nothing.
type memo struct {
	mu      sync.Mutex
	results map[memoID][]byte
	bytes   int
	// An era ends when the memo is emptied. Only a read that began in this one is kept.
	era   int
	since time.Time
}

type memoID struct {
	entries *entries.Entries
	id      string
}

func memoOf(ctx context.Context) *memo {
	m, _ := ctx.Value(memoKey{}).(*memo)
	return m
}

func (m *memo) currentEra() int {
	if m == nil {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.age()
	return m.era
}

func (m *memo) age() {
	if time.Since(m.since) >= memoLife {
		m.reset()
	}
}

func (m *memo) reset() { m.results, m.bytes, m.era, m.since = nil, 0, m.era+1, time.Now() }

func (m *memo) clear() {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.reset()
	}
}

// recall returns what the memo knows of id.
func (m *memo) recall(ctx context.Context, e *entries.Entries, id string) (load.Result, bool) {
	if m == nil || load.NoCache(ctx) {
		return load.Result{}, false
	}
	m.mu.Lock()
	m.age()
	value, known := m.results[memoID{e, id}]
	m.mu.Unlock()
	if known {
		e.CountHit(ctx, id, value)
	}
	return load.Result{Value: value}, known
}

func (m *memo) keep(e *entries.Entries, id string, r load.Result, era int) {
	if m == nil || r.Err != nil || !e.Allows(id) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	key := memoID{e, id}
	m.bytes -= len(m.results[key])
	delete(m.results, key)
	if era == m.era && len(m.results) < memoEntries && m.bytes+len(r.Value) <= memoBytes {
		if m.results == nil {
			m.results = map[memoID][]byte{}
		}
		m.results[key], m.bytes = r.Value, m.bytes+len(r.Value)
	}
}
