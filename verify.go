package recalc

import (
	"context"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/verify"
	"github.com/recalc/recalc/status"
)

// longestGrace is the most time that Verify allows between a change and its request.
const longestGrace = 5 * time.Second

// Verify compares stored values with the source, as background work, and changes
// nothing. It takes sample ids at random, or with 0 all of them. An id that is
// changing meanwhile is not a difference. progress may be nil.
func (a *Aggregate) Verify(ctx context.Context, sample int, progress func(status.Verification)) (status.Verification, error) {
	if err := a.checkOwner(ctx); err != nil {
		return status.Verification{}, err
	}
	live := a.live.Load()
	return verify.Run(ctx, verify.Config{
		Entries: a.entries, Queue: a.queue, Roster: a.roster, List: a.listing(), Materialize: a.cfg.Materialize,
		Source: load.Func(func(ctx context.Context, ids []string) []load.Result {
			ctx, cancel := context.WithTimeout(a.source.Background(ctx), a.cfg.LoadTimeout)
			defer cancel()
			return a.source.Load(ctx, ids)
		}),
		BulkSize: a.cfg.BulkSize, Concurrency: live.Concurrency, Grace: min(live.MaxStale, longestGrace),
		Sample: sample, Progress: progress,
	})
}
