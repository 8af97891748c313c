package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/sleep"
)

const (
	fewestReaders, firstReaders, mostReaders = 4, 64, 512
	// tolerance is how much slower than its best a source may get under readers,
	// unless twice as slow is more.
	tolerance = 500 * time.Millisecond
	// strainedWait is the wait for a place while the source is strained, as it
	// counts for strainedFor after it was last too slow.
	strainedWait = 250 * time.Millisecond
	strainedFor  = 10 * time.Second
)

// readers bounds the readers' calls at once by what the source sustains.
//
// A source at its limit queues its calls, so their time grows with their number.
// The bound is the number at which that time would be just tolerable.
type readers struct {
	mu      sync.Mutex
	running int
	limit   int
	waiters []chan struct{}
	// Moving averages: of the seconds that calls took with few others under way, of
	// those that all took, and of how many were under way.
	best, took, crowd average
	strained          time.Time
}

func newReaders() *readers { return &readers{limit: firstReaders} }

// enter waits for a place, and returns how many calls are then under way.
func (r *readers) enter(ctx context.Context) (crowd int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running < r.limit {
		r.running++
		return r.running, nil
	}
	place, wait := make(chan struct{}), readerWait
	if time.Since(r.strained) < strainedFor {
		wait = strainedWait
	}
	r.waiters = append(r.waiters, place)
	r.mu.Unlock()
	sleep.OrWake(ctx, wait, place)
	r.mu.Lock()
	if at := slices.Index(r.waiters, place); at >= 0 {
		r.waiters = slices.Delete(r.waiters, at, at+1)
		return 0, noTurn("the source has as many readers as it can serve", 0)
	}
	return r.running, nil
}

// leave gives a place back. Only a call that succeeded tells how fast the source is.
func (r *readers) leave(crowd int, took time.Duration, succeeded bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if succeeded {
		r.learn(crowd, max(took.Seconds(), 1e-6))
	}
	for r.running--; r.running < r.limit && len(r.waiters) > 0; r.running++ {
		close(r.waiters[0])
		r.waiters = slices.Delete(r.waiters, 0, 1)
	}
}

func (r *readers) learn(crowd int, took float64) {
	if crowd <= fewestReaders {
		r.best.add(took)
	}
	r.took.add(took)
	r.crowd.add(float64(crowd))
	if r.best.samples < fewestReaders {
		return // the first calls to end are the quickest, and say too little
	}
	tolerable := r.best.mean + max(r.best.mean, tolerance.Seconds())
	if r.took.mean > tolerable {
		r.strained = time.Now()
	}
	least := firstReaders
	if time.Since(r.strained) < strainedFor {
		least = fewestReaders
	}
	r.limit = max(int(min(r.crowd.mean*tolerable/r.took.mean, mostReaders)), least)
}

// average is the mean of about the last 16 samples.
type average struct {
	mean    float64
	samples int
}

func (a *average) add(sample float64) {
	a.samples = min(a.samples+1, 16)
	a.mean += (sample - a.mean) / float64(a.samples)
}
