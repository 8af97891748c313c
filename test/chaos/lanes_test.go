package chaos

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// The busy aggregate is where P8 is judged. Any one of its sweep, its hanging ids and its
// no-cache readers could use up its rate or its slots. Its live changes need about a tenth of the rate.
const (
	busy            = "busy"
	busyRate        = 40
	busyConcurrency = 4
	busyTimeout     = 1500 * time.Millisecond

	// recovery is how long the fleet may need after a disturbance: a dead worker's claims must lapse.
	recovery = lockTTL + time.Second
	// judgedFor is the part of each truce that comes after the recovery.
	judgedFor = 5 * time.Second
	// stall is the shortest wait for a replica or the store that counts as a disturbance.
	stall = 200 * time.Millisecond
)

var (
	sweptIDs   = testenv.IDs("swept", 1500)
	hangingIDs = testenv.IDs("hanging", 24)
	rereadIDs  = testenv.IDs("reread", 20)
)

// changeLive posts ids of the sweep, most of which wait in the background lane.
func (r *run) changeLive(ctx context.Context, rng *rand.Rand) {
	every(ctx, 200*time.Millisecond, func() func() {
		replica, id := pick(rng, r.replicas), pick(rng, sweptIDs)
		return func() {
			// An id whose last load failed, as in a frozen worker, goes to the retry lane.
			story, ok := inspect(replica, id)
			if ok && story.LastError == "" && (story.State == status.Background || story.State == status.Idle) {
				r.change(replica, busy, []string{id})
			}
		}
	})
}

func inspect(replica *testenv.Replica, id string) (story status.Story, ok bool) {
	reply := replica.Do(http.MethodGet, "/v1/queues/"+busy+"/ids/"+id, nil)
	return story, reply.Status == http.StatusOK && json.Unmarshal(reply.Data, &story) == nil
}

func (r *run) keepSweeping(ctx context.Context, rng *rand.Rand) {
	every(ctx, 3*time.Second, func() func() {
		replica := pick(rng, r.replicas)
		return func() {
			r.tally("sweep", replica.Do(http.MethodPost, "/v1/queues/"+busy+"/sweep", nil), status.CacheUnavailable)
		}
	})
}

func (r *run) keepPostingHangingIDs(ctx context.Context, rng *rand.Rand) {
	every(ctx, 2*time.Second, func() func() {
		replica := pick(rng, r.replicas)
		return func() { r.enqueue(replica, busy, hangingIDs) }
	})
}

// watchFirstFailures marks the time until each hanging id has failed once, before which they are live ids like any other.
func (r *run) watchFirstFailures(ctx context.Context, _ *rand.Rand) {
	left := slices.Clone(hangingIDs)
	span := r.disturb(func() {
		for ; len(left) > 0 && ctx.Err() == nil; sleep.For(ctx, 5*lookEvery) {
			left = slices.DeleteFunc(left, func(id string) bool {
				story, _ := inspect(r.replicas[0], id)
				return story.LastError != ""
			})
		}
	})
	if *trace || len(left) > 0 {
		r.t.Logf("%s hanging ids were yet to fail, and %d never did", span, len(left))
	}
}

// reread asks for more no-cache reads than the whole rate allows.
func (r *run) reread(ctx context.Context, rng *rand.Rand) {
	every(ctx, 800*time.Millisecond/busyRate, func() func() {
		replica := pick(rng, r.replicas)
		seen := Sighting{Key: Key{busy, pick(rng, rereadIDs)}, Replica: replica.Name, NoCache: true}
		return func() { r.read(replica, seen) }
	})
}

// callTruces now and then keeps every fault off, since otherwise they leave hardly a moment in which to judge P8.
func (r *run) callTruces(ctx context.Context, _ *rand.Rand) {
	for {
		if sleep.For(ctx, min(*duration*3/5, time.Minute)); ctx.Err() != nil {
			return
		}
		r.truce.Lock()
		sleep.For(ctx, recovery+judgedFor)
		r.truce.Unlock()
	}
}

// watchStalls finds the disturbances that a busy machine makes, in each replica, the store and the test itself.
func (r *run) watchStalls(ctx context.Context, _ *rand.Rand) {
	watch := func(ask func()) func() {
		return func() {
			for ctx.Err() == nil {
				span := r.time(func() {
					ask()
					sleep.For(ctx, lookEvery/2)
				})
				if span.End-span.Start > lookEvery/2+stall {
					r.note(func(h *History) { h.Disturbances = append(h.Disturbances, span) })
				}
			}
		}
	}
	watchers := []func(){watch(func() { r.store.Queue.Client.Exists(ctx, queueKey(busy)) })}
	for _, replica := range r.replicas {
		watchers = append(watchers, watch(func() { replica.Do(http.MethodGet, "/health", nil) }))
	}
	together(watchers...)
}

// disturb records the time that event takes as a disturbance.
func (r *run) disturb(event func()) Span {
	span := r.time(event)
	r.note(func(h *History) { h.Disturbances = append(h.Disturbances, span) })
	return span
}

func (r *run) queue(aggregate string) (q status.Queue, ok bool) {
	reply := r.replicas[0].Do(http.MethodGet, "/v1/queues/"+aggregate, nil)
	return q, reply.Status == http.StatusOK && json.Unmarshal(reply.Data, &q) == nil
}

// finishBusy lets the hanging ids load, and the sweep end without its rate.
func (r *run) finishBusy() {
	r.source.release()
	settings := "/v1/queues/" + busy + "/settings"
	eventually(func() bool {
		return r.replicas[0].Do(http.MethodPatch, settings, status.Settings{Rate: new(0.0), Concurrency: new(16)}).Status == http.StatusOK
	})
	eventually(func() bool {
		q, ok := r.queue(busy)
		return ok && q.Pass == nil && q.Background == 0 && r.replicas[0].Do(http.MethodDelete, settings, nil).Status == http.StatusOK
	})
}
