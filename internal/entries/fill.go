package entries

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/compare"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/lua"
)

//go:embed fill.lua
var fillLua string

var fillScript = lua.New(keysLua, fillLua)

// Lua copies and hashes each of a script's arguments, and copies it again to store it.
const (
	// bytesPerScript bounds the values in one script.
	bytesPerScript = 256 << 10
	// stageAbove is the size past which a value stays out of the script. A plain
	// SET stages it beside its lease, and the script renames it.
	stageAbove = 16 << 10
)

var errStagedLost = fmt.Errorf("%w: a large value was evicted or expired on its way to its key", store.ErrUnavailable)

// Fill is a loaded value on its way to the store.
type Fill struct {
	Lease Lease
	// Value is JSON, or nil for an absence.
	Value []byte
}

// FillResult is what became of a Fill.
type FillResult struct {
	Stored bool
	// Superseded is set when a worker's fill was refused, but the entry is
	// there and is not the one that Begin saw. It was then loaded after Begin,
	// which is all that the worker was after.
	Superseded bool
	// Err is the store's error. The fill may still happen.
	Err error
}

// The replies of fill.lua.
const (
	storedClean = 1
	superseded  = 2
	storedDirty = 3
	stagedLost  = 4
)

// filling is some fills on their way to the store in one script.
type filling struct {
	fills []Fill
	// before reads the entries that background work is about to replace, or is nil.
	before *store.Call
	// stage writes the one value, if that is large, or is nil.
	stage  *store.Call
	script *store.Call
}

// Fill stores each value whose lease still stands.
func (e *Entries) Fill(ctx context.Context, fills []Fill) []FillResult {
	if len(fills) == 0 {
		return nil
	}
	lives, err := e.lives(ctx, fills)
	if err != nil {
		return slices.Repeat([]FillResult{{Err: err}}, len(fills))
	}
	results := make([]FillResult, 0, len(fills))
	var changed []string
	for rest := fills; len(rest) > 0; {
		// A round trip carries a few scripts' worth, so that it meets its deadline.
		trip := rest[:fitting(rest, len(rest), 8*bytesPerScript)]
		rest = rest[len(trip):]
		var parts []filling
		var calls []*store.Call
		for len(trip) > 0 {
			part := filling{fills: trip[:e.forOneScript(trip)]}
			calls = e.appendCalls(calls, &part, lives)
			trip, lives, parts = trip[len(part.fills):], lives[len(part.fills):], append(parts, part)
		}
		_ = store.Run(ctx, calls...) // each call keeps its own error
		for _, part := range parts {
			results, changed = e.appendFilled(ctx, results, changed, part)
		}
	}
	e.countUnannounced(ctx, changed)
	return results
}

// countUnannounced takes the ids whose values a pass or a backfill has found changed.
func (e *Entries) countUnannounced(ctx context.Context, ids []string) {
	if len(ids) == 0 || e.cfg.ExpectsChanges != nil && e.cfg.ExpectsChanges() {
		return
	}
	for _, id := range ids {
		e.count(ctx, unannounced, id)
	}
}

// lives returns how long each fill's entry is to last.
func (e *Entries) lives(ctx context.Context, fills []Fill) (lives []time.Duration, err error) {
	var listed []bool
	if e.materialized() {
		if listed, err = e.listed(ctx, fills); err != nil {
			return nil, err
		}
	}
	ttl, lives := e.cfg.TTL(ctx), make([]time.Duration, len(fills))
	for i, f := range fills {
		life := ttl
		if e.cfg.TTLOf != nil {
			life = cmp.Or(e.cfg.TTLOf(f.Lease.ID), ttl)
		}
		if f.Value == nil {
			life = min(life, e.cfg.AbsentTTL)
		}
		if lives[i] = jitter(life); listed != nil && listed[i] {
			lives[i] = ListedLife
		}
	}
	return lives, nil
}

// forOneScript returns how many of fills go in the next script. A large one goes alone.
func (e *Entries) forOneScript(fills []Fill) int {
	count := fitting(fills, e.perCall(), bytesPerScript)
	if large := slices.IndexFunc(fills[:count], Fill.large); large >= 0 {
		return max(large, 1)
	}
	return count
}

func (f Fill) large() bool { return len(f.Value) > stageAbove }

// fitting returns how many of fills, at least one, stay within both limits.
func fitting(fills []Fill, count, size int) int {
	count = min(count, len(fills))
	for i, f := range fills[:count] {
		if size -= len(f.Value); size < 0 {
			return max(i, 1)
		}
	}
	return count
}

// entry is what f stores. It is not copied: the calls have ended by the time Fill returns.
func (f Fill) entry() string {
	if f.Value == nil {
		return load.Absent
	}
	return unsafe.String(unsafe.SliceData(f.Value), len(f.Value))
}

// appendCalls prepares part's calls, in the order in which they must run.
func (e *Entries) appendCalls(calls []*store.Call, part *filling, lives []time.Duration) []*store.Call {
	n := len(part.fills)
	ids, args, background := make([]string, n), make([]string, 0, 4*n+1), false
	for i, f := range part.fills {
		seen := ""
		if f.Lease.byWorker() {
			seen = *f.Lease.seen
		}
		if f.Lease.generation != 0 {
			calls = append(calls, e.markCall(f.Lease, f.entry(), lives[i]+time.Second))
		}
		ids[i], background = f.Lease.ID, background || f.Lease.Background
		args = append(args, f.Lease.token, millis(lives[i]), f.entry(), seen)
	}
	keys := e.keys(ids)
	if background {
		part.before = e.cfg.Store.Command("mget", keys[:n])
		calls = append(calls, part.before)
	}
	if f := part.fills[0]; f.large() {
		// The key is this fill's alone, so no other load's value can take its place.
		keys, args[2] = append(keys, keys[1]+":"+newToken("")), ""
		part.stage = e.cfg.Store.Command("set", keys[2:], f.entry(), "px", millis(e.cfg.LeaseTTL))
		calls = append(calls, part.stage)
	}
	part.script = e.cfg.Store.Call(fillScript, keys, append(args, strconv.FormatBool(e.materialized()))...)
	if e.materialized() && part.fills[0].Lease.byWorker() {
		// Once the id is settled, nothing would replace the value that a failover brings back.
		part.script.Confirmed()
	}
	return append(calls, part.script)
}

// appendFilled adds part's outcomes to results, and to changed the ids whose
// values background work has changed.
func (e *Entries) appendFilled(ctx context.Context, results []FillResult, changed []string, part filling) ([]FillResult, []string) {
	codes, err := part.script.Ints()
	if err == nil && codes[0] == stagedLost {
		err = cmp.Or(part.stage.Err(), errStagedLost)
	}
	var before []string
	if part.before != nil {
		before, _ = part.before.Strings() // without them nothing is counted
	}
	for i, f := range part.fills {
		r := FillResult{Err: err}
		if err == nil {
			r.Stored, r.Superseded = codes[i] == storedClean || codes[i] == storedDirty, codes[i] == superseded && f.Lease.byWorker()
			if !r.Stored {
				e.count(ctx, refusedFill, f.Lease.ID)
			}
			if codes[i] == storedClean && f.Lease.Background && len(before) > 0 && before[i] != "" {
				if same, _ := compare.Entries(before[i], f.entry()); !same {
					changed = append(changed, f.Lease.ID)
				}
			}
		}
		results = append(results, r)
	}
	return results, changed
}

// jitter moves d by up to 10%, so that entries filled together do not expire together.
func jitter(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.9 + 0.2*rand.Float64()))
}
