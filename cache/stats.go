package cache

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
)

var outcomeNames = [...]string{"hit", "negative-hit", "miss", "bypass", "joined", "skipped", "refused-fill"}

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

func (e *Entries) count(ctx context.Context, o outcome, id string) {
	e.counts[o].Add(1)
	if e.cfg.Logger.Enabled(ctx, slog.LevelDebug) {
		e.cfg.Logger.DebugContext(ctx, "cache", "outcome", outcomeNames[o], "key", e.key(id), "traceId", traceid.From(ctx))
	}
}
