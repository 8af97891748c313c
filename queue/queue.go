// Package queue is a capped, deduplicating set of ids, and the states that an
// id passes through until its work is done:
//
//	 Add           Seal        Claim         Settle
//	─────▶ pending ─────▶ due ──────▶ running ──────▶ done
//	                                   ▲  ▲ │
//	─────▶ background ─────────────────┘  │ ▼
//	                                    retrying ───▶ dead
//
// Pending and due are the live lane, and only they count against the cap.
//
// It guarantees that:
//
//   - an id that was added is in some state until a claim that started after
//     the Add settles it;
//   - a request is admitted whole or not at all, and never past the cap;
//   - a claim that is not renewed passes to the next caller of Claim.
//
// Every step is one script, timed by the server's clock. No key that holds an
// id has a TTL, so volatile-lru never evicts work, and none outlives its ids.
//
// Unstable: the recalc package assembles this one, whose API may change in any release.
package queue

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

// Format is the version of the layout in the store, which docs/storage.md describes.
const Format = 1

// maxStep bounds the ids that one maintenance script moves.
const maxStep = 250

var (
	//go:embed keys.lua
	keysLua string
	//go:embed moves.lua
	movesLua string
)

func newScript(parts ...string) *lua.Script {
	return lua.New(append([]string{"local format = " + strconv.Itoa(Format) + "\n", keysLua}, parts...)...)
}

// Config describes a queue.
type Config struct {
	Store *store.Store
	// Key is the pending set. The other keys start with it and share its slot.
	Key string
	// Capacity caps the live ids. It also caps the retrying ids, and the dead.
	Capacity int
	// MaxAttempts is how many failures of its own make an id dead.
	MaxAttempts int
	// ClaimTTL is the life of a claim that is not renewed.
	ClaimTTL time.Duration
}

// Queue is one process's handle on a queue, safe for concurrent use.
type Queue struct {
	cfg  Config
	keys []string
	name string // this handle's part of its tokens

	claims atomic.Uint64
}

// New checks cfg. It does not touch the store.
func New(cfg Config) (*Queue, error) {
	if cfg.Store == nil || cfg.Key == "" || cfg.Capacity < 1 || cfg.MaxAttempts < 1 || cfg.ClaimTTL < time.Millisecond {
		return nil, fmt.Errorf("queue %q: a Store, a Key, and a positive Capacity, MaxAttempts and ClaimTTL are required", cfg.Key)
	}
	return &Queue{cfg: cfg, keys: keysOf(cfg.Key), name: rand.Text()[:10]}, nil
}

// roles names the keys after the pending set, in the order of keys.lua.
var roles = []string{
	"due", "running", "claims", "batches", "retrying", "failures", "dead", "meta", "settings",
	"background", "requested", "forgotten", "wake", "changed",
}

func keysOf(pending string) []string {
	all := []string{pending}
	for _, role := range roles {
		all = append(all, keys.Sibling(pending, role))
	}
	return all
}

// Config returns what the queue was made with.
func (q *Queue) Config() Config { return q.cfg }

func (q *Queue) call(script *lua.Script, args ...string) *store.Call {
	return q.cfg.Store.Call(script, q.keys, args...)
}

func itoa[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// atoi reads a number that a script wrote; anything else is 0.
func atoi(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}

// duration reads the milliseconds that a script wrote.
func duration(ms string) time.Duration { return time.Duration(max(atoi(ms), 0)) * time.Millisecond }
