package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

// turns paces the requests of one load or listing, and tells the limiter how each went.
type turns struct {
	limiter *limiter
	lane    lane.Lane
	id      string
	began   time.Time
	// paid is set if the first request has had its turn already.
	paid     bool
	requests int
}

func (t *turns) Next(ctx context.Context, refused error) error {
	if t.requests++; t.requests > 1 {
		t.answered(ctx, refused)
	} else if t.paid {
		return nil
	}
	if r := load.RefusalOf(refused); r.Throttled && r.Wait == 0 {
		// The source repeats a page only a few times, so each try must have a chance.
		sleep.For(ctx, time.Second)
	}
	err := t.limiter.wait(ctx, t.lane, t.began, endless)
	// A load that used over a quarter of the rate and still ran out of time is too long
	// for it. That counts against its id, or it would be retried, and use the rate, for ever.
	allowed := t.limiter.perSecond() * time.Since(t.began).Seconds()
	if err != nil && allowed > 0 && t.limiter.heldFor() <= 0 && float64(t.requests) > allowed/4 {
		return fmt.Errorf("the pages take too long at this rate; raise load_timeout, or ask for larger pages: %w", context.DeadlineExceeded)
	}
	return err
}

func (t *turns) answered(ctx context.Context, err error) {
	switch r := load.RefusalOf(err); {
	case err == nil:
		t.limiter.served()
	case errors.Is(err, ErrNoTurn):
	case r.Wait > 0:
		t.limiter.hold(ctx, r.Wait)
	case r.Throttled:
		t.limiter.throttled(ctx, t.lane, t.id)
	}
}
