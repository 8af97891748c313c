package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/sleep"
)

const (
	// A queue is looked at once a window, within these bounds, so that a worker
	// learns of a window in time to wake at its end.
	shortestLook = 25 * time.Millisecond
	longestLook  = 250 * time.Millisecond
	// queuesPerPoll keeps one command well under a millisecond.
	queuesPerPoll = 100
)

// LookEvery returns how often to look at a queue that has this window.
func LookEvery(window time.Duration) time.Duration {
	return min(max(window, shortestLook), longestLook)
}

// wakes reports whether an add wakes a worker in another process. A longer
// window ends after the next look anyway, and one command cannot block on keys
// of several slots.
func (q *Queue) wakes(window time.Duration) bool {
	return window < longestLook && !q.cfg.Store.Slotted()
}

// watchers holds one watcher for each store that has a watched queue.
var watchers = struct {
	sync.Mutex
	of map[*store.Store]*watcher
}{of: map[*store.Store]*watcher{}}

// watcher watches all of a process's queues on one store at once, so that an
// idle queue costs next to nothing. The mutex of watchers guards its watches.
type watcher struct {
	store   *store.Store
	watches map[*Watch]struct{}
	stop    context.CancelFunc
}

// Watch tells one worker when its queue may have work.
type Watch struct {
	queue *Queue
	wake  func()

	idle   bool
	window time.Duration
}

// Watch calls wake when a short window opens, and when an idle queue gets an id
// in any way, until Close.
func (q *Queue) Watch(wake func()) *Watch {
	watchers.Lock()
	defer watchers.Unlock()
	all := watchers.of[q.cfg.Store]
	if all == nil {
		ctx, stop := context.WithCancel(context.Background())
		all = &watcher{store: q.cfg.Store, watches: map[*Watch]struct{}{}, stop: stop}
		watchers.of[q.cfg.Store] = all
		go all.poll(ctx)
		go all.listen(ctx)
	}
	w := &Watch{queue: q, wake: wake, window: longestLook}
	all.watches[w] = struct{}{}
	return w
}

// Set says whether the queue holds no work, and what its window is.
func (w *Watch) Set(idle bool, window time.Duration) {
	watchers.Lock()
	defer watchers.Unlock()
	w.idle, w.window = idle, window
}

// Close ends the watch.
func (w *Watch) Close() {
	watchers.Lock()
	defer watchers.Unlock()
	all := watchers.of[w.queue.cfg.Store]
	if delete(all.watches, w); len(all.watches) == 0 {
		all.stop()
		delete(watchers.of, all.store)
	}
}

func (all *watcher) matching(match func(*Watch) bool) []*Watch {
	watchers.Lock()
	defer watchers.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(all.watches)), func(w *Watch) bool { return !match(w) })
}

// poll asks whether the idle queues are still empty. Only that finds an id which
// another program has added.
func (all *watcher) poll(ctx context.Context) {
	size := queuesPerPoll
	if all.store.Slotted() {
		size = 1
	}
	var lastOfAll time.Time
	for ctx.Err() == nil {
		pause, everyOne := longestLook, time.Since(lastOfAll) >= longestLook
		if everyOne {
			lastOfAll = time.Now()
		}
		idle := all.matching(func(w *Watch) bool {
			pause = min(pause, LookEvery(w.window))
			return w.idle && (everyOne || w.window < longestLook)
		})
		for _, w := range all.withWork(ctx, all.withWork(ctx, idle, size), 1) {
			w.wake()
		}
		sleep.For(ctx, pause)
	}
}

// withWork asks about the queues in groups of size, and returns the groups that hold an id.
func (all *watcher) withWork(ctx context.Context, watches []*Watch, size int) (found []*Watch) {
	groups := slices.Collect(slices.Chunk(watches, size))
	calls := make([]*store.Call, len(groups))
	for i, group := range groups {
		var keys []string
		for _, w := range group {
			keys = append(keys, w.queue.work...)
		}
		calls[i] = all.store.Command("exists", keys)
	}
	_ = store.Run(ctx, calls...) // a worker meets the same error, and reports it
	for i, call := range calls {
		if n, err := call.Int(); n > 0 || err != nil {
			found = append(found, groups[i]...)
		}
	}
	return found
}

// listen blocks on the wake lists of the queues whose windows are short. Where
// the server or its ACL refuses that, polling does the job a little later.
func (all *watcher) listen(ctx context.Context) {
	for ctx.Err() == nil {
		short := all.matching(func(w *Watch) bool { return w.queue.wakes(w.window) })
		if len(short) == 0 {
			sleep.For(ctx, longestLook)
			continue
		}
		keys := make([]string, len(short))
		for i, w := range short {
			keys[i] = w.queue.wake
		}
		popped, err := all.store.Client().BLPop(ctx, time.Second, keys...).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			sleep.For(ctx, 5*time.Second)
		}
		for _, w := range short {
			if err == nil && w.queue.wake == popped[0] {
				w.wake()
			}
		}
	}
}
