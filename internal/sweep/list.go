package sweep

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/load"
)

const (
	// A listing that fails is tried again after a second, and then ever later.
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// incompleteTries is how often a listing that may have missed ids is read for a
	// materialized aggregate, while each reading finds more.
	incompleteTries = 3
	// longestError bounds the error that is kept for the status.
	longestError = 400
)

var errEmpty = errors.New("the listing came back empty, so no value is removed unless the source says that it is gone")

// list reads the listing onto the roster.
func (r *run) list(ctx context.Context) error {
	before := r.size
	r.Listing++
	r.Skipped, r.SkippedWhy = 0, ""
	if err := r.step(ctx, "list", r.Listing, nil); errors.Is(err, errOvertaken) {
		return err
	}
	named, err := r.read(ctx)
	if ctx.Err() != nil || errors.Is(err, errOvertaken) {
		return errors.Join(ctx.Err(), err)
	}
	incomplete := errors.Is(err, load.ErrIncomplete)
	if r.Empty = err == nil && named == 0 && r.Materialized && r.size > 0; r.Empty {
		err = errEmpty
	}
	r.tick()
	r.Tries++
	r.Error, r.Settling, r.listedLast = "", top, true
	switch {
	case err != nil && !incomplete:
		wait := min(firstRetry<<min(r.Tries-1, 16), longestRetry)
		r.RetryAt, r.Error = r.now+wait.Milliseconds(), strings.ToValidUTF8(err.Error()[:min(len(err.Error()), longestError)], "")
		r.cfg.Logger.Warn("the sweep could not list the ids", "error", err, "retryIn", wait.String())
	case incomplete && r.Materialized && r.size > before && r.Tries < incompleteTries:
	default:
		if r.Owed, r.Tries = false, 0; !incomplete {
			r.Whole = r.Listing
		}
	}
	if r.Skipped > 0 {
		r.cfg.Logger.Warn("the sweep left out ids that form no key", "count", r.Skipped, "first", r.SkippedWhy)
	}
	return r.save(ctx)
}

// read stamps the ids as the listing gives them, and returns how many it took.
func (r *run) read(ctx context.Context) (named int, err error) {
	page := make([]string, 0, pageSize)
	// A listing may go on after each has failed, or hide the error.
	var failed error
	flush := func() error {
		if failed == nil && len(page) > 0 {
			failed = r.step(ctx, "list", r.Listing, page)
		}
		named, page = named+len(page), page[:0]
		return failed
	}
	func() {
		var mu sync.Mutex
		defer r.keepChecking(ctx, &mu)()
		defer load.Recover(&err)
		err = r.cfg.List(ctx, func(id string) error {
			mu.Lock()
			defer mu.Unlock()
			if r.cfg.IDs.Allows(id) {
				page = append(page, id)
			} else if r.Skipped++; r.Skipped == 1 {
				r.SkippedWhy = r.cfg.IDs.Check(id).Error()
			}
			if len(page) == pageSize {
				return flush()
			}
			return failed
		})
	}()
	if flush() != nil {
		return named, failed
	}
	return named, err
}

// settle queues a page's ids that have come or gone, ahead of any that only need refreshing.
func (r *run) settle(ctx context.Context) error {
	members, next, err := r.cfg.Roster.page(ctx, r.Settling, pageSize)
	if err != nil {
		return err
	}
	gone := func(m member) bool { return r.Materialized && m.listing < r.Whole }
	if err := r.remove(ctx, idsOf(members, gone), r.Whole); err != nil {
		return err
	}
	if r.Empty {
		if err := r.removeAbsent(ctx, idsOf(members, nil)); err != nil {
			return err
		}
	}
	if err := r.queue(ctx, idsOf(members, func(m member) bool { return m.turn == 0 && !gone(m) })); err != nil {
		return err
	}
	if r.Settling = next; next != top {
		return nil
	}
	// The searches meanwhile left out ids that only a request has loaded, so any eviction calls for another.
	r.Settling, r.Settled, r.Evictions = "", r.size, 0
	return r.save(ctx)
}

// remove takes ids off the roster, unless that listing or a later one names them,
// and has them loaded once more. The result has an unlisted id's short life. They
// are marked first, so that the load finds them unlisted, and dropped last, so
// that a crash loses none.
func (r *run) remove(ctx context.Context, ids []string, listing int64) error {
	if len(ids) == 0 {
		return nil
	}
	if err := r.step(ctx, "leave", listing, ids); err != nil {
		return err
	}
	return r.enqueue(ctx, ids, func(part []string) error {
		r.Fed = min(r.Fed, max(r.size-len(part), 0))
		return r.step(ctx, "drop", 0, part)
	})
}

// removeAbsent removes those of ids for which the source has been found to have no value.
func (r *run) removeAbsent(ctx context.Context, ids []string) error {
	stored, err := r.cfg.Entries.Stored(ctx, ids)
	if err != nil {
		return err
	}
	var absent []string
	for i, entry := range stored {
		if entry == load.Absent {
			absent = append(absent, ids[i])
		}
	}
	return r.remove(ctx, absent, r.Listing)
}
