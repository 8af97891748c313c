package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

var (
	// Hot ids are changed and read all the time, so that loads race.
	hotIDs = testenv.IDs("hot", 4)
	// A quiet id gets a short burst of changes and is then left alone. No read
	// loads it and no later request requeues it, so a loss would stay in sight.
	quietIDs = testenv.IDs("quiet", 60)
)

// every starts, at a steady pace until ctx ends, the requests that plan returns.
// It waits for none before the next, so a frozen replica holds up no other.
func every(ctx context.Context, pause time.Duration, plan func() func()) {
	var requests sync.WaitGroup
	for ; ctx.Err() == nil; sleep.For(ctx, pause) {
		requests.Go(plan())
	}
	requests.Wait()
}

func (r *run) changeHot(ctx context.Context, rng *rand.Rand) {
	every(ctx, 80*time.Millisecond, func() func() {
		replica, aggregate := pick(rng, r.replicas), pick(rng, draining)
		ids := slices.Compact([]string{pick(rng, hotIDs), pick(rng, hotIDs)})
		return func() { r.change(replica, aggregate, ids) }
	})
}

func (r *run) changeQuiet(ctx context.Context, rng *rand.Rand) {
	turn := 0
	every(ctx, 250*time.Millisecond, func() func() {
		aggregate, at := draining[turn%len(draining)], turn/len(draining)*3%len(quietIDs)
		turn++
		// A second change is timed to find the first one's load under way.
		replica, other, again := pick(rng, r.replicas), pick(rng, r.replicas), between(rng, 0, 2*window)
		return func() {
			r.change(replica, aggregate, quietIDs[at:at+3])
			sleep.For(ctx, again)
			r.change(other, aggregate, quietIDs[at:at+2])
		}
	})
}

// change commits a change of ids at the source, and then announces it.
func (r *run) change(replica *testenv.Replica, aggregate string, ids []string) {
	changes := make([]Change, len(ids))
	for i, id := range ids {
		key := Key{aggregate, id}
		changes[i] = Change{Key: key, Version: r.source.change(key), Live: aggregate == busy}
	}
	var answer Answer
	request := r.time(func() { answer = r.enqueue(replica, aggregate, ids) })
	if answer != Accepted {
		return
	}
	for _, change := range changes {
		change.Request = request
		r.note(func(h *History) { h.Changes = append(h.Changes, change) })
		r.watched.add(change.Key, request.End)
	}
}

// crowd asks the capped queue for more room than it has, through every replica at once.
func (r *run) crowd(ctx context.Context, rng *rand.Rand) {
	requests := 0
	every(ctx, 150*time.Millisecond, func() func() {
		var asks []func()
		for _, replica := range r.replicas {
			requests++
			ids := testenv.IDs(fmt.Sprint(requests), 1+rng.IntN(5))
			asks = append(asks, func() {
				answer := r.enqueue(replica, capped, ids)
				r.note(func(h *History) { h.Admissions = append(h.Admissions, Admission{ids, answer}) })
			})
		}
		return func() { together(asks...) }
	})
}

func (r *run) enqueue(replica *testenv.Replica, aggregate string, ids []string) Answer {
	reply := replica.Do(http.MethodPost, "/v1/aggregates/"+aggregate+"/recalculations", map[string][]string{"ids": ids})
	r.tally("enqueue", reply, status.QueueFull, status.CacheUnavailable)
	switch {
	case reply.Status == http.StatusAccepted:
		return Accepted
	case status.Code(reply.Code) == status.QueueFull:
		return Full
	}
	return Unconfirmed
}

func (r *run) readHot(ctx context.Context, rng *rand.Rand) {
	every(ctx, 30*time.Millisecond, func() func() {
		replica := pick(rng, r.replicas)
		seen := Sighting{Key: Key{pick(rng, draining), pick(rng, hotIDs)}, Replica: replica.Name, NoCache: rng.IntN(10) == 0}
		return func() { r.read(replica, seen) }
	})
}

func (r *run) read(replica *testenv.Replica, seen Sighting) {
	var headers []string
	if seen.NoCache {
		headers = []string{"Cache-Control", "no-cache"}
	}
	var reply testenv.Reply
	seen.Span = r.time(func() {
		reply = replica.Do(http.MethodGet, "/v1/aggregates/"+seen.Key.Aggregate+"/values/"+seen.Key.ID, nil, headers...)
	})
	// No failure of the store may show in a read.
	r.tally("read", reply, status.UpstreamError, status.UpstreamTimeout)
	if reply.Status == http.StatusOK {
		seen.Serial = serialOf(reply.Data)
		r.note(func(h *History) { h.Sightings = append(h.Sightings, seen) })
	}
}

// tally counts a reply. Any request may succeed, find its replica gone, stopping
// or overloaded, or fail with one of the given codes.
func (r *run) tally(kind string, reply testenv.Reply, failures ...status.Code) {
	switch {
	case reply.Err != nil:
		r.replies.add(kind + " without a reply")
	case reply.Status < http.StatusMultipleChoices:
		r.replies.add(fmt.Sprint(kind, " ", reply.Status))
	case slices.Contains(append(failures, status.NotReady, status.Overloaded), status.Code(reply.Code)):
		r.replies.add(kind + " " + reply.Code)
	default:
		r.surprise("a %s got %s", kind, reply)
	}
}

// serialOf returns the load that a value names, or 0.
func serialOf(value []byte) int {
	var fields struct{ Serial int }
	_ = json.Unmarshal(value, &fields) // the checker reports a 0
	return fields.Serial
}

func together(steps ...func()) {
	var wg sync.WaitGroup
	for _, step := range steps {
		wg.Go(step)
	}
	wg.Wait()
}
