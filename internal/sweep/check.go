package sweep

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/status"
)

const (
	// longestCheck is the most time between two checks.
	longestCheck = 20 * time.Second
	// searchEvery is how often every entry is looked for if the store does not count
	// its evictions, or if the lane is too busy to tell when a refill is over.
	searchEvery = 30 * time.Second
	// sampleSize is how many entries each check looks for, and how many are
	// refilled at a time in a store that has proved too small.
	sampleSize = 100
)

// check keeps materialized entries alive, and begins a refill if some are missing.
// It does so whatever pass is under way.
func (r *run) check(ctx context.Context) error {
	// The pause counts from the end, so that a long search leaves time for the pass.
	defer func() {
		r.tick()
		r.CheckAt = r.now + min(2*r.cfg.LockTTL, longestCheck).Milliseconds()
	}()
	if r.now-r.Tended >= entries.TendEvery.Milliseconds() {
		err := r.cfg.Roster.each(ctx, func(members []member) error { return r.cfg.Entries.Tend(ctx, idsOf(members, nil)) })
		if err != nil {
			return err
		}
		r.Tended = r.now
	}
	if r.Refilling != "" {
		return nil
	}
	evictions := r.cfg.Fleet.Evictions(ctx)
	if suspect, err := r.suspect(ctx, evictions); err != nil || !suspect {
		return err
	}
	return r.search(ctx, evictions)
}

// keepChecking checks and refills until stop is called, for a step that may take
// minutes. That step must hold mu whenever it uses r.
func (r *run) keepChecking(ctx context.Context, mu *sync.Mutex) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var checker sync.WaitGroup
	checker.Go(func() {
		for sleep.For(running, retryEvery); running.Err() == nil; sleep.For(running, retryEvery) {
			mu.Lock()
			// After an error, such as a full lane, the next round tries again.
			var err error
			if r.tick(); r.Materialized && r.now >= r.CheckAt {
				err = r.check(ctx)
			}
			for until := r.now + retryEvery.Milliseconds(); err == nil && r.Refilling != "" && r.now < until; r.tick() {
				err = r.refill(ctx)
			}
			mu.Unlock()
		}
	})
	return func() {
		cancel()
		checker.Wait()
	}
}

// suspect reports whether it is worth looking for every entry.
func (r *run) suspect(ctx context.Context, evictions int64) (bool, error) {
	overdue := r.now-r.Searched >= searchEvery.Milliseconds()
	if r.Refilled > 0 {
		// Whether a refill has stayed shows only once it is over.
		v, err := r.cfg.Queue.Look(ctx)
		return v.Background == 0 || overdue, err
	}
	if evictions != r.Evictions || evictions < 0 && overdue {
		return true, nil
	}
	members, next, err := r.cfg.Roster.page(ctx, cmp.Or(r.Sample, top), sampleSize)
	if err != nil {
		return false, err
	}
	r.Sample = next
	missing, err := r.missing(ctx, members)
	return len(missing) > 0, err
}

// missing returns the members that have no entry, and are not on their way to one or dead.
func (r *run) missing(ctx context.Context, members []member) ([]string, error) {
	// After each listing, settle queues the ids that no pass has queued yet.
	settling := r.Owed || r.Settling != ""
	ids, err := r.cfg.Entries.Missing(ctx, idsOf(members, func(m member) bool { return !m.leaving && (m.turn != 0 || !settling) }))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	stories, err := r.cfg.Queue.Describe(ctx, ids)
	if err != nil {
		return nil, err
	}
	ids = ids[:0]
	for _, story := range stories {
		if story.State == status.Idle {
			ids = append(ids, story.ID.ID)
		}
	}
	return r.cfg.Entries.Missing(ctx, ids) // some may have been stored since the first look
}

// search counts the missing entries, and decides how many of them to refill.
//
// If refilling has only pushed out as many others, the store is too small. From
// then on a few are tried at a time, and more as long as they stay.
func (r *run) search(ctx context.Context, evictions int64) error {
	found := 0
	err := r.cfg.Roster.each(ctx, func(members []member) error {
		ids, err := r.missing(ctx, members)
		found += len(ids)
		return err
	})
	if err != nil {
		return err
	}
	allowed := found
	switch pushedOut := found - (r.Missing - r.Refilled); {
	case found == 0:
		r.TooSmall = false
	case r.Refilled > 0 && 2*pushedOut >= r.Refilled && (evictions < 0 || evictions != r.Evictions):
		if !r.TooSmall {
			r.cfg.Logger.Error("the store is too small for the materialized values; raise maxmemory", "missing", found)
		}
		r.TooSmall, allowed = true, sampleSize
	case r.TooSmall:
		allowed = max(4*r.Refilled, sampleSize)
	default:
		r.cfg.Logger.Warn("materialized values have gone from the store; loading them again", "missing", found)
	}
	r.Missing, r.Refilled, r.Evictions, r.Searched = found, min(found, allowed), evictions, r.now
	if r.RefillLeft = r.Refilled; found > 0 {
		r.Refilling = top
	}
	return r.save(ctx)
}

// refill queues the ids of one page whose entries are missing. Any that a failover
// makes the scan skip are found by the search that follows every refill.
func (r *run) refill(ctx context.Context) error {
	members, next, err := r.cfg.Roster.page(ctx, r.Refilling, pageSize)
	if err != nil {
		return err
	}
	ids, err := r.missing(ctx, members)
	if err != nil {
		return err
	}
	err = r.enqueue(ctx, ids[:min(len(ids), r.RefillLeft)], func(part []string) error {
		// The pass under way need not queue these again.
		owed := idsOf(members, func(m member) bool { return m.turn != r.Turn && slices.Contains(part, m.id) })
		r.RefillLeft, r.Fed = r.RefillLeft-len(part), r.Fed+len(owed)
		return r.step(ctx, "turn", r.Turn, owed)
	})
	if err != nil {
		return err
	}
	if r.Refilling = next; next != top && r.RefillLeft > 0 {
		return nil
	}
	r.Refilling, r.RefillLeft = "", 0
	return r.save(ctx)
}
