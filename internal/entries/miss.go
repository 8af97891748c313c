package entries

import (
	"context"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

// read is the part of one Read or ReadMany that the stored entries did not answer.
type read struct {
	*Entries
	source   load.Source
	readable Readable
	results  []load.Result
	// shares has, by place in results, the loads that the read waits for.
	shares []placedShare
}

type placedShare struct {
	share
	at int
}

// resolve answers wants by loading them, or by waiting for whoever is.
func (r *read) resolve(ctx context.Context, wants []want) {
	waitUntil := time.Now().Add(r.cfg.LeaseWait)
	for pause := 2 * time.Millisecond; len(wants) > 0 && ctx.Err() == nil; pause = min(pause*3/2, 50*time.Millisecond) {
		if wants = r.try(ctx, wants, time.Now().Before(waitUntil)); len(wants) > 0 {
			sleep.For(ctx, pause)
		}
	}
	for _, w := range wants {
		r.results[w.at].Err = ctx.Err()
	}
	for _, s := range r.shares {
		r.results[s.at] = s.await(ctx)
	}
}

// try gives each want its result or a share of a load. With mayWait, it returns
// those that another process is loading.
func (r *read) try(ctx context.Context, wants []want, mayWait bool) (waiting []want) {
	var missing, replaced, unkeyed []want
	for _, w := range wants {
		switch {
		case w.unkeyed:
			unkeyed = append(unkeyed, w)
		case r.answerWithFailure(ctx, w):
		case w.replace:
			replaced = append(replaced, w)
		default:
			missing = append(missing, w)
		}
	}
	entries, leases := r.lease(ctx, missing, false)
	leased := 0
	for i, w := range missing {
		if entries[i] == "" {
			missing[leased], leases[leased] = w, leases[i]
			leased++
		} else if result, ok := decode(&w, []byte(entries[i]), r.readable); ok {
			r.results[w.at] = result
			r.count(ctx, joined, w.id)
		} else {
			replaced = append(replaced, w)
		}
	}
	r.replace(ctx, replaced)
	return r.joinOrStart(ctx, missing[:leased], leases[:leased], unkeyed, mayWait)
}

// answerWithFailure gives w the error of a load that has just failed, if there
// is one. A no-cache read needs a later load than that.
func (r *read) answerWithFailure(ctx context.Context, w want) bool {
	if load.NoCache(ctx) {
		return false
	}
	err := r.sharing.recentFailure(w.id)
	if err != nil {
		r.results[w.at].Err = err
		r.count(ctx, joined, w.id)
	}
	return err != nil
}

// lease is Acquire for wants. Those that are not to ask the store get a void lease.
func (e *Entries) lease(ctx context.Context, wants []want, replace bool) (entries []string, leases []Lease) {
	entries, leases = make([]string, len(wants)), make([]Lease, len(wants))
	var ids []string
	var places []int
	for i, w := range wants {
		if leases[i].ID = w.id; !w.unleased && !e.cfg.ReadOnly {
			ids, places = append(ids, w.id), append(places, i)
		}
	}
	if len(wants) == 1 && len(ids) == 1 && !replace && e.cfg.Generations == nil {
		return e.acquireOne(ctx, ids[0])
	}
	if len(ids) > 0 {
		found, taken := e.Acquire(ctx, ids, replace)
		for n, i := range places {
			entries[i], leases[i] = found[n], taken[n]
		}
	}
	return entries, leases
}

// joinOrStart puts each missing want on the load that runs under its lease, or
// on a new one, which also takes the unkeyed wants. With mayWait, it returns
// those whose lease is held in another process.
func (r *read) joinOrStart(ctx context.Context, missing []want, leases []Lease, unkeyed []want, mayWait bool) (waiting []want) {
	s, l := r.sharing, newSharedLoad()
	var own []Lease
	s.mu.Lock()
	full := s.loads >= r.cfg.MaxLoads
	add := func(w want, lease Lease) (added share) {
		if own = append(own, lease); !full {
			added = l.add(w)
		}
		r.shares = append(r.shares, placedShare{added, w.at})
		return added
	}
	for i, w := range missing {
		switch current := s.running[w.id]; {
		case current.serves(leases[i]):
			r.shares = append(r.shares, placedShare{current.share, w.at})
			r.count(ctx, joined, w.id)
		case leases[i].shared && mayWait:
			waiting = append(waiting, w)
		default:
			if added := add(w, leases[i]); !full {
				s.running[w.id] = running{share: added, token: leases[i].token, generation: leases[i].generation, began: time.Now()}
			}
		}
	}
	// No invalidation reaches an id that forms no key, so nobody may join its load.
	for _, w := range unkeyed {
		add(w, Lease{ID: w.id})
	}
	if len(l.wants) > 0 {
		s.loads++
	}
	s.mu.Unlock()
	if full {
		r.Release(ctx, own)
	} else if len(own) > 0 {
		r.runMissing(ctx, l, own, len(waiting) == 0)
	}
	return waiting
}

// replace puts each want on a load that has yet to start. The loads that replace
// one id's entry run one after another, so all who arrive during one share the
// next, and each is stored before the next takes the lease.
func (r *read) replace(ctx context.Context, wants []want) {
	if len(wants) == 0 {
		return
	}
	s := r.sharing
	next := map[*sharedLoad]*sharedLoad{} // by the load that it follows, or nil
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range wants {
		latest := s.replacing[w.id]
		switch before := latest.load; {
		case before != nil && !before.started:
			r.count(ctx, joined, w.id)
		case next[before] == nil && s.loads >= r.cfg.MaxLoads:
			r.shares = append(r.shares, placedShare{at: w.at})
			continue
		default:
			if next[before] == nil {
				next[before] = newSharedLoad()
				s.loads++
				go r.runReplacing(ctx, next[before], before)
			}
			latest = next[before].add(w)
			s.replacing[w.id] = latest
		}
		latest.load.noCache = latest.load.noCache || load.NoCache(ctx)
		r.shares = append(r.shares, placedShare{latest, w.at})
	}
}

// runMissing loads l and stores its results. With mayBlock it does so itself for
// as long as the reader stays, which spares a quick load two changes of goroutine.
func (r *read) runMissing(ctx context.Context, l *sharedLoad, leases []Lease, mayBlock bool) {
	shared := load.ForReaders(ctx, load.NoCache(ctx))
	c := r.startCall(shared, r.source, leases)
	finish := func() {
		defer r.sharing.end(l)
		r.store(shared, l, leases, c.wait())
	}
	if mayBlock {
		select {
		case <-c.ctx.Done():
			finish()
			return
		case <-ctx.Done():
		}
	}
	go finish()
}

func (r *read) runReplacing(ctx context.Context, l, before *sharedLoad) {
	defer r.sharing.end(l)
	if before != nil {
		<-before.done
	}
	ctx = load.ForReaders(ctx, r.sharing.start(l))
	_, leases := r.lease(ctx, l.wants, true)
	r.sharing.offer(l, leases)

	// Where l shared a lease and was refused, the holder has stored a load that
	// began before l's readers came. They are to repair the entry, so l goes once more.
	var again []want
	for i, filled := range r.store(ctx, l, leases, r.startCall(ctx, r.source, leases).wait()) {
		if leases[i].shared && !filled.Stored && filled.Err == nil && r.storable(leases[i].ID, l.results[i]) {
			again = append(again, l.wants[i])
		}
	}
	if len(again) > 0 {
		_, leases = r.lease(ctx, again, true)
		r.Finish(ctx, leases, r.startCall(ctx, r.source, leases).wait())
	}
}

// store makes results l's, and stores them.
func (r *read) store(ctx context.Context, l *sharedLoad, leases []Lease, results []load.Result) []FillResult {
	l.results = results
	// This comes before the leases are released, or the next reader would load again.
	r.sharing.noteFailures(l)
	return r.Finish(ctx, leases, results)
}
