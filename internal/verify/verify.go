// Package verify compares stored values with their source, and writes nothing.
//
// An id that differs is looked at again a little later. It is reported only if
// it still differs, its entry is the same, and it is not queued. So a change
// that has been made, and is posted or about to be, is not a difference.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/internal/compare"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/sweep"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

// giveUpAfter is how many loads in a row may fail before the source counts as down.
const giveUpAfter = 200

// ErrNoIDs means that there is no way to learn which ids to compare.
var ErrNoIDs = errors.New("the aggregate has no sweep, and the store cannot be scanned for its keys; add a sweep, or allow +scan")

// Config describes one verification.
type Config struct {
	Entries *entries.Entries
	Queue   *queue.Queue
	Roster  sweep.Roster
	// List is nil for an aggregate without a sweep.
	List        func(ctx context.Context, each func(id string) error) error
	Source      load.Source
	Materialize bool
	// BulkSize is the most ids in a load, and Concurrency the most loads at once.
	BulkSize, Concurrency int
	// Grace is how long after a change its request may take to arrive.
	Grace time.Duration
	// Sample is how many ids to pick at random; 0 means all.
	Sample int
	// Progress, if set, hears the counts so far, from one goroutine at a time.
	Progress func(status.Verification)
}

type verification struct {
	Config
	// listed has every id to compare, and whether the listing names it.
	listed map[string]bool
	// whole is set if the listing is known to have missed no id.
	whole bool
	seed  maphash.Seed

	mu       sync.Mutex
	report   status.Verification
	failures int // in a row
	// suspects has the ids that differed at first, with a hash of their entries.
	suspects map[string]uint64
}

// Run compares, and returns what differs.
func Run(ctx context.Context, cfg Config) (status.Verification, error) {
	v := &verification{Config: cfg, listed: map[string]bool{}, seed: maphash.MakeSeed(), suspects: map[string]uint64{}}
	v.report = status.Verification{Wrong: []status.Difference{}, Missing: []string{}, Orphaned: []string{}, Failed: []status.Difference{}}
	if err := v.gather(ctx); err != nil {
		return status.Verification{}, err
	}
	ids := slices.Collect(maps.Keys(v.listed))
	if 0 < cfg.Sample && cfg.Sample < len(ids) {
		rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		ids = ids[:cfg.Sample]
	}
	v.report.Total = len(ids)
	err := v.inParts(ctx, ids, v.firstLook)
	if err == nil && len(v.suspects) > 0 {
		sleep.For(ctx, cfg.Grace)
		err = v.inParts(ctx, slices.Collect(maps.Keys(v.suspects)), v.secondLook)
	}
	if err != nil {
		return status.Verification{}, err
	}
	byID := func(a, b status.Difference) int { return cmp.Compare(a.ID, b.ID) }
	slices.SortFunc(v.report.Wrong, byID)
	slices.SortFunc(v.report.Failed, byID)
	slices.Sort(v.report.Missing)
	slices.Sort(v.report.Orphaned)
	v.report.Done = true
	return v.report, nil
}

// gather finds the stored ids and then the listed ones. In the other order, an
// id that is created meanwhile would pass for an orphan.
func (v *verification) gather(ctx context.Context) error {
	stored := func(id string) { v.listed[id] = false }
	if err := v.Entries.Scan(ctx, stored); err != nil && v.List == nil {
		return fmt.Errorf("%w: %w", ErrNoIDs, err)
	}
	if v.List == nil {
		return nil
	}
	if err := v.Roster.Each(ctx, stored); err != nil {
		return err
	}
	err := v.list(ctx)
	if v.whole = err == nil; err != nil && !errors.Is(err, load.ErrIncomplete) {
		return fmt.Errorf("listing the ids: %w", err)
	}
	return nil
}

func (v *verification) list(ctx context.Context) (err error) {
	defer load.Recover(&err)
	return v.List(ctx, func(id string) error {
		if v.Entries.Allows(id) {
			v.listed[id] = true
		}
		return ctx.Err()
	})
}

func (v *verification) inParts(ctx context.Context, ids []string, look func(context.Context, []string) error) error {
	group, looks := errgroup.WithContext(ctx)
	group.SetLimit(v.Concurrency)
	for part := range slices.Chunk(ids, v.BulkSize) {
		if looks.Err() != nil {
			break
		}
		group.Go(func() error { return look(looks, part) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// firstLook notes those of ids that differ, or fail to load.
func (v *verification) firstLook(ctx context.Context, ids []string) error {
	stored, err := v.Entries.Stored(ctx, ids)
	if err != nil {
		return err
	}
	var wanted, held []string
	for i, id := range ids {
		// Without materialize, no entry is as good as a right one.
		if stored[i] != "" || v.Materialize && v.listed[id] {
			wanted, held = append(wanted, id), append(held, stored[i])
		}
	}
	results, err := v.load(ctx, wanted)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for i, id := range wanted {
		if f, _ := v.judge(id, held[i], results[i]); f != none {
			v.suspects[id] = maphash.String(v.seed, held[i])
		}
	}
	if v.report.Checked += len(ids); v.Progress != nil {
		v.Progress(v.report)
	}
	return nil
}

// secondLook reports those of ids that still differ, with no change on its way.
// The entries are read last, so that one stored just before its id left the queue is seen.
func (v *verification) secondLook(ctx context.Context, ids []string) error {
	results, err := v.load(ctx, ids)
	if err != nil {
		return err
	}
	stories, err := v.Queue.Describe(ctx, ids)
	if err != nil {
		return err
	}
	stored, err := v.Entries.Stored(ctx, ids)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	r := &v.report
	for i, id := range ids {
		// An id whose retries fail is not on its way to a value.
		queued := stories[i].State != status.Idle && stories[i].State != status.Dead && results[i].Err == nil
		switch f, fields := v.judge(id, stored[i], results[i]); {
		case queued, f == none, maphash.String(v.seed, stored[i]) != v.suspects[id]:
			r.Changing++
		case f == failed:
			r.Failed = append(r.Failed, status.Difference{ID: id, Error: results[i].Err.Error()})
		case f == missing:
			r.Missing = append(r.Missing, id)
		case f == orphaned:
			r.Orphaned = append(r.Orphaned, id)
		default:
			r.Wrong = append(r.Wrong, status.Difference{ID: id, Fields: fields})
		}
	}
	return nil
}

// load fails only if the source seems to be down.
func (v *verification) load(ctx context.Context, ids []string) ([]load.Result, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	results := load.Call(ctx, v.Source, ids)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.failures++; slices.ContainsFunc(results, func(r load.Result) bool { return r.Err == nil }) {
		v.failures = 0
	}
	if v.failures >= giveUpAfter {
		return nil, fmt.Errorf("%d loads in a row failed: %w", giveUpAfter, results[0].Err)
	}
	return results, ctx.Err()
}

type finding int

const (
	none finding = iota
	wrong
	missing
	orphaned
	failed
)

// judge holds an entry, which may be "", against the source's result.
func (v *verification) judge(id, entry string, source load.Result) (f finding, fields []string) {
	unlisted, isValue := v.whole && !v.listed[id], entry != "" && entry != load.Absent
	switch {
	case source.Err != nil:
		return failed, nil
	case isValue && (source.Value == nil || unlisted && v.Materialize):
		return orphaned, nil
	case source.Value == nil, entry == "" && !v.Materialize:
		return none, nil
	case entry == "":
		return missing, nil
	}
	same, fields := compare.Entries(entry, string(source.Value))
	switch {
	case same:
		return none, nil
	case isValue && unlisted:
		return orphaned, nil
	}
	return wrong, fields
}
