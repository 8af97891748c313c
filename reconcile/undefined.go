package reconcile

import (
	"context"
	_ "embed"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/queue"
)

//go:embed registry.lua
var registryLua string

var registryScript = lua.New(registryLua)

// WatchUndefined logs, until ctx ends, the ids that wait in a queue which none of
// the defined aggregates drains. It looks at each queue that their services once
// had, and at the queues of also.
func WatchUndefined(ctx context.Context, cache, queues *store.Store, log *slog.Logger, defined []keys.Aggregate, also ...keys.Aggregate) {
	own := queuesOf(defined)
	for ctx.Err() == nil {
		wait, stranded := 5*time.Minute, map[string]int{}
		for registry, group := range registries(defined) {
			found, err := undefined(ctx, queues, registry, queuesOf(group), queuesOf(also))
			if maps.Copy(stranded, found); err != nil {
				wait = 5 * time.Second
			}
		}
		for _, a := range defined {
			if len(stranded) > 0 && a.Version != 0 {
				forgetOtherVersions(ctx, cache, a, stranded)
			}
		}
		for key, ids := range stranded {
			if !slices.Contains(own, key) {
				log.Warn("ids wait in a queue whose aggregate is not defined here; define it to drain them", "queue", key, "ids", ids)
			}
		}
		sleep.For(ctx, wait)
	}
}

func queuesOf(aggregates []keys.Aggregate) (queues []string) {
	for _, a := range aggregates {
		queues = append(queues, a.Of(keys.Queue))
	}
	return queues
}

// registries groups aggregates by the key that lists their service's queues. All
// versions share one list, so that a retired version's queue is found.
func registries(aggregates []keys.Aggregate) map[string][]keys.Aggregate {
	groups := map[string][]keys.Aggregate{}
	for _, a := range aggregates {
		key := a.AllVersions().Join(keys.Queues)
		groups[key] = append(groups[key], a)
	}
	return groups
}

// undefined records the defined queues under registry, and returns how many ids
// lie in each queue that is recorded there, or named in also, but not defined.
func undefined(ctx context.Context, s *store.Store, registry string, defined, also []string) (map[string]int, error) {
	key := []string{registry}
	known, err := s.Call(registryScript, key, append([]string{"add"}, defined...)...).Run(ctx).Strings()
	if err != nil {
		return nil, err
	}
	stranded := map[string]int{}
	for _, name := range append(known, also...) {
		if slices.Contains(defined, name) {
			continue
		}
		// A queue under another service's prefix may be closed to this user.
		if n, err := queue.Size(ctx, s, name); n > 0 {
			stranded[name] = n
		} else if err == nil && slices.Contains(known, name) {
			s.Call(registryScript, key, "remove", name).Run(ctx)
		}
	}
	return stranded, nil
}

// forgetOtherVersions takes the queues of a's other versions out of stranded. One
// that is live drains its own, and one that has gone starts over if it returns.
func forgetOtherVersions(ctx context.Context, cache *store.Store, a keys.Aggregate, stranded map[string]int) {
	read := fleet.NewVersions(cache, a.Namespace).Read().Run(ctx)
	live, numbers, _ := fleet.ParseVersions(read, a.Version) // after a failure they are reported
	for _, v := range live {
		numbers = append(numbers, v.Number)
	}
	for _, a.Version = range numbers {
		delete(stranded, a.Of(keys.Queue))
	}
}
