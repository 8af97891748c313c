package worker

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/status"
)

// report is what a worker tells the fleet about itself.
type report struct {
	// Rate is ids done a second, and Freshness the seconds that the latest took.
	Rate      float64       `json:"rate"`
	Freshness float64       `json:"freshness"`
	StoreFull bool          `json:"storeFull"`
	Source    status.Source `json:"source"`
	// Good is an id that loaded, for a new replica to probe with.
	Good string `json:"good"`
}

// reportState belongs to the tend loop alone.
type reportState struct {
	reported   time.Time
	lastReport string
	// history is Done at the last few reports.
	history []sample
}

type sample struct {
	at   time.Time
	done int64
}

// report tells the fleet of this worker, if that is due. A new error goes out at once.
func (w *Worker) report(ctx context.Context) {
	r := report{Source: w.cfg.Gate.State(), Good: w.cfg.Gate.GoodID()}
	if at := r.Source.LastErrorAt; time.Since(w.reported) < reportEvery && (at == nil || at.Before(w.reported)) {
		return
	}
	w.summarize(false)
	r.Source.LastError = outcome.Clip(r.Source.LastError)
	w.mu.Lock()
	done := w.stats.Done
	r.Freshness, r.StoreFull = w.freshness.Round(time.Millisecond).Seconds(), time.Since(w.fullAt) < 3*reportEvery
	w.mu.Unlock()
	if len(w.history) > 0 {
		r.Rate = math.Round(float64(done-w.history[0].done)/time.Since(w.history[0].at).Seconds()*100) / 100
	}
	text, _ := json.Marshal(r) // a report always encodes
	if string(text) == w.lastReport && time.Since(w.reported) < idleReportEvery {
		return
	}
	w.history = append(w.history[max(len(w.history)-9, 0):], sample{time.Now(), done})
	w.reported, w.lastReport = time.Now(), string(text)
	if w.announce(ctx, string(text)) != nil {
		w.lastReport = "" // the next may get through
	}
	if r.Good == "" && r.Source.LastError != "" {
		others, _ := w.reports(ctx) // likewise
		for _, other := range others {
			if w.cfg.IDs.Allows(other.Good) {
				w.cfg.Gate.Suggest(other.Good)
			}
		}
	}
}

// reports returns those of the live workers, skipping any that it cannot read.
func (w *Worker) reports(ctx context.Context) ([]report, error) {
	texts, err := w.announced(ctx)
	reports := make([]report, 0, len(texts))
	for _, text := range texts {
		var r report
		if json.Unmarshal([]byte(text), &r) == nil && math.Abs(r.Rate) <= math.MaxFloat32 { // more would overflow a sum
			reports = append(reports, r)
		}
	}
	return reports, err
}

// Fleet adds to q what the live workers report, and says whether any finds the store full.
func (w *Worker) Fleet(ctx context.Context, q *status.Queue) (storeFull bool, err error) {
	reports, err := w.reports(ctx)
	q.Workers, q.Source.State = len(reports), status.SourceOK
	// This replica's readers may know more of the source than it has reported yet.
	for _, r := range append(reports, report{Source: w.cfg.Gate.State()}) {
		storeFull = storeFull || r.StoreFull
		q.DrainRate += r.Rate
		if r.Rate > 0 || q.FreshnessSeconds == 0 {
			q.FreshnessSeconds = r.Freshness
		}
		if r.Source.State != status.SourceOK {
			q.Source.State = r.Source.State
		}
		if at := r.Source.LastErrorAt; at != nil && (q.Source.LastErrorAt == nil || at.After(*q.Source.LastErrorAt)) {
			q.Source.LastError, q.Source.LastErrorAt = outcome.Clip(r.Source.LastError), at
		}
	}
	q.DrainRate = math.Round(q.DrainRate*100) / 100
	return storeFull, err
}
