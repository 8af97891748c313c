// Package reconcile repairs, on a schedule, what requests alone would miss:
// records of a queue that disagree, work that nobody drains, and dead ids that
// were forgotten.
//
// Unstable: recalc assembles this package, whose API may change in any release.
package reconcile

import (
	"context"
	"log/slog"
	"time"

	"github.com/recalc/recalc/internal/schedule"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/queue"
)

// startOverPause keeps ids that go on failing from starting their aggregate over in a loop.
const startOverPause = 10 * time.Minute

// Config assembles the periodic check of one queue. Every field is required.
type Config struct {
	Queue    *queue.Queue
	Schedule schedule.Schedule
	// Wake starts a drain, if there is work.
	Wake func()
	// StartOver stops every stored value from being trusted.
	StartOver func(ctx context.Context, reason string) error
	Logger    *slog.Logger
}

// Run checks the queue at once and then on the schedule, until ctx ends. Every
// replica may do so: the steps are safe to repeat.
func Run(ctx context.Context, cfg Config) {
	for ctx.Err() == nil {
		repairs, err := cfg.Queue.Audit(ctx)
		if repairs > 0 {
			cfg.Logger.Warn("repaired queue records that disagreed; check the eviction policy and other writers", "repairs", repairs)
		}
		cfg.Wake()
		if err == nil {
			err = cfg.Queue.RepairForgotten(ctx, startOverPause, func() error {
				return cfg.StartOver(ctx, "dead ids were dropped to make room for others")
			})
		}
		wait := time.Until(cfg.Schedule.Next(time.Now()))
		if err != nil {
			// The store may be starting too, and the next tick may be a day away.
			wait = min(wait, 5*time.Second)
		}
		sleep.For(ctx, wait)
	}
}
