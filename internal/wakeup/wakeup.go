// Package wakeup tells workers when their queues may have work. It asks about all
// of a store's queues at once, so that an idle queue costs next to nothing.
package wakeup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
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

// Pushed reports whether an add wakes a worker in another process, by pushing to
// the queue's wake list. A longer window ends after the next look anyway, and one
// command cannot block on keys of several slots.
func Pushed(s *store.Store, window time.Duration) bool {
	return window < longestLook && !s.Slotted()
}

// watcher serves every Watch of one store.
type watcher struct {
	store *store.Store

	mu      sync.Mutex // also guards what Set changes
	watches map[*Watch]struct{}
}

// Watch tells one worker when its queue may have work.
type Watch struct {
	all   *watcher
	leave func()
	wake  func()
	// work is the keys that hold unfinished ids, and list the one that an add pushes to.
	work []string
	list string

	idle   bool
	window time.Duration
}

// Start watches the queue whose pending set is key, until Close. It calls wake when
// a short window opens, and when an idle queue gets an id in any way.
func Start(s *store.Store, key string, wake func()) *Watch {
	w := &Watch{wake: wake, work: []string{key}, list: keys.Sibling(key, "wake"), window: longestLook}
	for _, role := range []string{"due", "running", "retrying", "background"} {
		w.work = append(w.work, keys.Sibling(key, role))
	}
	w.all, w.leave = s.Share("wakeup", func() (*watcher, func()) { return startWatcher(s) })
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	w.all.watches[w] = struct{}{}
	return w
}

// startWatcher returns a watcher that runs until stop, which waits for its end.
func startWatcher(s *store.Store) (all *watcher, stop func()) {
	all = &watcher{store: s, watches: map[*Watch]struct{}{}}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { all.poll(ctx) })
	wg.Go(func() { all.listen(ctx) })
	return all, func() {
		cancel()
		wg.Wait()
	}
}

// Set says whether the queue holds no work, and what its window is.
func (w *Watch) Set(idle bool, window time.Duration) {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	w.idle, w.window = idle, window
}

// Close ends the watch. Once the store's last one is closed, no goroutine is left.
func (w *Watch) Close() {
	w.all.mu.Lock()
	delete(w.all.watches, w)
	w.all.mu.Unlock()
	w.leave()
}

func (all *watcher) matching(match func(*Watch) bool) []*Watch {
	all.mu.Lock()
	defer all.mu.Unlock()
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
		var work []string
		for _, w := range group {
			work = append(work, w.work...)
		}
		calls[i] = all.store.Command("exists", work)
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
		if len(all.pushedTo()) == 0 {
			sleep.For(ctx, longestLook)
		} else if all.block(ctx) != nil {
			sleep.For(ctx, 5*time.Second)
		}
	}
}

func (all *watcher) pushedTo() []*Watch {
	return all.matching(func(w *Watch) bool { return Pushed(all.store, w.window) })
}

// block goes on until there is an error, or no short window. It has a client of its
// own, because only closing that interrupts a blocked command.
func (all *watcher) block(ctx context.Context) error {
	client := all.store.NewClient()
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	for short := all.pushedTo(); len(short) > 0; short = all.pushedTo() {
		lists := make([]string, len(short))
		for i, w := range short {
			lists[i] = w.list
		}
		popped, err := client.BLPop(ctx, time.Second, lists...).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		for _, w := range short {
			if err == nil && w.list == popped[0] {
				w.wake()
			}
		}
	}
	return nil
}
