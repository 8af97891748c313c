package recalc

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/fleet"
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
		for _, a := range aggregates {
			if len(stranded) > 0 {
				a.forgetOtherVersions(ctx, stranded)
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

// forgetOtherVersions takes the queues of a's other versions out of stranded. One
// that is live drains its own, and one that has gone starts over if it returns.
func (a *Aggregate) forgetOtherVersions(ctx context.Context, stranded map[string]int) {
	if a.cfg.Version == 0 {
		return
	}
	live, numbers, _ := fleet.ParseVersions(a.versions.Read().Run(ctx), a.cfg.Version) // after a failure they are reported
	for _, v := range live {
		numbers = append(numbers, v.Number)
	}
	other := a.cfg
	for _, other.Version = range numbers {
		delete(stranded, other.key(keys.Queue))
	}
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
