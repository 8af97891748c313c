package entries

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/recalc/recalc/internal/traceid"
)

// Stats counts one process's reads by what became of them.
type Stats struct {
	Hits         int64
	NegativeHits int64
	Misses       int64
	// Bypasses are no-cache reads.
	Bypasses int64
	// Joined are reads, counted elsewhere too, that were answered by another's load.
	Joined int64
	// Skipped are reads that could not use the cache: the store failed, or the
	// id forms no key.
	Skipped int64
	// RefusedFills are loads, a worker's included, that were not stored because
	// their lease was gone.
	RefusedFills int64
}

type outcome int

const (
	hit outcome = iota
	negativeHit
	miss
	bypass
	joined
	skipped
	refusedFill
	unannounced
)

var outcomeNames = [...]string{"hit", "negative-hit", "miss", "bypass", "joined", "skipped", "refused-fill", "changed-with-no-request"}

type counts [len(outcomeNames)]atomic.Int64

// Stats returns the counts so far.
func (e *Entries) Stats() Stats {
	c := &e.counts
	return Stats{
		Hits: c[hit].Load(), NegativeHits: c[negativeHit].Load(), Misses: c[miss].Load(),
		Bypasses: c[bypass].Load(), Joined: c[joined].Load(), Skipped: c[skipped].Load(),
		RefusedFills: c[refusedFill].Load(),
	}
}

// Unannounced counts the values that background work found changed, with no request for them.
func (e *Entries) Unannounced() int64 { return e.counts[unannounced].Load() }

// Plus adds two sets of counts.
func (s Stats) Plus(o Stats) Stats {
	return Stats{
		s.Hits + o.Hits, s.NegativeHits + o.NegativeHits, s.Misses + o.Misses, s.Bypasses + o.Bypasses,
		s.Joined + o.Joined, s.Skipped + o.Skipped, s.RefusedFills + o.RefusedFills,
	}
}

// CountHit counts a read that was answered with value, which is nil for an absence.
func (e *Entries) CountHit(ctx context.Context, id string, value []byte) {
	if value == nil {
		e.count(ctx, negativeHit, id)
	} else {
		e.count(ctx, hit, id)
	}
}

func (e *Entries) count(ctx context.Context, o outcome, id string) {
	e.counts[o].Add(1)
	if e.cfg.Logger.Enabled(ctx, slog.LevelDebug) {
		e.cfg.Logger.DebugContext(ctx, "cache", "outcome", outcomeNames[o], "key", e.key(id), "traceId", traceid.From(ctx))
	}
}
