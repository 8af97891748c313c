package entries

import (
	"context"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Scan passes visit the id of every entry in the store, some perhaps twice. It
// fails under an ACL without SCAN, such as the one that recalc writes.
func (e *Entries) Scan(ctx context.Context, visit func(id string)) error {
	var mu sync.Mutex
	scan := func(ctx context.Context, server redis.Cmdable) error {
		// The prefix is made of names, which hold no wildcard.
		found := server.Scan(ctx, 0, e.entryPrefix+"*", 1000).Iterator()
		for found.Next(ctx) {
			if id := strings.TrimPrefix(found.Val(), e.entryPrefix); e.Allows(id) {
				mu.Lock()
				visit(id)
				mu.Unlock()
			}
		}
		return found.Err()
	}
	client := e.cfg.Store.Client()
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, server *redis.Client) error { return scan(ctx, server) })
	}
	return scan(ctx, client)
}
