package model

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/queue"
)

// produce changes ids at the source and asks for their recomputation.
func (p *process) produce(ids []string) {
	versions := p.change(ids)
	expired := post(p, "expire", func() { must(p.entries.End(ids, maxStale, maxStale)) })
	admitted, _ := send(p, "add", func() bool { return p.add(ids) })
	if expired && admitted {
		for i, id := range ids {
			p.owed[id] = max(p.owed[id], versions[i])
			p.deadlines = append(p.deadlines, deadline{id, versions[i], p.now.Add(maxStale)})
		}
	}
}

// add checks P4 around the real step.
func (w *world) add(ids []string) (admitted bool) {
	before := w.waiting()
	fresh := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(before, id) })
	accepted, err := w.queue.Add(w.ctx, capacity, ids)
	after := w.waiting()
	switch fits := len(fresh) == 0 || len(before)+len(fresh) <= capacity; {
	case errors.Is(err, queue.ErrFull) && (fits || !slices.Equal(before, after)):
		w.broke("P4: refusing %v turned %v into %v", ids, before, after)
	case err == nil && (!fits || accepted.Queued != len(fresh) || len(after) != len(before)+len(fresh)):
		w.broke("P4: admitting %v turned %v into %v, and counted %d", ids, before, after, accepted.Queued)
	case err != nil && !errors.Is(err, queue.ErrFull):
		panic(err)
	}
	return err == nil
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
func (p *process) work(want int) {
	// Looking changes nothing that a promise rests on, so it is no step of its own.
	if view := must(p.queue.Look(p.ctx)); view.Due == 0 && view.Pending > 0 {
		post(p, "seal", func() { must(p.queue.Seal(p.ctx, view)) })
	}
	claim, _ := send(p, "claim", func() queue.Claim { return must(p.queue.Claim(p.ctx, want, true)) })
	if len(claim.IDs) == 0 {
		return
	}
	p.claim = claim.Token
	outcomes := slices.Repeat([]queue.Outcome{queue.Back}, len(claim.IDs))
	var begun bool
	if p.leases, begun = send(p, "begin", func() []entries.Lease { return p.entries.Begin(p.ctx, claim.IDs, p.keep) }); begun {
		outcomes = p.loadAndFill()
	}
	verdicts := make([]queue.Verdict, len(claim.IDs))
	for i, id := range claim.IDs {
		verdicts[i] = queue.Verdict{Token: claim.Token, ID: id, Outcome: outcomes[i]}
	}
	healthy := time.Now().Add(time.Hour) // so that every failure uses an attempt
	for settled := false; !settled; {
		settled = post(p, "settle", func() { must(p.queue.Settle(p.ctx, verdicts, healthy)) })
	}
}

// loadAndFill reads the source under p.leases, and says what a worker does next.
func (p *process) loadAndFill() []queue.Outcome {
	leases := p.leases
	giveUp := func(outcome queue.Outcome) []queue.Outcome {
		post(p, "release", func() { p.entries.Release(p.ctx, leases) })
		return slices.Repeat([]queue.Outcome{outcome}, len(leases))
	}
	if p.await("read the source"); p.fate != answered {
		return giveUp(queue.Failed)
	}
	fills := make([]entries.Fill, len(leases))
	for i, l := range leases {
		fills[i] = entries.Fill{Lease: l, Value: strconv.AppendInt(nil, int64(p.source[l.ID]), 10)}
	}
	results, ok := send(p, "fill", func() []entries.FillResult { return p.fill(fills) })
	if !ok {
		return giveUp(queue.Back)
	}
	outcomes := make([]queue.Outcome, len(results))
	for i, r := range results {
		if outcomes[i] = queue.Again; r.Stored || r.Superseded {
			outcomes[i] = queue.Done
		}
	}
	return outcomes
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
