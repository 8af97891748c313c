package fleet

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

var (
	//go:embed heartbeat.lua
	heartbeatLua string
	//go:embed evictions.lua
	evictionsLua string

	heartbeatScript = lua.New(heartbeatLua)
	evictionsScript = lua.New(evictionsLua)
)

// spreadTags hash to the middle of each 32nd of a cluster's slots, so that every
// shard gets a heartbeat, also behind a proxy that hides the shards.
var spreadTags = []int{
	10, 622, 25, 617, 171, 402, 144, 437, 634, 262, 138, 33, 208, 167, 59, 152,
	102, 348, 137, 5, 63, 168, 56, 664, 467, 114, 452, 121, 647, 75, 672, 40,
}

// heartbeat finds out when a service's stores have lost data. It keeps a key on
// each server, which goes missing or goes back along with everything else there.
// All of a process's aggregates of one service share it.
type heartbeat struct {
	id heartbeatID

	// lost is when a loss was last noticed, in the store's Unix ms, or 0.
	lost atomic.Int64
	// checked is one more than the cache's count of connections at the last beat.
	checked atomic.Uint64
	clock   atomic.Pointer[reading]

	turns  sync.Mutex // held during a regular beat, and guards the next two
	turn   int
	turnAt time.Time
	// doubts is held during a beat that a reader asked for.
	doubts sync.Mutex

	mu    sync.Mutex
	spots []spot
	whole bool
}

type heartbeatID struct {
	cache, queue *store.Store
	service      keys.Namespace
}

// spot is one heartbeat key, with the lost and count that its server's replicas last confirmed.
type spot struct {
	store       *store.Store
	key         string
	lost, count int64
	noInfo      bool
}

// reading pairs a time from the store with the moment that it arrived.
type reading struct{ store, local time.Time }

// joinHeartbeat returns the heartbeat of id, which the caller must leave.
func joinHeartbeat(id heartbeatID) (_ *heartbeat, leave func()) {
	return id.cache.Share(id, func() (*heartbeat, func()) {
		h := &heartbeat{id: id, spots: spotsOn(id.cache, id.service.Join(keys.Own, "heartbeat"))}
		if id.queue != id.cache {
			h.spots = append(h.spots, spotsOn(id.queue, id.service.Join(keys.Own, "queue-heartbeat"))...)
		}
		return h, func() {} // its members make the beats, so there is nothing to stop
	})
}

func spotsOn(s *store.Store, key string) []spot {
	if !s.Slotted() {
		return []spot{{store: s, key: key}}
	}
	var spots []spot
	for _, tag := range spreadTags {
		spots = append(spots, spot{store: s, key: key + "{" + strconv.Itoa(tag) + "}"})
	}
	return spots
}

// now is the store's time, as far as it is known.
func (h *heartbeat) now() time.Time {
	if r := h.clock.Load(); r != nil {
		return r.store.Add(time.Since(r.local))
	}
	return time.Now()
}

// tick makes the regular beat, unless another aggregate has just made it. Every
// third one also calls rehearse.
func (h *heartbeat) tick(ctx context.Context, rehearse func(context.Context)) {
	h.turns.Lock()
	defer h.turns.Unlock()
	if time.Since(h.turnAt) < Every*9/10 {
		return
	}
	if h.beat(ctx, true) != nil {
		_ = h.beat(ctx, false) // a lagging replica must not hide a loss
	}
	if h.turn%3 == 0 {
		rehearse(ctx)
	}
	h.turn, h.turnAt = h.turn+1, time.Now()
}

// sure reports whether there has been a beat since the last new connection to the
// cache. A restart breaks every connection, so none can have gone unnoticed then.
func (h *heartbeat) sure() bool { return h.checked.Load() > h.id.cache.Connections() }

// makeSure beats unless the heartbeat is sure.
func (h *heartbeat) makeSure(ctx context.Context) error {
	h.doubts.Lock()
	defer h.doubts.Unlock()
	if h.sure() {
		return nil
	}
	return h.beat(ctx, false)
}

// beat visits every spot. It fails if no server of the cache answers.
//
// Only what replicas have confirmed is remembered. Otherwise a failover would
// count as a loss for dropping no more than a beat.
func (h *heartbeat) beat(ctx context.Context, confirmed bool) error {
	connections := h.id.cache.Connections()
	found, err := h.visit(ctx, confirmed, "")
	if found.missing {
		// A store that has never had all its heartbeats is new, and has lost nothing.
		meaning := "new"
		if found.whole {
			meaning = "lost"
		}
		found, err = h.visit(ctx, confirmed, meaning)
	}
	if err == nil && !found.whole {
		_, err = h.visit(ctx, confirmed, "")
	}
	if err == nil {
		h.checked.Store(connections + 1)
	}
	return err
}

// findings is what one visit shows: that a heartbeat is missing, and that all have existed.
type findings struct{ missing, whole bool }

func (h *heartbeat) visit(ctx context.Context, confirmed bool, missing string) (findings, error) {
	h.mu.Lock()
	spots, found := slices.Clone(h.spots), findings{whole: h.whole}
	h.mu.Unlock()
	calls, byStore := make([]*store.Call, len(spots)), map[*store.Store][]*store.Call{}
	for i, s := range spots {
		calls[i] = s.store.Call(heartbeatScript, []string{s.key}, itoa(s.lost), itoa(s.count), itoa(h.lost.Load()+1),
			missing, strconv.FormatBool(found.whole), strconv.FormatBool(!s.noInfo))
		if confirmed {
			calls[i].Confirmed()
		}
		byStore[s.store] = append(byStore[s.store], calls[i])
	}
	var wg sync.WaitGroup
	for _, group := range byStore {
		wg.Go(func() { _ = store.Run(ctx, group...) }) // each call keeps its own error
	}
	wg.Wait()

	h.mu.Lock()
	defer h.mu.Unlock()
	err, present := calls[0].Err(), 0
	for i, call := range calls {
		reply, failure := call.Ints()
		if failure != nil {
			continue
		}
		s, now, lost, count := &h.spots[i], reply[0], reply[1], reply[2]
		if s.store == h.id.cache {
			err = nil
		}
		if i == 0 {
			h.clock.Store(&reading{time.UnixMilli(now), time.Now()})
		}
		s.noInfo = reply[4] == 0
		if lost < 0 {
			found.missing = true
			continue
		}
		present++
		found.whole = found.whole || reply[3] == 1
		h.lost.Store(max(h.lost.Load(), lost))
		if lost > s.lost {
			s.lost, s.count = lost, 0
		}
		if confirmed && lost == s.lost {
			s.count = count
		}
	}
	h.whole = h.whole || present == len(spots)
	return found, err
}

// evictions returns a number that grows whenever a server of the cache evicts a
// key, or -1 if the servers do not say.
func (h *heartbeat) evictions(ctx context.Context) int64 {
	var calls []*store.Call
	h.mu.Lock()
	for _, s := range h.spots {
		if s.store == h.id.cache && !s.noInfo {
			calls = append(calls, s.store.Call(evictionsScript, []string{s.key}))
		}
	}
	h.mu.Unlock()
	if len(calls) == 0 || store.Run(ctx, calls...) != nil {
		return -1
	}
	var sum int64
	for _, call := range calls {
		n, err := call.Int()
		if n < 0 || err != nil {
			return -1
		}
		sum += int64(n)
	}
	return sum
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }
