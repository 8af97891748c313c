package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// The materialized aggregate is where P9 is judged. It lists the hot ids, and a few that nobody posts or
// reads, which only passes keep. Its ttl is short, so that the run and most outages of its source outlast it.
const (
	materialized    = "materialized"
	materializedTTL = 5 * time.Second
)

var listedIDs = append(testenv.IDs("listed", 12), hotIDs...)

// awaitFirstPass returns once P9 holds: every id has a value, and the store's replicas have it too.
func (r *run) awaitFirstPass() {
	testenv.Await(r.t, "the first pass", func() bool {
		_, all := r.presences()
		return all
	})
	r.store.AwaitHealthy()
}

func (r *run) watchPresence(ctx context.Context, _ *rand.Rand) {
	for ; ctx.Err() == nil; sleep.For(ctx, lookEvery/2) {
		r.lookForValues()
	}
}

// lookForValues records which materialized keys exist, and reports whether all do.
func (r *run) lookForValues() bool {
	looks, all := r.presences()
	r.note(func(h *History) { h.Presences = append(h.Presences, looks...) })
	return all
}

// presences reads every listed key as a direct reader would. It leaves out those that were out of reach.
func (r *run) presences() (looks []Presence, all bool) {
	span, entries := r.getEntries(materialized, listedIDs)
	all = true
	for i, entry := range entries {
		err := entry.Err()
		if all = all && err == nil; err == nil || errors.Is(err, redis.Nil) {
			looks = append(looks, Presence{Key{materialized, listedIDs[i]}, span, err == nil})
		}
	}
	return looks, all
}

func (r *run) valueFaults() []fault {
	return []fault{
		{"materialized value lost", func(rng *rand.Rand) {
			key := Key{materialized, pick(rng, listedIDs[:len(listedIDs)-len(hotIDs)])}
			var err error
			span := r.time(func() { err = r.store.Client.Del(context.Background(), entryKey(key)).Err() })
			if err != nil {
				span.End += testenv.Patience // a command that got no answer may still run
			}
			r.note(func(h *History) { h.Losses = append(h.Losses, Loss{key, span}) })
		}},
		{"told to start over", func(rng *rand.Rand) {
			for _, aggregate := range draining {
				r.tally("refresh", pick(rng, r.replicas).Do(http.MethodPost, "/v1/queues/"+aggregate+"/refresh", nil), status.CacheUnavailable)
			}
		}},
	}
}
