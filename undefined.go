package recalc

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/reconcile"
)

// WatchUndefined logs, until ctx ends, the ids that wait in queues which the
// aggregates' services once had and none of them drains, or in the queues of also.
func WatchUndefined(ctx context.Context, aggregates []*Aggregate, also ...Config) error {
	var defined, others []string
	for _, a := range aggregates {
		defined = append(defined, a.cfg.key(keys.Queue))
	}
	for _, cfg := range also {
		others = append(others, cfg.key(keys.Queue))
	}
	for len(aggregates) > 0 {
		wait := 5 * time.Minute
		stranded, cfg := map[string]int{}, aggregates[0].cfg
		for registry, queues := range registries(aggregates) {
			found, err := reconcile.Undefined(ctx, cfg.QueueStore, registry, queues, others)
			if maps.Copy(stranded, found); err != nil {
				wait = 5 * time.Second
			}
		}
		for key, ids := range stranded {
			if !slices.Contains(defined, key) {
				cfg.Logger.Warn("ids wait in a queue whose aggregate is not defined here; define it to drain them", "queue", key, "ids", ids)
			}
		}
		if sleep.For(ctx, wait); ctx.Err() != nil {
			return nil
		}
	}
	return nil
}

// registries groups the aggregates' queues by the key that lists their service's.
func registries(aggregates []*Aggregate) map[string][]string {
	groups := map[string][]string{}
	for _, a := range aggregates {
		// All versions share one list, so that a retired version's queue is found.
		key := keys.Namespace{Service: a.cfg.Service, Version: min(a.cfg.Version, 1)}.Join(keys.Queues)
		groups[key] = append(groups[key], a.cfg.key(keys.Queue))
	}
	return groups
}
