package products

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/examples/estate/kinds"
)

// Outbox tells recalc which categories changed, and keeps each until it is
// accepted. A real service would keep them in its database, in the write's transaction.
type Outbox struct {
	operator *recalc.Client
	wake     chan struct{}

	mu      sync.Mutex
	changed map[string]bool
}

func newOutbox(operator *recalc.Client) *Outbox {
	return &Outbox{operator: operator, wake: make(chan struct{}, 1), changed: map[string]bool{}}
}

func (o *Outbox) add(categories ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, category := range categories {
		if _, cached := kinds.CategoryStats.KeyIfCacheable(category); cached {
			o.changed[category] = true
		}
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *Outbox) take() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer clear(o.changed)
	return slices.Collect(maps.Keys(o.changed))
}

// Run posts changes until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.wake:
		}
		categories := o.take()
		if len(categories) == 0 {
			continue
		}
		if _, err := o.operator.EnqueueCategories(ctx, categories...); err != nil && ctx.Err() == nil {
			slog.Warn("recalc has not accepted a change; trying again", "error", err)
			time.AfterFunc(time.Second, func() { o.add(categories...) })
		}
	}
}
