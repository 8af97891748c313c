package entries

import (
	"context"
	"crypto/rand"
	_ "embed"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
)

var (
	//go:embed keys.lua
	keysLua string
	//go:embed acquire.lua
	acquireLua string
	//go:embed begin.lua
	beginLua string
	//go:embed renew.lua
	renewLua string
	//go:embed release.lua
	releaseLua string

	acquireScript = lua.New(keysLua, acquireLua)
	beginScript   = lua.New(keysLua, beginLua)
	renewScript   = lua.New(keysLua, renewLua)
	releaseScript = lua.New(keysLua, releaseLua)
)

// Lease is the right to store the result of a load that starts after the lease
// was confirmed.
type Lease struct {
	ID string
	// Err is set when the store did not confirm the lease, which is then void.
	Err error
	// Background is set by a worker whose load no change has asked for, as in a pass.
	Background bool

	token string
	// generation is the one in which the lease was asked for, or 0 if its entry needs no mark.
	generation int64
	// shared is set when another created the lease.
	shared bool
	// seen is the end of the entry that Begin found, and nil for a reader's lease.
	seen *string
}

func (l Lease) byWorker() bool { return l.seen != nil }

// The first letter of a token says who created the lease.
const (
	readerToken  = "r"
	noCacheToken = "n"
	workerToken  = "w"
)

var (
	processID  = rand.Text()[:14]
	tokenCount atomic.Uint64
)

// newToken is called for each attempt to take a lease. A token is never sent twice:
//
//	worker:   sends Begin with token T, which is delayed; sends it again; loads
//	producer: changes the source and marks the lease dirty
//	store:    runs the late Begin, and T is clean again
//	worker:   stores the old value for a full TTL
func newToken(kind string) string {
	return kind + processID + strconv.FormatUint(tokenCount.Add(1), 36)
}

// Acquire is a reader's step after a miss. For each id it returns either the
// entry, if one has appeared, or a lease: a new one, or the one already there.
// With fresh, for a no-cache read, it ignores the entry and replaces the lease
// of a reader who missed.
func (e *Entries) Acquire(ctx context.Context, ids []string, fresh bool) (entries []string, leases []Lease) {
	kind := readerToken
	if fresh {
		kind = noCacheToken
	}
	token := newToken(kind)
	entries, leases = make([]string, len(ids)), make([]Lease, len(ids))
	generation := e.generation()
	var calls []*store.Call
	for part := range slices.Chunk(ids, e.perCall()) {
		keys := e.keys(part)
		if generation != 0 {
			keys = append(keys, e.markKeys(part)...)
		}
		calls = append(calls, e.cfg.Store.Call(acquireScript, keys, token, millis(e.cfg.LeaseTTL), strconv.FormatBool(fresh), strconv.FormatInt(generation, 10)))
	}
	e.replies(ctx, calls, len(ids), 2, func(i int, reply []string, err error) {
		leases[i] = Lease{ID: ids[i], Err: err, generation: generation}
		if err == nil {
			entries[i], leases[i].token, leases[i].shared = reply[0], reply[1], reply[1] != token
		}
	})
	return entries, leases
}

// Begin is a worker's step before it loads ids: it replaces their leases, so no
// earlier load can be stored, and deletes their entries unless keep is set or
// they are materialized.
func (e *Entries) Begin(ctx context.Context, ids []string, keep bool) []Lease {
	token, generation := newToken(workerToken), e.generation()
	leases := make([]Lease, len(ids))
	calls := e.calls(beginScript, ids, token, millis(e.cfg.LeaseTTL), strconv.FormatBool(keep || e.materialized()))
	e.replies(ctx, calls, len(ids), 1, func(i int, reply []string, err error) {
		leases[i] = Lease{ID: ids[i], Err: err, generation: generation}
		if err == nil {
			leases[i].token, leases[i].seen = token, &reply[0]
		}
	})
	return leases
}

// Renew gives the leases that are still clean, and those of materialized entries,
// their full life again. A failure needs no handling: at worst a fill is refused.
func (e *Entries) Renew(ctx context.Context, leases []Lease) {
	e.withTokens(ctx, renewScript, leases, func(Lease) bool { return true })
}

// Release gives up leases whose loads failed, so that waiting readers can try.
// Only a lease's creator releases it: a failed sharer would otherwise void the
// creator's load.
func (e *Entries) Release(ctx context.Context, leases []Lease) {
	e.withTokens(ctx, releaseScript, leases, func(l Lease) bool { return !l.shared })
}

func (e *Entries) withTokens(ctx context.Context, script *lua.Script, leases []Lease, include func(Lease) bool) {
	byToken := map[string][]string{}
	for _, l := range leases {
		if l.token != "" && include(l) {
			byToken[l.token] = append(byToken[l.token], l.ID)
		}
	}
	var calls []*store.Call
	for token, ids := range byToken {
		calls = append(calls, e.calls(script, ids, token, millis(e.cfg.LeaseTTL), strconv.FormatBool(e.materialized()))...)
	}
	_ = store.Run(ctx, calls...) // a lease that is missed expires
}

func millis(d time.Duration) string {
	return strconv.FormatInt(max(d.Milliseconds(), 1), 10)
}
