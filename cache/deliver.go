package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/load"
)

const (
	// idsPerTrip keeps a round trip within the command deadline.
	idsPerTrip = 1000
	// sideTimeout bounds what a try waits for besides the store.
	sideTimeout = 5 * time.Second
)

// deliver makes one try at ids, and returns those that need another. The lower
// rungs go first:
//
//	writer:  deletes the composite
//	reader:  rebuilds it, from a list that is still the old one
//	writer:  deletes the list
//
// would leave the composite stale for its whole TTL. If they fail, ids are still
// sent, and sent again later.
func (b *backlog) deliver(ids map[string]grace) (left map[string]grace, err error) {
	whole := b.awaitLowerRungs()
	left, err = b.send(ids)
	if b.rest != nil && len(left) < len(ids) { // an outage spares the source
		whole = cmp.Or(b.sendRest(ids), whole)
	}
	if whole != nil {
		return ids, whole
	}
	return left, err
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

// sendRest runs the user's code, outside any handler that would recover for it.
func (b *backlog) sendRest(sent map[string]grace) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), sideTimeout)
	defer cancel()
	defer load.Recover(&err)
	ids, err := b.rest(ctx)
	if err != nil {
		return err
	}
	rest := map[string]grace{}
	for _, id := range ids {
		if _, gone := sent[id]; !gone {
			rest[id] = grace{}
		}
	}
	_, err = b.send(rest)
	return err
}

// send deletes or expires ids in every version, and returns those that failed. It
// goes on after a failure, so that one shard's outage holds up no other's ids.
func (b *backlog) send(ids map[string]grace) (failed map[string]grace, first error) {
	failed = map[string]grace{}
	for _, e := range b.versions {
		byGrace := map[grace][]string{}
		for id, g := range ids {
			if e.Allows(id) { // any other has no entry
				byGrace[g] = append(byGrace[g], id)
			}
		}
		for g, group := range byGrace {
			for trip := range slices.Chunk(group, idsPerTrip) {
				unconfirmed, err := e.End(trip, g.earliest, g.latest)
				first = cmp.Or(first, err)
				for _, id := range unconfirmed {
					failed[id] = g
				}
			}
		}
	}
	return failed, first
}
