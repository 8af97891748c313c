package entries

import (
	"context"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

// KeepAlive renews leases while their load runs: until ctx ends or stop is
// called. A load that is over within a third of a lease's life costs no round trip.
func (e *Entries) KeepAlive(ctx context.Context, leases []Lease) (stop func()) {
	stopped := make(chan struct{})
	every := e.cfg.LeaseTTL / 3
	renewals := time.AfterFunc(every, func() {
		for ctx.Err() == nil {
			select {
			case <-stopped:
				return
			default:
				e.Renew(ctx, leases)
				sleep.OrWake(ctx, every, stopped)
			}
		}
	})
	return func() {
		renewals.Stop()
		close(stopped)
	}
}

// Finish ends the loads that ran under leases. It stores each result that is a
// value or an absence, and releases every other lease, so that waiting readers
// can try. A result that it did not try to store has the zero FillResult.
func (e *Entries) Finish(ctx context.Context, leases []Lease, results []load.Result) []FillResult {
	fills := make([]Fill, 0, len(results))
	places := make([]int, 0, len(results))
	var unused []Lease
	for i, r := range results {
		if leases[i].token != "" && e.storable(leases[i].ID, r) {
			fills, places = append(fills, Fill{leases[i], r.Value}), append(places, i)
		} else {
			unused = append(unused, leases[i])
		}
	}
	outcomes := make([]FillResult, len(results))
	for n, filled := range e.Fill(ctx, fills) {
		if filled.Err != nil {
			unused = append(unused, fills[n].Lease)
		}
		outcomes[places[n]] = filled
	}
	if len(unused) > 0 {
		e.Release(ctx, unused)
	}
	return outcomes
}

func (e *Entries) storable(id string, r load.Result) bool {
	if len(r.Value) <= e.cfg.MaxValueBytes {
		return r.Err == nil && string(r.Value) != load.Absent
	}
	if !e.warnedOfSize.Swap(true) {
		e.cfg.Logger.Warn("a value is too large to cache, so each read loads it; raise MaxValueBytes. Others of its kind are not reported",
			"key", e.key(id), "bytes", len(r.Value), "limit", e.cfg.MaxValueBytes)
	}
	return false
}
