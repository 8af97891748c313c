package entries

import (
	"cmp"
	"context"
	_ "embed"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
)

//go:embed fill.lua
var fillLua string

var fillScript = store.NewScript(keysLua, fillLua)

// bytesPerScript bounds the values in one script, since Lua copies and hashes them.
const bytesPerScript = 256 << 10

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

// Fill stores each value whose lease still stands.
func (e *Entries) Fill(ctx context.Context, fills []Fill) []FillResult {
	if len(fills) == 0 {
		return nil
	}
	results := make([]FillResult, 0, len(fills))
	ttl := e.cfg.TTL(ctx)
	for rest := fills; len(rest) > 0; {
		// A round trip carries a few scripts' worth, so that it meets its deadline.
		trip := rest[:fitting(rest, len(rest), 8*bytesPerScript)]
		rest = rest[len(trip):]
		var parts [][]Fill
		var calls []*store.Call
		for len(trip) > 0 {
			part := trip[:fitting(trip, e.perCall(), bytesPerScript)]
			trip = trip[len(part):]
			parts, calls = append(parts, part), append(calls, e.fillCall(part, ttl))
		}
		_ = store.Run(ctx, calls...) // each call keeps its own error
		for c, call := range calls {
			results = e.appendFilled(ctx, results, parts[c], call)
		}
	}
	return results
}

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

func (e *Entries) fillCall(fills []Fill, ttl time.Duration) *store.Call {
	ids, args := make([]string, len(fills)), make([]string, 0, 4*len(fills))
	for i, f := range fills {
		ids[i] = f.Lease.ID
		// Not copied: the call has ended by the time Fill returns.
		life, value, seen := ttl, unsafe.String(unsafe.SliceData(f.Value), len(f.Value)), ""
		if e.cfg.TTLOf != nil {
			life = cmp.Or(e.cfg.TTLOf(f.Lease.ID), ttl)
		}
		if f.Value == nil {
			life, value = min(life, e.cfg.AbsentTTL), load.Absent
		}
		if f.Lease.seen != nil {
			seen = *f.Lease.seen
		}
		args = append(args, f.Lease.token, millis(jitter(life)), value, seen)
	}
	return e.cfg.Store.Call(fillScript, e.keys(ids), args...)
}

func (e *Entries) appendFilled(ctx context.Context, results []FillResult, fills []Fill, call *store.Call) []FillResult {
	codes, err := call.Ints()
	for i, f := range fills {
		r := FillResult{Err: err}
		if err == nil {
			r.Stored, r.Superseded = codes[i] == 1, codes[i] == 2 && f.Lease.seen != nil
			if !r.Stored {
				e.count(ctx, refusedFill, f.Lease.ID)
			}
		}
		results = append(results, r)
	}
	return results
}

// jitter moves d by up to 10%, so that entries filled together do not expire together.
func jitter(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.9 + 0.2*rand.Float64()))
}
