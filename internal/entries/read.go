package entries

import (
	"context"
	"errors"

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
		if e.expectsMiss(id) {
			return e.readCold(ctx, w, source, readable)
		}
		entry, err := e.get(ctx, id)
		e.noteLookup(entry, err)
		if result, ok := e.judge(ctx, &w, entry, err, readable); ok {
			return result
		}
	}
	r := read{Entries: e, source: source, readable: readable, results: make([]load.Result, 1)}
	r.resolve(ctx, []want{w})
	return r.results[0]
}

// ReadMany is Read for many ids, in one round trip if all are cached. Those
// that are missing go to the source together.
func (e *Entries) ReadMany(ctx context.Context, ids []string, source load.Source, readable Readable) []load.Result {
	results := make([]load.Result, len(ids))
	var missing []want
	places, cached := make([]int, 0, len(ids)), make([]string, 0, len(ids))
	for i, id := range ids {
		if w := (want{id: id, at: i}); e.useCache(ctx, &w) {
			places, cached = append(places, i), append(cached, id)
		} else {
			missing = append(missing, w)
		}
	}
	found, errs := e.getMany(ctx, cached)
	for i, id := range cached {
		w := want{id: id, at: places[i]}
		if result, ok := e.judge(ctx, &w, bytesOf(found[i]), errs[i], readable); ok {
			results[w.at] = result
		} else {
			missing = append(missing, w)
		}
	}
	if len(missing) > 0 {
		r := read{Entries: e, source: source, readable: readable, results: results}
		r.resolve(ctx, missing)
	}
	return results
}

// want is an id that a read has no answer for yet.
type want struct {
	id string
	at int // its place in the results
	// replace means that the entry is not to be used, and that a load which has
	// yet to start must replace it.
	replace bool
	// unleased means that the store is not to be asked: load, and store nothing.
	unleased bool
	// unkeyed means that the id forms no key.
	unkeyed bool
}

// useCache reports whether to look for w's entry at all.
func (e *Entries) useCache(ctx context.Context, w *want) bool {
	w.replace, w.unkeyed = load.NoCache(ctx), !e.Allows(w.id)
	if w.unkeyed && !e.warnedOfID.Swap(true) {
		// The id is left out, since it may be personal data.
		e.cfg.Logger.Warn("an id forms no key, so each read of it goes to the source; if such ids are right, choose a wider rule for ids, such as text. Others of its kind are not reported",
			"keys", e.entryPrefix+"*")
	}
	switch {
	case w.unkeyed, e.cfg.Outdated != nil && e.cfg.Outdated(ctx, w.id):
		w.unleased = true
		e.count(ctx, skipped, w.id)
	case w.replace:
		e.count(ctx, bypass, w.id)
	}
	return !w.replace && !w.unleased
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

// decode answers w from entry, or marks an unreadable entry to be replaced.
func decode(w *want, entry []byte, readable Readable) (load.Result, bool) {
	switch {
	case len(entry) == 0:
		return load.Result{}, false
	case string(entry) == load.Absent:
		return load.Result{}, true
	case readable(w.at, entry):
		return load.Result{Value: entry}, true
	}
	w.replace = true
	return load.Result{}, false
}
