package sweep

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/status"
)

// settledRate is how long a pass must have run before its rate says when it will end.
const settledRate = 10 * time.Second

// Describe adds the pass and its warnings to q, which already has the queue's
// counts and rate. idsPerSecond is the most that the source's rate allows, or 0.
func (s *Sweeper) Describe(ctx context.Context, q *status.Queue, shared fleet.Record, idsPerSecond float64) error {
	rec, err := s.cfg.Roster.record(ctx, "read")
	if err != nil {
		return err
	}
	warn := func(kind, format string, args ...any) {
		q.Warnings = append(q.Warnings, status.Warning{Kind: kind, Message: fmt.Sprintf(format, args...)})
	}
	if rec.Skipped > 0 && s.cfg.List != nil {
		warn("ids_left_out", "The sweep left out %d listed ids that form no key, and they get no value. Change the aggregate's ids, or the listing. The first: %s", rec.Skipped, rec.SkippedWhy)
	}
	pass, ttl := progress(rec, q), s.cfg.TTL()
	behind := s.cfg.Materialize && rec.Materialized && rec.behind(pass, ttl, idsPerSecond)
	if behind {
		warn("pass_too_slow", "The %d values cannot all be recomputed within the ttl of %s, so some are older than that. Raise the source's rate or the concurrency, use bulk calls, or lengthen the ttl.", rec.size, ttl)
	}
	if s.cfg.Materialize && rec.TooSmall {
		warn("store_too_small", "The store evicts materialized values as fast as they are loaded, and %d of %d are missing. Raise its maxmemory; they then come back by themselves.", rec.Missing, rec.size)
	}

	// The routine pass never stops, so it is shown only when something is wrong with it.
	switch reason := s.cause(rec, shared); {
	case reason == switchedOff, reason != "" && !rec.urgent():
		q.Pass = &status.Pass{Reason: reason, StartedAt: time.UnixMilli(rec.now).UTC(), Listing: true, Total: rec.size, LastError: rec.Error}
	case s.cfg.List != nil && (rec.urgent() || rec.Error != "" || behind):
		q.Pass = pass
	case rec.Refilled > 0 && !rec.TooSmall && rec.RefillLeft+q.Background > 0:
		q.Pass = &status.Pass{
			Reason: valuesLost, StartedAt: time.UnixMilli(rec.Searched).UTC(),
			Total: rec.Refilled, Done: max(rec.Refilled-rec.RefillLeft-q.Background, 0),
		}
	}
	return nil
}

func progress(rec record, q *status.Queue) *status.Pass {
	p := &status.Pass{
		Reason: rec.Reason, StartedAt: time.UnixMilli(rec.Started).UTC(), Listing: rec.Owed, LastError: rec.Error,
		Total: rec.size,
	}
	if !rec.Materialized {
		p.Total = max(rec.size, rec.Fed) // the roster goes once every id is queued
	}
	p.Done = max(min(rec.Fed, p.Total)-q.Background, 0)
	if q.DrainRate > 0 && q.Stuck == "" && p.Done < p.Total {
		p.SecondsLeft = new(math.Ceil(float64(p.Total-p.Done) / q.DrainRate))
	}
	return p
}

// behind reports whether passes take longer than the ttl, or are about to.
func (rec record) behind(p *status.Pass, ttl time.Duration, idsPerSecond float64) bool {
	ran := time.Duration(rec.now-rec.Started) * time.Millisecond
	switch {
	case rec.size == 0:
		return false
	case ran > ttl, rec.Late > 1, idsPerSecond > 0 && float64(rec.size)/idsPerSecond > ttl.Seconds():
		return true
	}
	return rec.urgent() && ran > settledRate && p.Done > 0 && ran.Seconds()*float64(p.Total)/float64(p.Done) > ttl.Seconds()
}
