// Package merge lets concurrent callers share one round trip.
//
// A caller that finds a lane free runs at once, on its own goroutine, so an
// idle system pays nothing. Callers that arrive while the lanes are busy form
// a batch, which its first member runs for all of them. No goroutine is started.
package merge

import (
	"sync"
	"time"
)

const (
	// Few lanes make large batches, which is what saves work on a near server.
	lanes = 2
	// On a far or stalled server, waiting for one of those would add a whole
	// round trip. A batch that has waited this long takes a spare lane.
	patience   = 500 * time.Microsecond
	spareLanes = 14

	// MaxRuns is the most batches that a Group runs at once.
	MaxRuns = lanes + spareLanes
)

// Group merges items into batches.
type Group[T any] struct {
	run       func([]T)
	maxWeight int
	lanes     chan struct{}
	spare     chan struct{}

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
		lanes:     make(chan struct{}, lanes),
		spare:     make(chan struct{}, spareLanes),
	}
}

// Do returns once a batch holding item has run.
func (g *Group[T]) Do(item T, weight int) {
	select {
	case g.lanes <- struct{}{}:
		g.run([]T{item})
		<-g.lanes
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
	g.run(b.items)
	<-lane
	close(b.done)
}

func (g *Group[T]) awaitLane() chan struct{} {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case g.lanes <- struct{}{}:
		return g.lanes
	case <-timer.C:
	}
	select {
	case g.lanes <- struct{}{}:
		return g.lanes
	case g.spare <- struct{}{}:
		return g.spare
	}
}
