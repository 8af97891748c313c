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
		for cursor := uint64(0); ; {
			found, next, err := server.Scan(ctx, cursor, e.entryPrefix+"*", 1000).Result()
			mu.Lock()
			for _, key := range found {
				if id := strings.TrimPrefix(key, e.entryPrefix); e.Allows(id) {
					visit(id)
				}
			}
			mu.Unlock()
			if cursor = next; err != nil || next == 0 {
				return err
			}
		}
	}
	client := e.cfg.Store.Client()
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, server *redis.Client) error { return scan(ctx, server) })
	}
	return scan(ctx, client)
}
