package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/gate"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/sleep"
)

// task is one call of the source. It is ready, then active, and after a failure
// in doubt, until the gate knows whether the source works.
type task struct {
	claim  *claim
	lane   lane.Lane
	leases []entries.Lease
	// half is set for a part of a call that failed.
	half bool
	// at is when the task entered its present state.
	at     time.Time
	failed []load.Result
}

// result is an id whose load is over, or will not happen.
type result struct {
	claim *claim
	lease entries.Lease
	// Its outcome is Done for a value that is yet to be stored.
	outcome.Decision
	value []byte
	took  time.Duration
}

// The caller of each method in this file, but for run, holds w.mu.

// offer makes a task ready.
func (w *Worker) offer(t *task) {
	if t.at = time.Now(); w.stopping {
		w.handBack(t)
		return
	}
	w.calls[t.lane]++
	w.ready[t.lane] = append(w.ready[t.lane], t)
}

// startTasks starts a goroutine for each ready task that may run.
func (w *Worker) startTasks() {
	for t := w.nextTask(); t != nil; t = w.nextTask() {
		go w.run(t)
	}
}

// nextTask makes the next ready task active, if one may run. While the source is
// failing, only a trial may.
func (w *Worker) nextTask() *task {
	tripped := w.cfg.Gate.Tripped()
	next := func(l lane.Lane) int {
		return slices.IndexFunc(w.ready[l], func(t *task) bool { return !tripped || t.claim.trial })
	}
	l, ok := w.slots.Take(w.cfg.Limits().Concurrency, func(l lane.Lane) bool { return next(l) >= 0 })
	if !ok {
		return nil
	}
	ready, at := w.ready[l], next(l)
	t := ready[at]
	ready[at], ready[0], w.ready[l] = ready[0], nil, ready[1:]
	t.at = time.Now()
	w.active[t] = struct{}{}
	return t
}

// run calls the source for t, and then for one ready task after another.
func (w *Worker) run(t *task) {
	for t != nil {
		ids := make([]string, len(t.leases))
		for i, l := range t.leases {
			ids[i] = l.ID
		}
		ctx, cancel := context.WithTimeout(t.claim.ctx, w.cfg.LoadTimeout)
		results, took := w.cfg.Gate.Call(ctx, t.lane, ids)
		cancel()

		w.mu.Lock()
		if _, wanted := w.active[t]; wanted {
			w.loaded(t, results, took)
			t = w.nextTask()
			w.startTasks()
		} else {
			t = nil // it was given up on, and its slot with it
		}
		w.mu.Unlock()
	}
}

func (w *Worker) deactivate(t *task) {
	delete(w.active, t)
	w.slots.Give(t.lane)
	w.calls[t.lane]--
	if w.stopping || w.room(t.lane, w.cfg.BatchSize+w.calls[t.lane]) > 0 {
		sleep.Wake(w.freed)
	}
}

// loaded ends an active task.
func (w *Worker) loaded(t *task, results []load.Result, took time.Duration) {
	w.deactivate(t)
	if gate.Succeeded(results) < 0 {
		t.at, t.failed = time.Now(), results
		w.loading -= len(t.leases)
		w.doubted = append(w.doubted, t)
		w.judge()
		return
	}
	w.loadTime = cmp.Or(w.loadTime, time.Since(t.at))
	w.loadTime += (time.Since(t.at) - w.loadTime) / 8
	for i, r := range results {
		w.conclude(result{t.claim, t.leases[i], outcome.OfLoad(1, r.Err, gate.Works), r.Value, took})
	}
}

// judge ends the failed tasks for which the gate can tell how the source was doing.
func (w *Worker) judge() {
	w.doubted = slices.DeleteFunc(w.doubted, func(t *task) bool {
		verdict := gate.Unknown
		if outcome.NeedsVerdict(t.failed[0].Err) && !w.stopping {
			verdict = w.cfg.Gate.Verdict(t.at)
		}
		if verdict == gate.Undecided {
			return false
		}
		n := len(t.leases)
		if w.loading += n; outcome.Halves(n, t.failed[0].Err, verdict) {
			w.offer(&task{claim: t.claim, lane: lane.Retry, leases: t.leases[:n/2], half: true})
			w.offer(&task{claim: t.claim, lane: lane.Retry, leases: t.leases[n/2:], half: true})
			return true
		}
		for i, l := range t.leases {
			w.conclude(result{claim: t.claim, lease: l, Decision: outcome.OfLoad(n, t.failed[i].Err, verdict)})
		}
		return true
	})
}

// handBackReady gives up the ready tasks that match.
func (w *Worker) handBackReady(match func(*task) bool) {
	for l := range w.ready {
		w.ready[l] = slices.DeleteFunc(w.ready[l], func(t *task) bool {
			if !match(t) {
				return false
			}
			w.calls[l]--
			w.handBack(t)
			return true
		})
	}
}

func (w *Worker) handBack(t *task) {
	for _, l := range t.leases {
		w.conclude(result{claim: t.claim, lease: l, Outcome: outcome.Back})
	}
}

// conclude passes an id on to be stored and settled.
func (w *Worker) conclude(r result) {
	w.results = append(w.results, r)
	w.loading--
	w.unstored += len(r.value)
	if n := len(w.results); n == 1 || n == w.cfg.BatchSize || w.loading == 0 {
		sleep.Wake(w.finished)
	}
}
