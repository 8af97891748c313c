package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/bench/internal/results"
)

// writers is how many connections change the table at once.
const writers = 8

// largeUpdate times one statement that changes every seller, from its start
// until every value is right.
func largeUpdate(t *trial) error {
	o, err := t.openOrders(t.scaled(t.ids))
	if err != nil {
		return err
	}
	revenues, err := o.revenues()
	if err != nil {
		return err
	}
	// A first, smaller update fills pools and has Node.js compile.
	sellers := numbers(0, o.sellers)
	warm := sellers[:o.sellers/10+1]
	if err := o.changeAll(warm, revenues); err != nil {
		return err
	}
	if _, err := o.awaitRight(warm, revenues, 10*time.Millisecond); err != nil {
		return err
	}

	began := time.Now()
	if err := o.changeAll(sellers, revenues); err != nil {
		return err
	}
	committed := time.Since(began)
	// Looking at every value would add to the time, so the clock stops when a
	// sample is right. It runs on if another value turns out to be later still.
	sample := rand.New(rand.NewPCG(1, 1)).Perm(o.sellers)[:min(o.sellers, latestIDs)]
	for part := range slices.Chunk(sample, 25) {
		if _, err := o.awaitRight(part, revenues, 2*time.Millisecond); err != nil {
			return err
		}
	}
	took := time.Since(began)
	waited, err := o.awaitRight(sellers, revenues, 2*time.Millisecond)
	if waited {
		took = time.Since(began)
	}
	t.recordRate("ids/s", o.sellers, took)
	t.record(results.Metric{Name: "the writer's wait", Unit: "ms", Less: true}, millis(committed))
	return err
}

// changeAll changes a run of sellers in one statement, and their revenues with them.
func (o *orders) changeAll(sellers, revenues []int) error {
	for _, id := range sellers {
		revenues[id]++
	}
	return o.change(sellers[0], sellers[len(sellers)-1])
}

// busyWriters changes one row at a time, as fast as the database allows. The
// clock runs until the values have caught up, so falling behind gains nothing.
func busyWriters(t *trial) error {
	o, err := t.openOrders(t.scaled(t.ids))
	if err != nil {
		return err
	}
	var group errgroup.Group
	var counts [writers]int
	began := time.Now()
	for w := range writers {
		group.Go(func() (err error) {
			// The writers first go through every seller, so that each has a value.
			for id := w; err == nil && (id < o.sellers || time.Since(began) < t.session.duration); id += writers {
				seller := id
				if id >= o.sellers {
					seller = rand.IntN(o.sellers)
				}
				err = o.change(seller, seller)
				counts[w]++
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	wrote, updates := time.Since(began), 0
	for _, count := range counts {
		updates += count
	}
	if t.contender == results.Unwatched {
		t.recordRate("updates/s", updates, wrote)
		return nil
	}
	revenues, err := o.revenues()
	if err != nil {
		return err
	}
	stale, err := o.awaitCaughtUp(numbers(0, o.sellers), revenues)
	took := time.Since(began)
	t.recordRate("updates/s", updates, took)
	t.record(results.Metric{Name: "catching up", Unit: "ms", Less: true}, millis(took-wrote))
	t.record(results.Metric{Name: "left stale", Unit: "ids", Less: true}, float64(stale))
	return err
}

// commitToValue changes one row at a time on an idle system.
func commitToValue(t *trial) error {
	o, err := t.openOrders(1000)
	if err != nil {
		return err
	}
	revenues, err := o.revenues()
	if err != nil {
		return err
	}
	return t.recordDelays(func(n int) (time.Duration, error) {
		if err := o.changeAll([]int{n}, revenues); err != nil {
			return 0, err
		}
		committed := time.Now()
		_, err := o.awaitRight([]int{n}, revenues, 500*time.Microsecond)
		return time.Since(committed), err
	})
}
