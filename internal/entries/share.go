package entries

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/load"
)

const (
	// unleasedAge is how long a load without a lease takes on more readers. It
	// hears of no other process's change, so only its age bounds how stale it is.
	unleasedAge = time.Second
	// failureAge is how long a load's failure answers further reads of its id.
	failureAge = 250 * time.Millisecond
)

// sharedLoad is one call of a source on behalf of readers.
type sharedLoad struct {
	wants   []want
	results []load.Result // by want; set before done is closed
	done    chan struct{}

	// These two are guarded by sharing.mu, and are fixed once started is set.
	started bool
	noCache bool
}

func newSharedLoad() *sharedLoad { return &sharedLoad{done: make(chan struct{})} }

// share is one id's part of a load. The zero share stands for a load that was
// refused, because too many are under way.
type share struct {
	load  *sharedLoad
	index int
}

func (l *sharedLoad) add(w want) share {
	l.wants = append(l.wants, w)
	return share{l, len(l.wants) - 1}
}

func (s share) await(ctx context.Context) load.Result {
	if s.load == nil {
		return load.Result{Err: load.ErrOverloaded}
	}
	select {
	case <-s.load.done:
		return s.load.results[s.index]
	case <-ctx.Done():
		return load.Result{Err: ctx.Err()}
	}
}

// running is the latest load of an id that has begun.
type running struct {
	share
	token string // of its lease; "" without one
	// generation is the one in which it began.
	generation int64
	began      time.Time
	// changed is set once this process has heard of a change since it began.
	changed bool
}

// serves reports whether a reader who holds lease may take this load's result.
// A load under another lease may have read the source before a change that the
// reader must see.
func (r running) serves(lease Lease) bool {
	if r.load == nil || r.token != lease.token || r.generation < lease.generation {
		return false
	}
	return r.token != "" || !r.changed && time.Since(r.began) < unleasedAge
}

// sharing is what lets the readers of one process share loads. Its maps are by id.
type sharing struct {
	mu      sync.Mutex
	loads   int // under way, or waiting for the one before
	running map[string]running
	// replacing has the latest load that is to replace an id's entry.
	replacing map[string]share
	// failed has the loads that failed within failureAge.
	failed map[string]failure
}

type failure struct {
	load *sharedLoad
	err  error
}

func newSharing() *sharing {
	return &sharing{running: map[string]running{}, replacing: map[string]share{}, failed: map[string]failure{}}
}

// recentFailure returns the error of a load of id that has just failed, or nil.
func (s *sharing) recentFailure(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed[id].err
}

// start closes l to readers who need a later load, and reports whether any of
// those it has sent no-cache.
func (s *sharing) start(l *sharedLoad) (noCache bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.started = true
	return l.noCache
}

// offer lets readers who miss join l, which runs under leases.
func (s *sharing) offer(l *sharedLoad, leases []Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, lease := range leases {
		s.running[lease.ID] = running{share: share{l, i}, token: lease.token, generation: lease.generation, began: time.Now()}
	}
}

// noteFailures has l's failures answer the reads of the next moment.
func (s *sharing) noteFailures(l *sharedLoad) {
	s.mu.Lock()
	defer s.mu.Unlock()
	noted := false
	for i, w := range l.wants {
		err, r := l.results[i].Err, s.running[w.id]
		if err == nil {
			delete(s.failed, w.id)
		} else if r.load == l && !r.changed && !errors.Is(err, load.ErrOverloaded) {
			s.failed[w.id], noted = failure{l, err}, true
		}
	}
	if noted {
		time.AfterFunc(failureAge, func() { s.dropFailures(l) })
	}
}

func (s *sharing) dropFailures(l *sharedLoad) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range l.wants {
		if s.failed[w.id].load == l {
			delete(s.failed, w.id)
		}
	}
}

// end hands l's results to its readers.
func (s *sharing) end(l *sharedLoad) {
	s.mu.Lock()
	for _, w := range l.wants {
		if s.running[w.id].load == l {
			delete(s.running, w.id)
		}
		if s.replacing[w.id].load == l {
			delete(s.replacing, w.id)
		}
	}
	s.loads--
	s.mu.Unlock()
	close(l.done)
}

// Changed tells this process's readers that ids have changed at the source.
// Later reads get no earlier failure, and join no load that lacks a lease
// through which to hear of the change. It does not touch the store.
func (e *Entries) Changed(ids []string) {
	s := e.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running)+len(s.failed) == 0 {
		return
	}
	for _, id := range ids {
		delete(s.failed, id)
		if r, ok := s.running[id]; ok {
			r.changed = true
			s.running[id] = r
		}
	}
}
