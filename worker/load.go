package worker

import (
	"context"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/queue"
)

// result is an id whose load is over, or will not happen.
type result struct {
	claim *claim
	lease entries.Lease
	// outcome is Done for a value that is yet to be stored.
	outcome queue.Outcome
	value   []byte
	err     error
	took    time.Duration
}

// addRunners starts a goroutine for each ready task that may run. The caller holds w.mu.
func (w *Worker) addRunners() {
	for range min(w.cfg.Limits().Concurrency-w.runners, len(w.ready)) {
		w.runners++
		go w.runTasks()
	}
}

// runTasks calls the source for one ready task after another.
func (w *Worker) runTasks() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t := w.nextTask(); t != nil; t = w.nextTask() {
		w.mu.Unlock()
		ids := make([]string, len(t.leases))
		for i, l := range t.leases {
			ids[i] = l.ID
		}
		ctx, cancel := context.WithTimeout(t.claim.ctx, w.cfg.LoadTimeout)
		results := w.cfg.Source.Load(ctx, ids)
		cancel()
		w.mu.Lock()
		if _, wanted := w.active[t]; !wanted {
			return // given up on, and no longer counted as a runner
		}
		w.loaded(t, results)
	}
	w.runners--
}

// nextTask starts the next ready task, if it may run. The caller holds w.mu.
func (w *Worker) nextTask() *task {
	if len(w.ready) > 0 && !w.cfg.Source.Closed() {
		w.handBackReady(func(t *task) bool { return !t.trial })
	}
	if len(w.ready) == 0 || w.runners > w.cfg.Limits().Concurrency {
		return nil
	}
	t := w.ready[0]
	w.ready[0], w.ready = nil, w.ready[1:]
	t.at = time.Now()
	w.active[t] = struct{}{}
	return t
}

// loaded ends an active task. The caller holds w.mu.
func (w *Worker) loaded(t *task, results []load.Result) {
	delete(w.active, t)
	took := time.Since(t.at)
	if w.loadTime == 0 {
		w.loadTime = took
	}
	w.loadTime += (took - w.loadTime) / 8
	for i, r := range results {
		outcome := queue.Done
		if load.RefusalOf(r.Err).Excused {
			outcome = queue.Deferred
		} else if r.Err != nil {
			outcome = queue.Failed
		}
		w.conclude(result{t.claim, t.leases[i], outcome, r.Value, r.Err, took})
	}
}

// handBackReady gives up the ready tasks that match. The caller holds w.mu.
func (w *Worker) handBackReady(match func(*task) bool) {
	w.ready = slices.DeleteFunc(w.ready, func(t *task) bool {
		if !match(t) {
			return false
		}
		w.handBack(t)
		return true
	})
}

func (w *Worker) handBack(t *task) {
	for _, l := range t.leases {
		w.conclude(result{claim: t.claim, lease: l, outcome: queue.Back})
	}
}

// conclude passes an id on to be stored and settled. The caller holds w.mu.
func (w *Worker) conclude(r result) {
	w.results = append(w.results, r)
	w.loading--
	w.unstored += len(r.value)
	if n := len(w.results); n == 1 || n == w.cfg.BatchSize || w.loading == 0 {
		sleep.Wake(w.finished)
	}
	if w.stopping || w.room() > 0 {
		sleep.Wake(w.freed)
	}
}
