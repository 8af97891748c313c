package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// policyLife is how long a server's eviction policy is remembered.
	policyLife = 2 * time.Second
	// askAgainAfterRefusal spares a server that refuses INFO from being asked as often.
	askAgainAfterRefusal = time.Minute
)

// policyWatch is what a shard knows of its server's eviction policy.
type policyWatch struct {
	mu         sync.Mutex
	policy     string
	trustUntil time.Time
}

// EvictionWarning says that a server in use may evict keys that have no TTL, as
// queued ids have none, or returns "". It logs the warning when it first arises.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) EvictionWarning(ctx context.Context) (warning string) {
	s.eachShard(func(sh *shard) {
		if warning == "" && ctx.Err() == nil && sh.health.err() == nil {
			warning = sh.evictionWarning()
		}
	})
	return warning
}

func (sh *shard) evictionWarning() string {
	w := &sh.eviction
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.policy
	if time.Now().After(w.trustUntil) {
		life := policyLife
		info, err := sh.client.Load().Info(sh.store.newCallContext(), "memory").Result()
		if err == nil {
			w.policy = infoField(info, "maxmemory_policy")
		} else if strings.HasPrefix(err.Error(), "NOPERM") || strings.HasPrefix(err.Error(), "ERR") {
			life = askAgainAfterRefusal
		}
		w.trustUntil = time.Now().Add(life)
	}
	if !strings.HasPrefix(w.policy, "allkeys") {
		return ""
	}
	warning := fmt.Sprintf("The store's maxmemory-policy is %s, which evicts accepted ids when memory runs short. Set it to volatile-lru.", w.policy)
	if w.policy != before {
		sh.store.cfg.Logger.Warn(warning, "server", sh.name)
	}
	return warning
}
