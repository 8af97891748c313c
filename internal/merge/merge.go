// Package merge lets concurrent callers share one round trip.
//
// A lone caller runs at once, on its own goroutine, so an idle system pays
// nothing. Callers that arrive meanwhile form a batch, which its first member
// runs for all of them. No goroutine is started.
package merge

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Running one batch at a time makes them large, which saves work on a near
	// server. On a stalled one, a batch that has waited this long takes a spare slot.
	maxWait    = 500 * time.Microsecond
	spareSlots = 31
	// After so many runs in a row that outlasted maxWait, the server is taken
	// to be far. Waiting would then only add to every round trip.
	slowRunsWhenFar = 16

	// MaxRuns is the most batches that a Group runs at once.
	MaxRuns = 1 + spareSlots
)

// Group merges items into batches.
type Group[T any] struct {
	run       func([]T)
	maxWeight int
	first     chan struct{} // the slot of the one batch that normally runs
	spare     chan struct{}
	slowRuns  atomic.Int64
	// busy is set while batches have several items. A caller then expects company.
	busy atomic.Bool

	mu   sync.Mutex
	open *batch[T] // the batch that newcomers join; nil when none is waiting
}

type batch[T any] struct {
	items  []T
	weight int
	done   chan struct{}
}

// New returns a Group that hands run its items in order of arrival. A batch
// weighs at most maxWeight, unless one item alone is heavier.
func New[T any](maxWeight int, run func([]T)) *Group[T] {
	return &Group[T]{
		run:       run,
		maxWeight: maxWeight,
		first:     make(chan struct{}, 1),
		spare:     make(chan struct{}, spareSlots),
	}
}

// Do returns once a batch holding item has run.
func (g *Group[T]) Do(item T, weight int) {
	if !g.busy.Load() && g.takeFirst() {
		g.timedRun([]T{item})
		<-g.first
		return
	}

	g.mu.Lock()
	if b := g.open; b != nil && b.weight+weight <= g.maxWeight {
		b.items = append(b.items, item)
		b.weight += weight
		g.mu.Unlock()
		<-b.done
		return
	}
	b := &batch[T]{items: append(make([]T, 0, 32), item), weight: weight, done: make(chan struct{})}
	g.open = b
	g.mu.Unlock()

	slot := g.awaitSlot()
	runtime.Gosched() // callers that are ready to run still join
	g.mu.Lock()
	if g.open == b {
		g.open = nil
	}
	g.mu.Unlock()
	g.busy.Store(len(b.items) > 1)
	g.timedRun(b.items)
	<-slot
	close(b.done)
}

func (g *Group[T]) timedRun(items []T) {
	began := time.Now()
	if g.run(items); time.Since(began) > maxWait {
		g.slowRuns.Add(1)
	} else {
		g.slowRuns.Store(0)
	}
}

func (g *Group[T]) takeFirst() bool {
	select {
	case g.first <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g *Group[T]) awaitSlot() chan struct{} {
	if g.takeFirst() {
		return g.first
	}
	if g.slowRuns.Load() < slowRunsWhenFar {
		timer := time.NewTimer(maxWait)
		defer timer.Stop()
		select {
		case g.first <- struct{}{}:
			return g.first
		case <-timer.C:
		}
	}
	select {
	case g.first <- struct{}{}:
		return g.first
	case g.spare <- struct{}{}:
		return g.spare
	}
}
