package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// idsPerTrip keeps a round trip within the command deadline.
	idsPerTrip = 4 * keysPerScript
	// sideTimeout bounds what a try waits for besides the store.
	sideTimeout = 5 * time.Second
)

// deliver makes one try at ids. The lower rungs go first:
//
//	writer:  deletes the composite
//	reader:  rebuilds it, from a list that is still the old one
//	writer:  deletes the list
//
// would leave the composite stale for its whole TTL. If they fail, ids are still
// sent, and sent again later.
func (b *backlog) deliver(ids map[string]grace) error {
	below := b.awaitLowerRungs()
	byGrace := map[grace][]string{}
	for id, g := range ids {
		byGrace[g] = append(byGrace[g], id)
	}
	for g, group := range byGrace {
		if err := b.send(group, g); err != nil {
			return err
		}
	}
	if b.rest == nil {
		return below
	}
	rest, err := b.listRest()
	if err != nil {
		return err
	}
	rest = slices.DeleteFunc(rest, func(id string) bool { _, sent := ids[id]; return sent })
	return errors.Join(below, b.send(rest, grace{}))
}

func (b *backlog) awaitLowerRungs() error {
	ctx, cancel := context.WithTimeout(context.Background(), sideTimeout)
	defer cancel()
	for _, lower := range b.cache.allBacklogs() {
		if lower.rung >= b.rung {
			break
		}
		if err := lower.flush(ctx); err != nil {
			return fmt.Errorf("waiting for %s: %w", lower.name, err)
		}
	}
	return nil
}

// listRest runs the user's code, outside any handler that would recover for it.
func (b *backlog) listRest() (ids []string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), sideTimeout)
	defer cancel()
	defer asError(&err)
	return b.rest(ctx)
}

// send deletes or expires ids in every version. An id that forms no key has no entry.
func (b *backlog) send(ids []string, g grace) error {
	ctx := context.Background()
	for _, e := range b.versions {
		keyed := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !e.cfg.Namespace.IDs.Allows(id) })
		for part := range slices.Chunk(keyed, idsPerTrip) {
			var n int
			var err error
			verb := "removed"
			if g == (grace{}) {
				n, err = e.Invalidate(ctx, part)
			} else {
				verb = "shortened"
				n, err = e.Expire(ctx, part, g.earliest, g.latest)
			}
			if err != nil {
				return err
			}
			e.cfg.Logger.Debug("cache invalidation", "key", e.key(part[0]), "keys", len(part), verb, n)
		}
	}
	return nil
}
