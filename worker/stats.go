package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/queue"
)

// Stats counts what one worker has done, by id.
type Stats struct {
	// Done ids have a fresh value stored.
	Done int64
	// Failed counts loads that failed, whoever was at fault.
	Failed int64
	// Returned ids went back to the queue unfinished, with no failure.
	Returned int64
	// Recovered ids were taken over from an expired claim.
	Recovered int64
	// Parked ids have used up their attempts, and are dead.
	Parked int64
	// DeadDropped counts the oldest dead ids, dropped to stay within the cap.
	DeadDropped int64
	// TooSlow counts loads that could not be stored because the id changed and
	// they took longer than MaxStale.
	TooSlow int64
}

// summaryEvery is how often a drain that goes on and on is summarized.
const summaryEvery = 10 * time.Second

// progress is what the worker has done, guarded by Worker.mu.
type progress struct {
	stats     Stats
	freshness time.Duration

	// The drain that is yet to be summarized.
	began, ended time.Time
	before       Stats
	lastError    error
}

// Stats returns the counts so far.
func (w *Worker) Stats() Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats
}

func (p *progress) noteClaim(c *claim) {
	if p.began.IsZero() {
		p.began = c.taken
	}
	if c.Expiries > 0 {
		p.stats.Recovered += int64(len(c.IDs))
	}
}

func (p *progress) noteResult(r result) {
	switch r.Outcome {
	case outcome.Done:
		p.stats.Done++
	case outcome.Failed, outcome.Unexplained, outcome.Excused, outcome.Outage:
		p.stats.Failed++
		p.lastError = r.Err
	case outcome.Again, outcome.Back:
		p.stats.Returned++
	}
}

// noteSettled logs the ids that died, in one line.
func (w *Worker) noteSettled(s queue.Settled, verdicts []queue.Verdict) {
	w.mu.Lock()
	w.stats.Parked += int64(len(s.Died))
	w.stats.DeadDropped += int64(s.Forgotten)
	w.ended = time.Now()
	w.mu.Unlock()
	if len(s.Died) > 0 {
		first := verdicts[slices.IndexFunc(verdicts, func(v queue.Verdict) bool { return v.ID == s.Died[0] })]
		w.cfg.Logger.Warn("ids are dead", "count", len(s.Died), "first", outcome.Clip(first.ID),
			"error", outcome.Clip(first.Error), "forgotten", s.Forgotten)
	}
}

// summarize logs one line for a drain that is over, or has gone on for long.
// Trials of a failing source do not end a drain, or each would get a line.
func (w *Worker) summarize(last bool) {
	w.mu.Lock()
	now, before, began, err := w.stats, w.before, w.began, w.lastError
	over := w.holding == 0 && now.Done > before.Done
	if began.IsZero() || (!last && !over && time.Since(began) < summaryEvery) {
		w.mu.Unlock()
		return
	}
	took := w.ended.Sub(began)
	w.before, w.began, w.lastError = now, time.Time{}, nil
	if w.holding > 0 {
		took, w.began = time.Since(began), time.Now()
	}
	w.mu.Unlock()

	log := w.cfg.Logger.With("done", now.Done-before.Done, "failed", now.Failed-before.Failed,
		"returned", now.Returned-before.Returned, "recovered", now.Recovered-before.Recovered,
		"took", took.Round(time.Millisecond).String())
	if panicked, ok := errors.AsType[*load.PanicError](err); ok {
		log = log.With("stack", string(panicked.Stack))
	}
	if err != nil {
		log.Warn("drained with failures", "lastError", outcome.Clip(err.Error()))
	} else {
		log.Info("drained")
	}
}
