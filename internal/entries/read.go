package entries

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
)

// Readable says whether an entry of ids[i] can be used. One that cannot is a
// miss, and is replaced.
type Readable func(i int, entry []byte) bool

// Read returns id's entry, loading and storing it if there is none. An id that
// forms no key is loaded every time. The value may be shared with other
// readers, so do not change it.
func (e *Entries) Read(ctx context.Context, id string, source load.Source, readable Readable) load.Result {
	w := want{id: id}
	if e.useCache(ctx, &w) {
		entry, err := e.cfg.Store.Get(ctx, e.key(id))
		if result, ok := e.judge(ctx, &w, entry, err, readable); ok {
			return result
		}
	}
	var result [1]load.Result
	e.resolve(ctx, []want{w}, result[:], source, readable)
	return result[0]
}

// ReadMany is Read for many ids, in one round trip if all are cached. Those
// that are missing go to the loader together.
func (e *Entries) ReadMany(ctx context.Context, ids []string, source load.Source, readable Readable) []load.Result {
	results := make([]load.Result, len(ids))
	var missing []want
	cached := make([]want, 0, len(ids))
	keys := make([]string, 0, len(ids))
	for i, id := range ids {
		if w := (want{id: id, at: i}); e.useCache(ctx, &w) {
			cached, keys = append(cached, w), append(keys, e.key(id))
		} else {
			missing = append(missing, w)
		}
	}
	var calls []*store.Call
	for part := range slices.Chunk(keys, e.perCall()) {
		calls = append(calls, e.cfg.Store.Command("mget", part))
	}
	e.replies(ctx, calls, len(keys), 1, func(i int, reply []string, err error) {
		var entry []byte
		if err == nil && reply[0] != "" {
			entry = []byte(reply[0])
		}
		w := cached[i]
		if result, ok := e.judge(ctx, &w, entry, err, readable); ok {
			results[w.at] = result
		} else {
			missing = append(missing, w)
		}
	})
	e.resolve(ctx, missing, results, source, readable)
	return results
}

// want is an id that a read has no answer for yet.
type want struct {
	id string
	at int // its place in the results
	// fresh means that the entry must be replaced, by a load that starts now.
	fresh bool
	// unleased means that the store is not to be asked: load, and store nothing.
	unleased bool
}

// useCache reports whether to look for w's entry at all.
func (e *Entries) useCache(ctx context.Context, w *want) bool {
	w.fresh, w.unleased = load.NoCache(ctx), !e.cfg.Namespace.IDs.Allows(w.id)
	switch {
	case w.unleased:
		w.fresh = true // no invalidation reaches this id, so it joins no older load
		e.count(ctx, skipped, w.id)
	case e.cfg.Outdated != nil && e.cfg.Outdated(ctx, w.id):
		w.unleased = true
		e.count(ctx, skipped, w.id)
	case w.fresh:
		e.count(ctx, bypass, w.id)
	}
	return !w.fresh && !w.unleased
}

// judge answers w from its entry if it can, and otherwise says in w what to do.
func (e *Entries) judge(ctx context.Context, w *want, entry []byte, err error, readable Readable) (load.Result, bool) {
	result, ok := decode(w, entry, readable)
	switch {
	case ok:
		e.CountHit(ctx, w.id, result.Value)
	case err != nil && !errors.Is(err, store.ErrWrongType):
		w.unleased = true
		e.count(ctx, skipped, w.id)
	default:
		e.count(ctx, miss, w.id)
	}
	return result, ok
}

func decode(w *want, entry []byte, readable Readable) (load.Result, bool) {
	switch {
	case len(entry) == 0:
		return load.Result{}, false
	case string(entry) == load.Absent:
		return load.Result{}, true
	case readable(w.at, entry):
		return load.Result{Value: entry}, true
	}
	w.fresh = true
	return load.Result{}, false
}

// resolve answers wants by loading them, or by waiting for whoever is.
func (e *Entries) resolve(ctx context.Context, wants []want, results []load.Result, source load.Source, readable Readable) {
	if len(wants) == 0 {
		return
	}
	giveUpWaiting := time.Now().Add(e.cfg.Patience)
	var riders []rider
	for pause := 2 * time.Millisecond; len(wants) > 0; pause = min(pause*3/2, 50*time.Millisecond) {
		if err := ctx.Err(); err != nil {
			for _, w := range wants {
				results[w.at].Err = err
			}
			break
		}
		leased := e.lease(ctx, wants, results, readable)
		var boarded []rider
		boarded, wants = e.board(ctx, leased, source, time.Now().Before(giveUpWaiting))
		riders = append(riders, boarded...)
		if len(wants) > 0 {
			time.Sleep(pause)
		}
	}
	for _, r := range riders {
		results[r.at] = r.await(ctx)
	}
}

// leasedWant is a want and the lease to load it under, which may be void.
type leasedWant struct {
	want
	lease Lease
}

// lease gets each want a lease, or its result if the entry has appeared.
func (e *Entries) lease(ctx context.Context, wants []want, results []load.Result, readable Readable) []leasedWant {
	leased := make([]leasedWant, 0, len(wants))
	var groups [2][]want // by fresh
	for _, w := range wants {
		switch {
		case w.unleased, e.cfg.ReadOnly:
			leased = append(leased, leasedWant{w, Lease{ID: w.id}})
		case w.fresh:
			groups[1] = append(groups[1], w)
		default:
			groups[0] = append(groups[0], w)
		}
	}
	for kind := range groups {
		if len(groups[kind]) == 0 {
			continue
		}
		ids := make([]string, len(groups[kind]))
		for i, w := range groups[kind] {
			ids[i] = w.id
		}
		entries, leases := e.Acquire(ctx, ids, kind == 1)
		for i, w := range groups[kind] {
			if entries[i] == "" {
				leased = append(leased, leasedWant{w, leases[i]})
			} else if result, ok := decode(&w, []byte(entries[i]), readable); ok {
				results[w.at] = result
				e.count(ctx, joined, w.id)
			} else {
				groups[1] = append(groups[1], w)
			}
		}
	}
	return leased
}
