// Package worker drains a queue into a cache.
//
// It seals ripe windows under the lock, claims ids, invalidates their entries,
// loads them concurrently, stores the results and settles the ids. Claiming,
// loading and storing overlap, and each costs round trips by the batch.
//
// It guarantees that:
//
//   - an id is settled as done only once a value loaded after its claim is stored;
//   - it holds no more ids than it can start soon, so replicas share a backlog;
//   - live ids go first, and ids that hang or fail never hold every slot;
//   - a failing source gets probes and trials, not the backlog;
//   - at shutdown every id is finished or handed back, or else its claim expires.
//
// Unstable: the recalc package assembles this one, whose API may change in any release.
package worker

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/gate"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/wakeup"
	"github.com/recalc/recalc/lock"
	"github.com/recalc/recalc/queue"
)

// Limits are the settings that may change while a worker runs.
type Limits struct {
	// Window is how long ids are collected before they are loaded.
	Window time.Duration
	// MaxStale is the longest that a load can take and still be stored, if its
	// id changes meanwhile.
	MaxStale time.Duration
	// Concurrency is the most calls of the source at once.
	Concurrency int
}

// Config assembles a worker. Every field but Keep and OnFresh is required; the
// recalc package fills them in from one set of defaults.
type Config struct {
	Queue   *queue.Queue
	Lock    *lock.Lock
	Entries *entries.Entries
	Gate    *gate.Gate
	// IDs is the rule for ids, which other programs may have added unchecked.
	IDs    keys.IDRule
	Limits func() Limits
	// StillPaused, if set, can uphold a pause that the store no longer shows.
	StillPaused func(context.Context) bool
	// BatchSize is the most ids in a claim, and BulkSize in a call of the source.
	BatchSize, BulkSize int
	// Keep leaves an entry in place while its new value is loaded.
	Keep bool
	// LoadTimeout bounds a call of the source.
	LoadTimeout time.Duration
	// Grace is how long the loads under way may go on at shutdown.
	Grace time.Duration
	// OnFresh hears how long each stored group of ids took from request to value.
	OnFresh func(wait time.Duration, ids int)
	Logger  *slog.Logger
}

// Worker is one replica's share in draining one queue.
type Worker struct {
	cfg  Config
	name string        // among the live workers
	ttl  time.Duration // of a claim and of the lock

	wake     chan struct{} // the queue may have changed
	freed    chan struct{} // there may be room for another claim
	finished chan struct{} // there are results to store

	drainState
	reportState
	// The finish loop alone uses this.
	unsettled []result

	// loads is the parent context of every load; it outlives Run's by the grace.
	loads    context.Context
	starting sync.WaitGroup // claims between their pop and their tasks

	mu      sync.Mutex
	claims  map[string]*claim
	ready   [lane.Count][]*task
	active  map[*task]struct{}
	doubted []*task
	results []result
	slots   gate.Slots
	// calls counts the tasks that are active, ready or about to be.
	calls    [lane.Count]int
	loading  int // ids claimed and not yet loaded
	holding  int // ids claimed and not yet settled
	unstored int // bytes of the values that are loaded and not yet stored
	stopping bool
	// loadTime is a moving average over the tasks that succeeded.
	loadTime time.Duration
	// No id is claimed before restUntil, after the store refused a step.
	restUntil time.Time
	fullAt    time.Time
	progress
}

// claim is a queue.Claim while any of its ids is unsettled.
type claim struct {
	queue.Claim
	ctx       context.Context
	taken     time.Time
	confirmed time.Time // when its deadline was last set
	unsettled int
	// trial lets its one id through to a source that is failing.
	trial        bool
	stopRenewing func()
}

// New returns a worker. It starts nothing.
func New(cfg Config) *Worker {
	return &Worker{
		cfg: cfg, name: rand.Text()[:10], ttl: cfg.Queue.Config().ClaimTTL,
		wake: make(chan struct{}, 1), freed: make(chan struct{}, 1), finished: make(chan struct{}, 1),
		claims: map[string]*claim{}, active: map[*task]struct{}{},
	}
}

// Wake makes the worker look at the queue now rather than at its next turn.
func (w *Worker) Wake() { sleep.Wake(w.wake) }

// Run works until ctx ends. It then claims no more, gives the loads under way
// their grace, and hands back the rest. Call it once.
func (w *Worker) Run(ctx context.Context) {
	// Bookkeeping must outlive ctx. The store's deadlines bound each step of it.
	keep := context.WithoutCancel(ctx)
	var cancelLoads context.CancelFunc
	w.loads, cancelLoads = context.WithCancel(keep)
	defer cancelLoads()

	chores, stopChores := context.WithCancel(keep)
	var wg sync.WaitGroup
	wg.Go(func() { w.finishLoop(chores) })
	wg.Go(func() { w.tendLoop(chores) })
	wg.Go(func() { w.followGate(chores) })

	q := w.cfg.Queue.Config()
	w.watch = wakeup.Start(q.Store, q.Key, w.Wake)
	defer w.watch.Close()
	w.drain(ctx)

	w.mu.Lock()
	w.stopping = true
	w.handBackReady(func(*task) bool { return true })
	w.judge()
	w.mu.Unlock()
	w.unlock(keep)
	w.starting.Wait()
	w.awaitLoads(keep)
	cancelLoads()
	stopChores()
	wg.Wait()

	if err := w.finish(keep); err != nil {
		w.cfg.Logger.Warn("could not hand back ids; another worker takes them when their claim expires", "error", err)
	}
	w.summarize(true)
	_ = w.announce(keep, "") // a report that stays expires in seconds
}

// awaitLoads waits out the grace, and hands back the ids of loads that outlast it.
func (w *Worker) awaitLoads(ctx context.Context) {
	end := time.Now().Add(w.cfg.Grace)
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.active) > 0 && time.Until(end) > 0 {
		w.mu.Unlock()
		sleep.OrWake(ctx, time.Until(end), w.freed)
		w.mu.Lock()
	}
	for t := range w.active {
		w.deactivate(t)
		w.handBack(t)
	}
}
