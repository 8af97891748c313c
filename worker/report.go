package worker

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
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
	Parked    int64
	// DeadDropped counts the oldest dead ids, dropped to stay within the cap.
	DeadDropped int64
	// TooSlow counts loads that could not be stored because the id changed and
	// they took longer than MaxStale.
	TooSlow int64
}

// summaryEvery is how often a drain that goes on and on is summarized.
const summaryEvery = 10 * time.Second

// progress is the worker's account of itself, guarded by Worker.mu.
type progress struct {
	stats     Stats
	freshness time.Duration
	// history is Done at the last few reports.
	history []sample

	// The drain that is yet to be summarized.
	began, ended time.Time
	before       Stats
	lastError    error
}

type sample struct {
	at   time.Time
	done int64
}

// Report is what a worker tells the fleet about itself.
type Report struct {
	// Rate is ids done a second, and Freshness the seconds that the latest took.
	Rate      float64       `json:"rate"`
	Freshness float64       `json:"freshness"`
	StoreFull bool          `json:"storeFull"`
	Source    status.Source `json:"source"`
	// Good is an id that loaded, for a new replica to probe with.
	Good string `json:"good"`
}

// ParseReports reads what queue.Reports returns, skipping what it cannot.
func ParseReports(texts []string) []Report {
	reports := make([]Report, 0, len(texts))
	for _, text := range texts {
		var r Report
		if json.Unmarshal([]byte(text), &r) == nil && math.Abs(r.Rate) <= math.MaxFloat32 { // more would overflow a sum
			reports = append(reports, r)
		}
	}
	return reports
}

// Stats returns the counts so far.
func (w *Worker) Stats() Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats
}

func (w *Worker) report(ctx context.Context) {
	r := Report{Source: w.cfg.Source.State(), Good: w.cfg.Source.GoodID()}
	r.Source.LastError = queue.Clip(r.Source.LastError)
	w.mu.Lock()
	w.history = append(w.history[max(len(w.history)-10, 0):], sample{time.Now(), w.stats.Done})
	if first := w.history[0]; len(w.history) > 1 {
		r.Rate = math.Round(float64(w.stats.Done-first.done)/time.Since(first.at).Seconds()*100) / 100
	}
	r.Freshness = w.freshness.Round(time.Millisecond).Seconds()
	r.StoreFull = time.Since(w.fullAt) < 3*queue.ReportEvery
	w.mu.Unlock()

	text, _ := json.Marshal(r)                        // a Report always encodes
	fleet, _ := w.cfg.Queue.Report(ctx, string(text)) // the next report may get through
	if r.Good == "" && r.Source.LastError != "" {
		for _, other := range ParseReports(fleet) {
			if w.cfg.IDs.Allows(other.Good) {
				w.cfg.Source.Suggest(other.Good)
			}
		}
	}
}

func (p *progress) noteClaim(c *claim) {
	if p.began.IsZero() {
		p.began = c.taken
	}
	if c.Expiries > 0 {
		p.stats.Recovered += int64(len(c.IDs))
	}
}

func (p *progress) noteError(err error) { p.lastError = err }

func (p *progress) noteResult(r result) {
	switch r.outcome {
	case queue.Done:
		p.stats.Done++
	case queue.Failed, queue.Deferred:
		p.stats.Failed++
		p.noteError(r.err)
	case queue.Again, queue.Back:
		p.stats.Returned++
	}
}

// noteSettled logs the ids that were parked, in one line.
func (w *Worker) noteSettled(s queue.Settled, verdicts []queue.Verdict) {
	w.mu.Lock()
	w.stats.Parked += int64(len(s.Parked))
	w.stats.DeadDropped += int64(s.Dropped)
	w.ended = time.Now()
	w.mu.Unlock()
	if len(s.Parked) > 0 {
		first := verdicts[slices.IndexFunc(verdicts, func(v queue.Verdict) bool { return v.ID == s.Parked[0] })]
		w.cfg.Logger.Warn("parked ids as dead", "count", len(s.Parked), "first", queue.Clip(first.ID),
			"error", queue.Clip(first.Error), "oldestDropped", s.Dropped)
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
		log.Warn("drained with failures", "lastError", queue.Clip(err.Error()))
	} else {
		log.Info("drained")
	}
}
