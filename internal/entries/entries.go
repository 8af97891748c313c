// Package entries keeps values in the store under leases: a load's result is
// stored only if the lease that was taken before it still stands. The cache
// package, the worker and an aggregate's reads all go through it.
package entries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/lua"
)

// keysPerScript keeps each script well under a millisecond or two.
const keysPerScript = 250

// Config describes the entries of one namespace.
type Config struct {
	Store     *store.Store
	Namespace keys.Namespace
	// TTL returns a value's life, before ±10% jitter. It is asked at each fill,
	// so the answer may change.
	TTL func(context.Context) time.Duration
	// AbsentTTL is the life of an absence, or TTL if that is shorter; 0 means 30 s.
	AbsentTTL time.Duration
	// LeaseTTL is the life of a lease that is not renewed; 0 means 10 s.
	LeaseTTL time.Duration
	// LeaseWait is how long a reader waits for another process's load before
	// starting its own; 0 means 2 s.
	LeaseWait time.Duration
	// LoadTimeout bounds a reader's load; 0 means a minute.
	LoadTimeout time.Duration
	// MaxLoads is the most loads that readers may have under way, past which
	// they get load.ErrOverloaded; 0 means 512.
	MaxLoads int
	// MaxValueBytes is the largest value that is stored; 0 means load.MaxValueBytes.
	MaxValueBytes int
	// Logger gets a debug line for each read; nil means slog.Default().
	Logger *slog.Logger

	// Generations, if set, makes the entries of older generations misses.
	Generations Generations
	// Roster, if set, materializes the entries. TTL is then for unlisted ids.
	Roster Roster
	// ExpectsChanges, if set, reports that values may differ although no change
	// went unposted, as they do after starting over.
	ExpectsChanges func() bool

	// The rest is for the typed API.

	// TTLOf, unless it is nil or returns 0, replaces TTL for one id.
	TTLOf func(id string) time.Duration
	// Outdated reports that id's entry awaits an invalidation, and must not be read.
	Outdated func(ctx context.Context, id string) bool
	// ReadOnly takes no leases, so nothing is ever written.
	ReadOnly bool
}

// Entries is a namespace's entries as raw JSON: the lease protocol itself, on
// which both the typed API and recalc's workers stand.
//
// Read and ReadMany take any id. Other methods take only ids that the
// namespace's rule allows.
type Entries struct {
	cfg         Config
	entryPrefix string
	leasePrefix string
	counts      counts
	sharing     *sharing

	missesInARow             atomic.Int64
	warnedOfSize, warnedOfID atomic.Bool
}

// New checks cfg. It does not touch the store.
func New(cfg Config) (*Entries, error) {
	if cfg.Store == nil || cfg.TTL == nil {
		return nil, errors.New("cache: a Store and a TTL are required")
	}
	if err := cfg.Namespace.Validate(); err != nil {
		return nil, err
	}
	if min(cfg.AbsentTTL, cfg.LeaseTTL, cfg.LeaseWait, cfg.LoadTimeout) < 0 || min(cfg.MaxLoads, cfg.MaxValueBytes) < 0 {
		return nil, fmt.Errorf("cache: %s has a negative limit; use 0 for the default", cfg.Namespace.Name)
	}
	cfg.AbsentTTL = cmp.Or(cfg.AbsentTTL, limits.AbsentTTL)
	cfg.LeaseTTL = cmp.Or(cfg.LeaseTTL, limits.LockTTL)
	cfg.LeaseWait = cmp.Or(cfg.LeaseWait, 2*time.Second)
	cfg.LoadTimeout = cmp.Or(cfg.LoadTimeout, limits.LoadTimeout)
	cfg.MaxLoads = cmp.Or(cfg.MaxLoads, 512)
	cfg.MaxValueBytes = cmp.Or(cfg.MaxValueBytes, load.MaxValueBytes)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	ns := cfg.Namespace
	entryPrefix := ns.Join(ns.Name, "")
	return &Entries{
		cfg:         cfg,
		entryPrefix: entryPrefix,
		leasePrefix: ns.Join(keys.Lease, "{"+entryPrefix),
		sharing:     newSharing(),
	}, nil
}

// Allows reports whether id can form a key.
func (e *Entries) Allows(id string) bool { return e.cfg.Namespace.IDs.Allows(id) }

func (e *Entries) key(id string) string { return e.entryPrefix + e.cfg.Namespace.IDs.InKey(id) }

// keys returns the entries' keys and then their leases' keys, which is the KEYS
// of every script here. A lease has its entry's key as hash tag.
func (e *Entries) keys(ids []string) []string {
	keys := e.appendKeys(make([]string, len(ids), 2*len(ids)), e.leasePrefix, ids, "}")
	for i, lease := range keys[len(ids):] {
		keys[i] = lease[len(e.leasePrefix)-len(e.entryPrefix) : len(lease)-1]
	}
	return keys
}

// appendKeys appends a key for each id. One allocation holds them all.
func (e *Entries) appendKeys(keys []string, prefix string, ids []string, suffix string) []string {
	size := len(ids) * (len(prefix) + len(suffix))
	for _, id := range ids {
		size += len(id)
	}
	var all strings.Builder
	all.Grow(size)
	for _, id := range ids {
		from := all.Len()
		all.WriteString(prefix)
		all.WriteString(e.cfg.Namespace.IDs.InKey(id))
		all.WriteString(suffix)
		keys = append(keys, all.String()[from:])
	}
	return keys
}

// perCall is how many entries one call may name.
func (e *Entries) perCall() int {
	if e.cfg.Store.Slotted() {
		return 1
	}
	return keysPerScript
}

// calls prepares script for all of ids, with the same arguments each time.
func (e *Entries) calls(script *lua.Script, ids []string, args ...string) []*store.Call {
	calls := make([]*store.Call, 0, len(ids)/e.perCall()+1)
	for part := range slices.Chunk(ids, e.perCall()) {
		calls = append(calls, e.cfg.Store.Call(script, e.keys(part), args...))
	}
	return calls
}

// replies runs calls that answer with width strings for each of n ids, split as
// perCall says, and hands visit each id's share or error.
func (e *Entries) replies(ctx context.Context, calls []*store.Call, n, width int, visit func(i int, reply []string, err error)) {
	_ = store.Run(ctx, calls...) // each call keeps its own error
	for c, call := range calls {
		reply, err := call.Strings()
		first := c * e.perCall()
		for i := range min(e.perCall(), n-first) {
			if err != nil {
				visit(first+i, nil, err)
			} else {
				visit(first+i, reply[i*width:(i+1)*width], nil)
			}
		}
	}
}
