package reconcile

import (
	"context"
	_ "embed"
	"slices"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/queue"
)

//go:embed registry.lua
var registryLua string

var registryScript = store.NewScript(registryLua)

// Undefined records the defined queues under registry, and returns how many ids
// lie in each queue that is recorded there, or named in also, but not defined.
func Undefined(ctx context.Context, s *store.Store, registry string, defined, also []string) (map[string]int, error) {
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
