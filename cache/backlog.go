package cache

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/sleep"
)

// maxBacklog is the most ids of one kind that wait for the store to come back.
const maxBacklog = 100_000

// rung orders the kinds of entry. One may be built from those below it.
type rung int

const (
	entityRung rung = iota
	listRung
	compositeRung
)

// grace is how long an entry may outlive a write. The zero grace deletes it.
type grace struct{ earliest, latest time.Duration }

// backlog takes one kind's invalidations off the response path, and tries them
// until the store has them. Until then this process reads none of their
// entries, so it sees its own writes. Its goroutine runs only while there is work.
type backlog struct {
	cache    *Cache
	name     string
	rung     rung
	versions []*entries.Entries
	// rest, if set, lists the other ids, which all go when any does.
	rest func(context.Context) ([]string, error)

	busy atomic.Bool // the goroutine is running

	mu            sync.Mutex
	next, sending *batch
	failure       error         // of the last try, if its ids still wait
	lost          error         // why Close gave up on ids
	overflowed    bool          // reported in this outage
	idle          chan struct{} // closed when the goroutine ends
}

// batch is the ids of one try.
type batch struct {
	ids    map[string]grace
	opened time.Time
	done   chan struct{}
	err    error
}

func newBatch(ids map[string]grace) *batch {
	return &batch{ids: ids, opened: time.Now(), done: make(chan struct{})}
}

// put keeps the stricter grace of an id that is there already.
func (b *batch) put(id string, g grace) {
	if old, waiting := b.ids[id]; !waiting || g.latest < old.latest {
		b.ids[id] = g
	}
}

func deletion(string) grace { return grace{} }

// add returns at once, unless the cache is closed and nobody else would wait.
func (b *backlog) add(ctx context.Context, ids []string, graceOf func(id string) grace) {
	if len(ids) == 0 {
		return
	}
	b.enqueue(ids, graceOf)
	for _, e := range b.versions {
		e.Changed(ids)
	}
	memoOf(ctx).clear()
	if b.cache.closing.Err() != nil {
		_ = b.drain() // a loss is logged
	}
}

func (b *backlog) enqueue(ids []string, graceOf func(id string) grace) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = newBatch(make(map[string]grace, len(ids)))
	}
	for _, id := range ids {
		if b.failure == nil || len(b.next.ids)+b.sending.size() < maxBacklog {
			b.next.put(id, graceOf(id))
		} else if !b.next.has(id) && !b.overflowed {
			b.overflowed = true
			b.cache.cfg.Logger.Error("too many invalidations are waiting: further entries may stay stale until their TTL ends", "keys", b.name, "error", b.failure)
		}
	}
	if !b.busy.Swap(true) {
		b.idle = make(chan struct{})
		go b.run()
	}
}

func (b *batch) size() int {
	if b == nil {
		return 0
	}
	return len(b.ids)
}

func (b *batch) has(id string) bool {
	if b == nil {
		return false
	}
	_, has := b.ids[id]
	return has
}

func (b *backlog) run() {
	pace := sleep.Backoff(25*time.Millisecond, 400*time.Millisecond)
	for try := b.take(); try != nil; try = b.take() {
		last := b.cache.closing.Err() != nil
		var left map[string]grace
		left, try.err = b.deliver(try.ids)
		if !b.finish(try, left, last) {
			pace.Reset()
			continue
		}
		sleep.For(b.cache.closing, pace.NextBackOff())
	}
}

func (b *backlog) take() *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sending, b.next = b.next, nil; b.sending == nil {
		b.busy.Store(false)
		close(b.idle)
	}
	return b.sending
}

// finish ends a try, and reports whether the ids that are left wait for another.
func (b *backlog) finish(try *batch, left map[string]grace, last bool) (again bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer close(try.done)
	log, first := b.cache.cfg.Logger, b.failure == nil
	b.sending, b.failure = nil, nil
	switch {
	case try.err == nil:
		b.overflowed = false
		return false
	case last:
		b.lost = fmt.Errorf("cache: %d invalidations of %s are lost, so their entries may stay stale until their TTL ends: %w", len(left), b.name, try.err)
		log.Error("invalidations are lost at shutdown", "keys", b.name, "ids", len(left), "error", try.err)
		return false
	case first:
		log.Warn("an invalidation failed, and is tried until it succeeds", "keys", b.name, "ids", len(left), "error", try.err)
	}
	b.failure = try.err
	if b.next == nil {
		b.next = newBatch(nil)
	}
	newer := b.next.ids
	b.next.ids = left
	for id, g := range newer {
		b.next.put(id, g)
	}
	return true
}

// outdated waits briefly for an invalidation of id that is on its way, and
// reports whether one is still outstanding.
func (b *backlog) outdated(ctx context.Context, id string) bool {
	if !b.busy.Load() {
		return false
	}
	b.mu.Lock()
	var try *batch
	for _, candidate := range [...]*batch{b.sending, b.next} {
		if candidate != nil && (b.rest != nil || candidate.has(id)) {
			try = candidate
		}
	}
	failing := b.failure != nil
	b.mu.Unlock()
	if try == nil || failing {
		return try != nil
	}
	// Counting from the batch's opening bounds the wait of a read of many ids.
	ctx, cancel := context.WithDeadline(ctx, try.opened.Add(store.DefaultTimeout))
	defer cancel()
	return try.await(ctx) != nil
}

func (b *batch) await(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// flush waits for one try of all that has been added so far.
func (b *backlog) flush(ctx context.Context) error {
	b.mu.Lock()
	try := b.next
	if try == nil {
		try = b.sending
	}
	b.mu.Unlock()
	if try == nil {
		return nil
	}
	return try.await(ctx)
}

// drain waits for the goroutine, which ends soon once the cache is closing.
func (b *backlog) drain() error {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		<-idle
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lost
}
