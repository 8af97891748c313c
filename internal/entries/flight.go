package entries

import (
	"context"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

// flightKey identifies loads that may be shared. The token is part of it because
// a load under an earlier lease may have read the source before a change that
// the newcomer must see. Loads without a lease share the empty token.
type flightKey struct{ id, token string }

func (l Lease) flight() flightKey { return flightKey{l.ID, l.token} }

// flight is one call of a Loader on behalf of readers.
type flight struct {
	wants   []leasedWant
	results []load.Result
	began   time.Time
	done    chan struct{}
}

// unleasedAge is how long a load without a lease takes on more readers. It
// hears of no other process's change, so only its age bounds how stale it is.
const unleasedAge = time.Second

// seat is one id's place on a flight.
type seat struct {
	flight *flight
	index  int
}

// rider is a reader waiting on a seat, for its result number at.
type rider struct {
	seat
	at int
}

func (r rider) await(ctx context.Context) load.Result {
	if r.flight == nil {
		return load.Result{Err: load.ErrOverloaded}
	}
	select {
	case <-r.flight.done:
		return r.flight.results[r.index]
	case <-ctx.Done():
		return load.Result{Err: ctx.Err()}
	}
}

// board seats each want on a flight under way or on a new one. While patient,
// wants whose lease is held in another process are returned as waiting.
func (e *Entries) board(ctx context.Context, wants []leasedWant, source load.Source, patient bool) (riders []rider, waiting []want) {
	next := &flight{began: time.Now(), done: make(chan struct{})}
	var refused []Lease
	e.mu.Lock()
	for _, w := range wants {
		key := w.lease.flight()
		s, flying := e.flights[key]
		switch {
		case flying && !w.fresh && (key.token != "" || next.began.Sub(s.flight.began) < unleasedAge):
			e.count(ctx, joined, w.id)
		case w.lease.shared && !w.fresh && patient:
			waiting = append(waiting, w.want)
			continue
		case e.loads >= e.cfg.MaxLoads:
			s, refused = seat{}, append(refused, w.lease)
		default:
			s = seat{next, len(next.wants)}
			next.wants = append(next.wants, w)
			e.flights[key] = s
		}
		riders = append(riders, rider{s, w.at})
	}
	if len(next.wants) > 0 {
		e.loads++
		// The load outlives its first reader, whose leaving must fail no other.
		go e.fly(load.WithReader(context.WithoutCancel(ctx)), next, source)
	}
	e.mu.Unlock()
	if len(refused) > 0 {
		e.Release(ctx, refused)
	}
	return riders, waiting
}

func (e *Entries) fly(ctx context.Context, f *flight, source load.Source) {
	leases := make([]Lease, len(f.wants))
	for i, w := range f.wants {
		leases[i] = w.lease
	}
	var refused []int
	f.results, refused = e.loadAndFill(ctx, leases, source)
	for _, i := range refused {
		if w := f.wants[i]; w.fresh && w.lease.shared {
			// The worker whose lease this read shared has stored an earlier load.
			// A no-cache read is meant to repair the entry, so it goes once more.
			_, again := e.Acquire(ctx, []string{w.id}, true)
			e.loadAndFill(ctx, again, source)
		}
	}

	e.mu.Lock()
	for _, l := range leases {
		if key := l.flight(); e.flights[key].flight == f {
			delete(e.flights, key)
		}
	}
	e.loads--
	e.mu.Unlock()
	close(f.done)
}

// loadAndFill returns the loads' results, and which of them the store refused.
func (e *Entries) loadAndFill(ctx context.Context, leases []Lease, source load.Source) (results []load.Result, refused []int) {
	results = e.loadRenewing(ctx, leases, source)
	var fills []Fill
	var places []int
	var unused []Lease
	for i, r := range results {
		switch {
		case leases[i].token == "":
		case len(r.Value) > load.MaxValueBytes:
			if unused = append(unused, leases[i]); !e.warned.Swap(true) {
				e.cfg.Logger.Warn("a value is served uncached; others of its kind are not reported", "key", e.key(leases[i].ID), "bytes", len(r.Value), "error", load.ErrTooLarge)
			}
		case r.Err != nil, string(r.Value) == load.Absent:
			unused = append(unused, leases[i])
		default:
			fills, places = append(fills, Fill{leases[i], r.Value}), append(places, i)
		}
	}
	for i, filled := range e.Fill(ctx, fills) {
		if filled.Err != nil {
			unused = append(unused, fills[i].Lease)
		} else if !filled.Stored {
			refused = append(refused, places[i])
		}
	}
	if len(unused) > 0 {
		e.Release(ctx, unused)
	}
	return results, refused
}

// loadRenewing calls the loader, and keeps the leases alive until it returns or times out.
func (e *Entries) loadRenewing(ctx context.Context, leases []Lease, source load.Source) []load.Result {
	ids := make([]string, len(leases))
	for i, l := range leases {
		ids[i] = l.ID
	}
	ctx, cancel := context.WithTimeout(ctx, e.cfg.LoadTimeout)
	defer cancel()
	every := e.cfg.LeaseTTL / 3
	renewals := time.AfterFunc(every, func() {
		for ctx.Err() == nil {
			e.Renew(ctx, leases)
			sleep.For(ctx, every)
		}
	})
	defer renewals.Stop()
	return load.Call(ctx, source, ids)
}

// ForgetUnleased keeps later readers off the loads of ids that have no lease
// through which to hear of a change.
func (e *Entries) ForgetUnleased(ids []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range ids {
		delete(e.flights, flightKey{id: id})
	}
}
