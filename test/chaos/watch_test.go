package chaos

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/sleep"
)

const (
	lookEvery = 100 * time.Millisecond
	// lookLimit keeps a look at a broken store from blinding the watcher for long.
	lookLimit = 2 * time.Second
)

func queueKey(aggregate string) string { return service + "_queue_" + aggregate }

func entryKey(k Key) string { return service + "_" + k.Aggregate + "_" + k.ID }

// watchlist holds the keys worth looking at, with the time of each one's last 202.
type watchlist struct {
	mu   sync.Mutex
	keys map[Key]time.Duration
}

func (w *watchlist) add(k Key, accepted time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keys[k] = max(w.keys[k], accepted)
}

// drop forgets a key that was seen finished, once its deadline has been watched too.
func (w *watchlist) drop(e Ending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Start > w.keys[e.Key]+maxStale+2*clockSlack {
		delete(w.keys, e.Key)
	}
}

func (w *watchlist) ids(aggregate string) (ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for k := range maps.Keys(w.keys) {
		if k.Aggregate == aggregate {
			ids = append(ids, k.ID)
		}
	}
	return ids
}

// placeLua tells of each id whether it is unfinished, dead or idle. It shares no
// code with the queue's own scripts, and must be atomic, since ids move.
//
// The background lane does not count. A posted change must never sink into it, and
// a pass that happens to name the id would hide a change that was lost.
const placeLua = `
local places = {}
for i, id in ipairs(ARGV) do
  local held = redis.call('SISMEMBER', KEYS[1], id) + redis.call('SISMEMBER', KEYS[2], id) + redis.call('HEXISTS', KEYS[3], id)
  places[i] = (held > 0 or redis.call('ZSCORE', KEYS[4], id)) and 'unfinished' or redis.call('ZSCORE', KEYS[5], id) and 'dead' or 'idle'
end
return places`

func (r *run) watch(ctx context.Context, _ *rand.Rand) {
	for ; ctx.Err() == nil; sleep.For(ctx, lookEvery) {
		for aggregate := range changing {
			r.look(aggregate, r.watched.ids(aggregate))
		}
	}
}

// look records which of ids the queue has done with, and then their entries. It
// returns how many it could not find finished.
func (r *run) look(aggregate string, ids []string) (unfinished int) {
	ctx, cancel := context.WithTimeout(context.Background(), lookLimit)
	defer cancel()
	all := []string{queueKey(aggregate)}
	for _, role := range []string{"due", "running", "retrying", "dead"} {
		all = append(all, keys.Sibling(all[0], role))
	}
	if len(ids) == 0 {
		return 0
	}
	var places []string
	span := r.time(func() { places, _ = r.store.Queue.Client.Eval(ctx, placeLua, all, ids).StringSlice() })
	unfinished = len(ids)
	for i, place := range places {
		if place != "unfinished" {
			ending := Ending{Key{aggregate, ids[i]}, span, place == "dead"}
			r.note(func(h *History) { h.Endings = append(h.Endings, ending) })
			r.watched.drop(ending)
			unfinished--
		}
	}

	span, entries := r.getEntries(aggregate, ids) // one that is missing or out of reach shows nothing
	for i, entry := range entries {
		if value, err := entry.Bytes(); err == nil && len(value) > 0 {
			seen := Sighting{Key: Key{aggregate, ids[i]}, Span: span, Serial: serialOf(value)}
			r.note(func(h *History) { h.Sightings = append(h.Sightings, seen) })
		}
	}
	return unfinished
}

func (r *run) getEntries(aggregate string, ids []string) (Span, []*redis.StringCmd) {
	ctx, cancel := context.WithTimeout(context.Background(), lookLimit)
	defer cancel()
	pipe, entries := r.store.Client.Pipeline(), make([]*redis.StringCmd, len(ids))
	for i, id := range ids {
		entries[i] = pipe.Get(ctx, entryKey(Key{aggregate, id}))
	}
	return r.time(func() { _, _ = pipe.Exec(ctx) }), entries // each command has its own error
}

func (r *run) keepHauling(ctx context.Context, _ *rand.Rand) {
	for ; ctx.Err() == nil; sleep.For(ctx, 500*time.Millisecond) {
		r.haul()
	}
}

// haul empties the capped queue, and reports whether it was empty. It removes
// only what it has recorded, so a lost reply loses no id.
func (r *run) haul() (empty bool) {
	ctx, cancel := context.WithTimeout(context.Background(), lookLimit)
	defer cancel()
	ids, err := r.store.Queue.Client.SMembers(ctx, queueKey(capped)).Result()
	if len(ids) > 0 {
		r.note(func(h *History) { h.Hauls = append(h.Hauls, ids) })
		r.store.Queue.Client.SRem(ctx, queueKey(capped), ids)
	}
	return err == nil && len(ids) == 0
}

// lineage finds handovers from the servers' own state rather than from the
// faults, since on a busy machine a store may fail over unasked. A promotion
// always changes the replication id.
type lineage struct {
	primaries string        // their replication ids, at the last steady look
	at        time.Duration // when that look began
}

func (r *run) watchLineage(ctx context.Context, _ *rand.Rand) {
	for ; r.replicated() && ctx.Err() == nil; sleep.For(ctx, 2*lookEvery) {
		r.lookAtLineage()
	}
}

// lookAtLineage reports whether the store is steady: every node answers, and
// each primary has a replica that follows it.
func (r *run) lookAtLineage() (steady bool) {
	if !r.replicated() {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookLimit)
	defer cancel()
	var primaries, followed []string
	span := r.time(func() {
		for _, node := range r.store.Nodes() {
			switch info := node.Client.InfoMap(ctx, "replication").Val()["Replication"]; {
			case info["role"] == "master":
				primaries = append(primaries, info["master_replid"])
			case info["master_link_status"] == "up":
				followed = append(followed, info["master_replid"])
			}
		}
	})
	slices.Sort(primaries)
	slices.Sort(followed)
	if 2*len(primaries) != len(r.store.Nodes()) || !slices.Equal(primaries, followed) {
		return false
	}
	now := lineage{strings.Join(primaries, " "), span.Start}
	if before := r.lineage; before.primaries != "" && before.primaries != now.primaries {
		r.noteHandover(Span{before.at, span.End})
	}
	r.lineage = now
	return true
}

// noteHandover also has the ids watched again that were seen finished during it,
// since the checker ignores those looks.
func (r *run) noteHandover(span Span) {
	r.note(func(h *History) {
		h.Handovers = append(h.Handovers, span)
		for _, e := range h.Endings {
			if e.End >= span.Start {
				r.watched.add(e.Key, 0)
			}
		}
	})
}

func (r *run) replicated() bool { return len(r.store.Nodes()) > 1 }
