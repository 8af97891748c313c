package model

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/queue"
)

// Time moves in ticks. Each jittered time falls between the same two ticks
// whatever its jitter, so a trace replays exactly.
const (
	tick     = 2500 * time.Millisecond
	maxStale = 2 * tick
	claimTTL = 3 * tick
	capacity = 2
	queueKey = "s_queue"
)

var allIDs = []string{"a", "b", "c"}

// world is the store, the source and what has been promised so far.
type world struct {
	ctx     context.Context
	redis   *miniredis.Miniredis
	queue   *queue.Queue
	entries *entries.Entries
	keep    bool

	now       time.Time
	started   int
	processes []*process
	delayed   []command

	// By id: the version at the source, the last stored, and the last accepted.
	source, stored, owed map[string]int
	// posted and large are the last accepted as a live change, and as a very large one.
	posted, large map[string]int
	deadlines     []deadline
	broken        []string
}

// deadline is when the last entry older than a version must be gone.
type deadline struct {
	id      string
	version int
	at      time.Time
}

func newWorld(ctx context.Context, redis *miniredis.Miniredis, s *store.Store, keep bool) *world {
	w := &world{
		ctx: ctx, redis: redis, keep: keep, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		source: map[string]int{}, stored: map[string]int{}, owed: map[string]int{},
		posted: map[string]int{}, large: map[string]int{},
		queue: must(queue.New(queue.Config{Store: s, Key: queueKey, Capacity: capacity, MaxAttempts: 2, ClaimTTL: claimTTL})),
		entries: must(entries.New(entries.Config{
			Store: s, Namespace: keys.Namespace{Service: "s", Name: "v"}, LeaseTTL: claimTTL,
			TTL: func(context.Context) time.Duration { return time.Hour },
		})),
	}
	redis.FlushAll()
	redis.Seed(1)
	redis.SetTime(w.now)
	return w
}

func entryKey(id string) string { return "s_v_" + id }
func leaseKey(id string) string { return "s_lease_{" + entryKey(id) + "}" }

func (w *world) broke(format string, args ...any) {
	w.broken = append(w.broken, fmt.Sprintf(format, args...))
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.redis.SetTime(w.now)
	w.redis.FastForward(d)
}

func (w *world) change(ids []string) (versions []int) {
	for _, id := range ids {
		w.source[id]++
		versions = append(versions, w.source[id])
	}
	return versions
}

// members returns the ids under the queue's keys of these roles. A missing key holds none.
func (w *world) members(roles ...string) (ids []string) {
	for _, role := range roles {
		set, _ := w.redis.Members(keys.Sibling(queueKey, role))
		sorted, _ := w.redis.ZMembers(keys.Sibling(queueKey, role))
		ids = slices.Concat(ids, set, sorted)
	}
	return ids
}

// live returns the ids that the cap counts.
func (w *world) live() []string {
	pending, _ := w.redis.Members(queueKey)
	return slices.Sorted(slices.Values(append(pending, w.members("due")...)))
}

// failing returns the ids that a request leaves in the retry lane, or brings there. One
// that was only throttled has used no attempt, and returns to the live lane.
func (w *world) failing() []string {
	throttled := func(id string) bool {
		return strings.HasPrefix(w.redis.HGet(keys.Sibling(queueKey, "failures"), id), "0 ")
	}
	return append(slices.DeleteFunc(w.members("retrying"), throttled), w.members("dead")...)
}

// check holds the store against P1, P3 and P8. The steps check P2 and P4 themselves.
func (w *world) check() {
	waiting := w.live()
	if len(slices.Compact(slices.Clone(waiting))) < len(waiting) {
		w.broke("P4: an id takes room twice in %v", waiting)
	}
	waiting, dead := append(waiting, w.members("retrying")...), w.members("dead")
	background, changed := w.members("background"), w.members("changed")
	for _, id := range allIDs {
		switch {
		case w.stored[id] >= w.owed[id], slices.Contains(waiting, id):
		case w.redis.HGet(keys.Sibling(queueKey, "running"), id) != "":
		case slices.Contains(dead, id):
			w.owed[id], w.posted[id], w.large[id] = 0, 0, 0
		case !slices.Contains(background, id):
			w.broke("P1: version %d of %s was accepted, and is neither queued nor stored", w.owed[id], id)
		case w.stored[id] < w.posted[id]:
			w.broke("P8: version %d of %s was posted, and has sunk to the background lane", w.posted[id], id)
		case w.stored[id] < w.large[id] && !slices.Contains(changed, id):
			w.broke("P8: version %d of %s was a very large change, and now waits as if for a pass", w.large[id], id)
		}
	}
	for _, d := range w.deadlines {
		entry, err := w.redis.Get(entryKey(d.id))
		if err != nil {
			continue
		}
		// Nothing need happen for an entry to outlive its deadline, so its TTL is checked.
		if over := w.now.Add(w.redis.TTL(entryKey(d.id))).Sub(d.at); over > 0 && must(strconv.Atoi(entry)) < d.version {
			w.broke("P3: version %s of %s outlives the deadline of version %d by %s", entry, d.id, d.version, over.Round(time.Second))
		}
	}
}

// recover kills every process, lets one healthy worker finish, and checks that
// all work is done and no bookkeeping is left.
func (w *world) recover() {
	w.killAll()
	for range 4 * len(allIDs) {
		w.pass(claimTTL)
		if v := must(w.queue.Look(w.ctx)); v.Backlog() == 0 {
			break
		}
		for _, from := range lane.Queued {
			for p := w.spawn("healthy worker", func(p *process) { p.work(from, capacity) }); p.step(answered); {
				w.check()
			}
		}
	}
	w.check()
	must(w.queue.DropAllDead(w.ctx))
	for _, key := range w.redis.Keys() {
		if !strings.HasPrefix(key, entryKey("")) && key != keys.Sibling(queueKey, "forgotten") {
			w.broke("P1: %s is left at rest", key)
		}
	}
}

func (w *world) killAll() {
	for _, p := range w.processes {
		p.kill()
	}
	w.processes = nil
}
