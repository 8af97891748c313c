package sweep

import (
	"cmp"
	"context"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/status"
)

const (
	// longestCheck is the most time between two checks.
	longestCheck = 20 * time.Second
	// blindSearch is how often every entry is looked for in a store that does not count its evictions.
	blindSearch = 30 * time.Second
	// sampleSize is how many entries each check looks for, and how many are
	// refilled at a time in a store that has proved too small.
	sampleSize = 100
)

// check keeps materialized entries alive, and has those that are missing loaded again.
func (r *run) check(ctx context.Context) error {
	r.CheckAt = r.now + min(2*r.cfg.LockTTL, longestCheck).Milliseconds()
	if r.now-r.Tended >= entries.TendEvery.Milliseconds() {
		err := r.cfg.Roster.each(ctx, func(members []member) error { return r.cfg.Entries.Tend(ctx, idsOf(members, nil)) })
		if err != nil {
			return err
		}
		r.Tended = r.now
	}
	if r.urgent() || r.Settling != "" {
		return nil
	}
	evictions := r.cfg.Fleet.Evictions(ctx)
	if suspect, err := r.suspect(ctx, evictions); err != nil || !suspect {
		return err
	}
	return r.search(ctx, evictions)
}

// suspect reports whether it is worth looking for every entry.
func (r *run) suspect(ctx context.Context, evictions int64) (bool, error) {
	if r.Refilled > 0 {
		// Whether a refill has stayed shows only once it is over.
		v, err := r.cfg.Queue.Look(ctx)
		return v.Background == 0 || r.now-r.Searched > time.Minute.Milliseconds(), err
	}
	if evictions != r.Evictions || evictions < 0 && r.now-r.Searched >= blindSearch.Milliseconds() {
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
	ids, err := r.cfg.Entries.Missing(ctx, idsOf(members, func(m member) bool { return m.turn != 0 }))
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

// search looks for every entry, and marks missing ones as never queued.
//
// If refilling has only pushed out as many others, the store is too small. From
// then on a few are tried at a time, and more as long as they stay.
func (r *run) search(ctx context.Context, evictions int64) error {
	found, err := r.refill(ctx, 0)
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
	if found > 0 {
		r.Settling = top
		if _, err := r.refill(ctx, allowed); err != nil {
			return err
		}
	}
	return r.save(ctx)
}

// refill counts the missing entries, and marks up to most of them for settle to queue.
func (r *run) refill(ctx context.Context, most int) (found int, err error) {
	err = r.cfg.Roster.each(ctx, func(members []member) error {
		ids, err := r.missing(ctx, members)
		marked := ids[:min(len(ids), max(most-found, 0))]
		if found += len(ids); err != nil || len(marked) == 0 {
			return err
		}
		r.Fed = max(r.Fed-len(marked), 0)
		return r.step(ctx, "turn", 0, marked)
	})
	return found, err
}
