package entries

import (
	"cmp"
	"context"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
)

// coldAfter is how many reads in a row must miss for the next to expect a miss.
//
// A hit is cheapest as a plain GET, but then a miss needs another round trip for
// its lease. While every read misses, as after a flush or a change of version,
// the two go together. The first hit pays a round trip to give its lease back.
const coldAfter = 4

// noteLookup counts the misses in a row.
func (e *Entries) noteLookup(entry []byte, err error) {
	if err == nil && len(entry) == 0 {
		e.missesInARow.Add(1)
	} else if e.missesInARow.Load() != 0 { // a hit that writes nothing contends with no other
		e.missesInARow.Store(0)
	}
}

// expectsMiss reports whether a read of id should ask for its lease at once.
// Entries with generations do not, since only get checks for a restart.
func (e *Entries) expectsMiss(id string) bool {
	return e.missesInARow.Load() >= coldAfter && !e.cfg.ReadOnly && e.cfg.Generations == nil && e.sharing.recentFailure(id) == nil
}

// readCold is Read with the entry and the lease asked for in one round trip.
func (e *Entries) readCold(ctx context.Context, w want, source load.Source, readable Readable) load.Result {
	found, leases := e.acquireOne(ctx, w.id)
	entry, err := []byte(found[0]), leases[0].Err
	e.noteLookup(entry, err)
	if result, ok := e.judge(ctx, &w, entry, err, readable); ok {
		return result
	}
	r := read{Entries: e, source: source, readable: readable, results: make([]load.Result, 1)}
	wants := []want{w}
	if leases[0].token != "" {
		wants = r.joinOrStart(ctx, wants, leases, nil, true)
	}
	r.resolve(ctx, wants)
	return r.results[0]
}

// acquireOne is Acquire for one missing entry that needs no mark. Two plain
// commands cost the store far less than a script, and need not be atomic: a load
// may run under any lease that was seen before it began.
func (e *Entries) acquireOne(ctx context.Context, id string) (entries []string, leases []Lease) {
	ids, token := []string{id}, newToken(readerToken)
	keys := e.keys(ids)
	take := e.cfg.Store.Command("set", keys[1:], "+"+token, "nx", "px", millis(e.cfg.LeaseTTL))
	look := e.cfg.Store.Command("mget", keys)
	failure := store.Run(ctx, take, look)
	seen, err := look.Strings()
	if err != nil || failure != nil && seen[0]+seen[1] == "" {
		return []string{""}, []Lease{{ID: id, Err: cmp.Or(err, failure)}}
	}
	entry, held := seen[0], seen[1][min(1, len(seen[1])):]
	switch {
	case entry != "":
		if held == token {
			e.Release(ctx, []Lease{{ID: id, token: token}})
		}
		return []string{entry}, []Lease{{ID: id}}
	case held == "": // it has just ended, or its key is of the wrong type
		return e.Acquire(ctx, ids, false)
	}
	return []string{""}, []Lease{{ID: id, token: held, shared: held != token}}
}
