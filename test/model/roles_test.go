package model

import (
	"errors"
	"slices"
	"strconv"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/gate"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/queue"
)

// produce changes ids at the source and asks for their recomputation.
func (p *process) produce(ids []string) {
	versions := p.change(ids)
	expired := post(p, "expire", func() { must(p.entries.End(ids, maxStale, maxStale)) })
	admitted, _ := send(p, "add", func() bool { return p.add(ids) })
	if expired && admitted {
		for i, id := range ids {
			p.owed[id], p.posted[id] = max(p.owed[id], versions[i]), max(p.posted[id], versions[i])
			p.deadlines = append(p.deadlines, deadline{id, versions[i], p.now.Add(maxStale)})
		}
	}
}

// add checks P4 around the real step.
func (w *world) add(ids []string) (admitted bool) {
	before, failing := w.live(), w.failing()
	fresh := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(before, id) || slices.Contains(failing, id) })
	adding := w.queue.Adding(tick, ids)
	adding.Call.Run(w.ctx)
	accepted, err := adding.Result(0)
	after := w.live()
	switch fits := len(fresh) == 0 || len(before)+len(fresh) <= capacity; {
	case errors.Is(err, queue.ErrFull) && (fits || !slices.Equal(before, after)):
		w.broke("P4: refusing %v turned %v into %v", ids, before, after)
	case err == nil && (!fits || accepted.Queued < len(fresh) || len(after) != len(before)+len(fresh)):
		w.broke("P4: admitting %v turned %v into %v, and counted %d", ids, before, after, accepted.Queued)
	case err != nil && !errors.Is(err, queue.ErrFull):
		panic(err)
	}
	return err == nil
}

// backfill asks for a recomputation in the background, which expires nothing.
func (p *process) backfill(ids []string) {
	versions := p.change(ids)
	if post(p, "add in the background", func() { must(p.queue.AddBackground(p.ctx, ids)) }) {
		for i, id := range ids {
			p.owed[id] = max(p.owed[id], versions[i])
		}
	}
}

// produceLarge is produce for a change that goes to the background lane.
func (p *process) produceLarge(ids []string) {
	versions := p.change(ids)
	expired := post(p, "expire", func() { must(p.entries.End(ids, maxStale, maxStale)) })
	if post(p, "add as changed", func() { must(0, p.queue.AddingChanged(ids).Call.Run(p.ctx).Err()) }) && expired {
		for i, id := range ids {
			p.owed[id], p.large[id] = max(p.owed[id], versions[i]), max(p.large[id], versions[i])
			p.deadlines = append(p.deadlines, deadline{id, versions[i], p.now.Add(maxStale)})
		}
	}
}

// invalidate is an owner's write, after which no older value may be read at all.
func (p *process) invalidate(ids []string) {
	versions := p.change(ids)
	if post(p, "invalidate", func() { must(p.entries.End(ids, 0, 0)) }) {
		for i, id := range ids {
			p.deadlines = append(p.deadlines, deadline{id, versions[i], p.now})
		}
	}
}

// read is a miss or, with noCache, a read that ignores the entry.
func (p *process) read(id string, noCache bool) {
	p.leases, _ = send(p, "acquire", func() []entries.Lease {
		entries, leases := p.entries.Acquire(p.ctx, []string{id}, noCache)
		if entries[0] != "" {
			return nil
		}
		return leases
	})
	if len(p.leases) > 0 {
		p.loadAndFill()
	}
}

// work takes one batch from the queue to its end.
// Its decisions are the real worker's.
func (p *process) work(from lane.Lane, want int) {
	// Looking changes nothing that a promise rests on, so it is no step of its own.
	if view := must(p.queue.Look(p.ctx)); view.Due == 0 && view.Pending > 0 {
		post(p, "seal", func() { must(p.queue.Seal(p.ctx, view)) })
	}
	claim, _ := send(p, "claim", func() queue.Claim {
		return must(p.queue.Claim(p.ctx, queue.Want{Lane: from, IDs: want, Alone: true}))
	})
	if len(claim.IDs) == 0 {
		return
	}
	p.claim = claim.Token
	decisions := slices.Repeat([]outcome.Decision{outcome.OfBegin(entries.Lease{Err: errNoReply})}, len(claim.IDs))
	var begun bool
	keep := outcome.Keeps(claim.Lane, p.keep)
	if p.leases, begun = send(p, "begin", func() []entries.Lease { return p.entries.Begin(p.ctx, claim.IDs, keep) }); begun {
		decisions = p.loadAndFill()
	}
	verdicts := make([]queue.Verdict, len(claim.IDs))
	for i, id := range claim.IDs {
		verdicts[i] = queue.Verdict{Token: claim.Token, ID: id, Outcome: decisions[i].Outcome}
	}
	for settled := false; !settled; {
		settled = post(p, "settle", func() { must(p.queue.Settle(p.ctx, verdicts)) })
	}
}

var errNoReply = errors.New("no reply")

// verdicts says how the source is found to be doing after a read of it has met a fate.
var verdicts = map[fate]gate.Verdict{replyLost: gate.Works, late: gate.Down, neverRuns: gate.Unknown}

// loadAndFill reads the source under p.leases, and says what a worker does next.
func (p *process) loadAndFill() []outcome.Decision {
	leases := p.leases
	giveUp := func(d outcome.Decision) []outcome.Decision {
		post(p, "release", func() { p.entries.Release(p.ctx, leases) })
		return slices.Repeat([]outcome.Decision{d}, len(leases))
	}
	if p.await("read the source"); p.fate == throttled {
		return giveUp(outcome.OfLoad(1, load.Throttle(errNoReply, 0), gate.Unknown))
	} else if p.fate != answered {
		return giveUp(outcome.OfLoad(1, errNoReply, verdicts[p.fate]))
	}
	fills := make([]entries.Fill, len(leases))
	for i, l := range leases {
		fills[i] = entries.Fill{Lease: l, Value: strconv.AppendInt(nil, int64(p.source[l.ID]), 10)}
	}
	results, ok := send(p, "fill", func() []entries.FillResult { return p.fill(fills) })
	if !ok {
		return giveUp(outcome.OfFill(entries.FillResult{Err: errNoReply}, 0, maxStale))
	}
	decisions := make([]outcome.Decision, len(results))
	for i, r := range results {
		decisions[i] = outcome.OfFill(r, 0, maxStale)
	}
	return decisions
}

// fill checks P2 around the real step.
func (w *world) fill(fills []entries.Fill) []entries.FillResult {
	results := w.entries.Fill(w.ctx, fills)
	for i, r := range results {
		id, version := fills[i].Lease.ID, must(strconv.Atoi(string(fills[i].Value)))
		if must(r, r.Err).Stored {
			if version < w.stored[id] {
				w.broke("P2: version %d of %s was stored after version %d", version, id, w.stored[id])
			}
			w.stored[id] = version
		}
	}
	return results
}

// renewal is what a process's timer does while it holds a claim or leases.
func (p *process) renewal() command {
	claim, leases := p.claim, p.leases
	return command{p.name + ": renew", func() {
		if claim != "" {
			must(p.queue.Renew(p.ctx, []string{claim}))
		}
		p.entries.Renew(p.ctx, leases)
	}}
}

// must panics on an error, which this store never has cause to return.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
