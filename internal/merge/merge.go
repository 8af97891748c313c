// Package merge lets concurrent callers share one round trip.
//
// A caller that finds the lane free runs at once, on its own goroutine, so an
// idle system pays nothing. Callers that arrive while it is busy form
// a batch, which its first member runs for all of them. No goroutine is started.
package merge

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// One lane makes large batches, which is what saves work on a near server.
	// On a stalled one, a batch that has waited this long takes a spare lane.
	patience   = 500 * time.Microsecond
	spareLanes = 31
	// After so many runs in a row that outlasted patience, the server is taken
	// to be far. Waiting would then only add to every round trip.
	slowRunsWhenFar = 16

	// MaxRuns is the most batches that a Group runs at once.
	MaxRuns = 1 + spareLanes
)

// Group merges items into batches.
type Group[T any] struct {
	run       func([]T)
	maxWeight int
	lane      chan struct{}
	spare     chan struct{}
	slowRuns  atomic.Int64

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
		lane:      make(chan struct{}, 1),
		spare:     make(chan struct{}, spareLanes),
	}
}

// Do returns once a batch holding item has run.
func (g *Group[T]) Do(item T, weight int) {
	select {
	case g.lane <- struct{}{}:
		g.timedRun([]T{item})
		<-g.lane
		return
	default:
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

	lane := g.awaitLane()
	g.mu.Lock()
	if g.open == b {
		g.open = nil
	}
	g.mu.Unlock()
	g.timedRun(b.items)
	<-lane
	close(b.done)
}

func (g *Group[T]) timedRun(items []T) {
	began := time.Now()
	if g.run(items); time.Since(began) > patience {
		g.slowRuns.Add(1)
	} else {
		g.slowRuns.Store(0)
	}
}

func (g *Group[T]) awaitLane() chan struct{} {
	if g.slowRuns.Load() >= slowRunsWhenFar {
		runtime.Gosched() // callers that are ready to run still join
	} else {
		timer := time.NewTimer(patience)
		defer timer.Stop()
		select {
		case g.lane <- struct{}{}:
			return g.lane
		case <-timer.C:
		}
	}
	select {
	case g.lane <- struct{}{}:
		return g.lane
	case g.spare <- struct{}{}:
		return g.spare
	}
}
