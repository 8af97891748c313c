package sweep

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/queue"
)

const (
	// laneShare is how far a pass fills the lane, which leaves room for a backfill.
	laneShare = 5000
	// stayWithin is how near the next work must be for a replica to keep the lock until then.
	stayWithin = 2 * time.Second
	// shortestRest and longestRest bound the wait between two looks at a busy lane.
	shortestRest = 20 * time.Millisecond
	longestRest  = time.Second
)

var errOvertaken = errors.New("another replica has taken over the pass, or the store has lost a step of it")

// run is one stretch of work on the passes, by the replica that holds the lock.
type run struct {
	*Sweeper
	record
	runner string
	steps  int
	// readAt is when record.now was the store's time.
	readAt time.Time

	// The lane is left alone until restUntil.
	restUntil int64
	rested    time.Duration
	// listedLast is set from a listing until ids are next fed. No listing starts
	// meanwhile, or a stream of causes could have ids listed and never queued.
	listedLast bool
	drain      drain
}

// work takes steps until there is nothing to do for a while.
func (s *Sweeper) work(ctx context.Context) error {
	// A pause that the store has lost comes back first, and a loss is known as the cause.
	if _, err := s.cfg.Fleet.Sync(ctx); err != nil {
		return err
	}
	r := &run{Sweeper: s, runner: rand.Text()}
	var err error
	if r.record, err = s.cfg.Roster.record(ctx, "take", r.runner); err != nil {
		return err
	}
	r.readAt, r.Next = time.Now(), 0
	for err == nil && ctx.Err() == nil && !s.outvoted(r.record) {
		r.tick()
		step, at := r.nextStep()
		switch wait := time.Duration(min(at-r.now, time.Hour.Milliseconds())) * time.Millisecond; {
		case wait > stayWithin:
			r.Next = at
			return r.save(ctx)
		case wait > 0:
			sleep.For(ctx, min(wait, retryEvery))
		default:
			err = step(ctx)
		}
		if errors.Is(err, queue.ErrFull) {
			r.rest()
			err = nil
		}
		if err == nil {
			err = r.hearNews(ctx)
		}
	}
	return err
}

// tick brings now up to date.
func (r *run) tick() {
	passed := time.Since(r.readAt).Truncate(time.Millisecond)
	r.now, r.readAt = r.now+passed.Milliseconds(), r.readAt.Add(passed)
}

// hearNews finds out whether a sweep has been asked for, if there is news.
func (r *run) hearNews(ctx context.Context) error {
	select {
	case <-r.news:
		rec, err := r.cfg.Roster.record(ctx, "read")
		r.asked = max(r.asked, rec.asked)
		return err
	default:
		return nil
	}
}

// nextStep returns the step that is due first, and when. Of those that are due
// now, it returns the first in the order below.
func (r *run) nextStep() (step func(context.Context) error, at int64) {
	if reason := r.cause(r.record, r.cfg.Fleet.Last()); reason != "" {
		return func(ctx context.Context) error { return r.start(ctx, reason) }, r.now
	}
	at = never
	offer := func(wanted bool, when int64, s func(context.Context) error) {
		if when = max(when, r.now); wanted && r.cfg.List != nil && when < at {
			step, at = s, when
		}
	}
	midLap := r.Feeding && !r.Paced && (r.Cursor != top || r.listedLast)
	offer(r.Materialized, r.CheckAt, r.check)
	offer(r.Refilling != "", r.restUntil, r.refill)
	offer(r.Settling != "", r.restUntil, r.settle)
	offer(r.Owed && !midLap && r.Settling == "", r.RetryAt, r.list)
	offer(r.Feeding && r.Settling == "" && !r.awaitsListing(), max(r.restUntil, r.feedAt()), r.feed)
	offer(r.Draining, r.restUntil, r.awaitDrain)
	return step, at
}

// start begins an urgent pass.
func (r *run) start(ctx context.Context, reason string) error {
	if reason == switchedOff {
		return r.retire(ctx)
	}
	r.cfg.Logger.Info("a pass over every id begins", "reason", reason)
	r.begin(reason, r.now)
	r.Covers, r.Generation = max(r.now, r.asked), max(r.Generation, r.cfg.Fleet.Last().Generation())
	r.Materialized = r.cfg.Materialize
	return r.save(ctx)
}

// retire gives the entries that were materialized an ordinary life, and forgets their ids.
func (r *run) retire(ctx context.Context) error {
	ttl := r.cfg.TTL()
	err := r.cfg.Roster.each(ctx, func(members []member) error {
		_, err := r.cfg.Entries.End(idsOf(members, nil), ttl/2, ttl)
		return err
	})
	if err != nil {
		return err
	}
	r.cfg.Logger.Info("materialize is off: the stored values now end within the ttl", "ids", r.size)
	r.pass = pass{Turn: r.Turn, Covers: r.Covers, Generation: r.Generation, Listing: r.Listing}
	return r.step(ctx, "clear", 0, nil)
}

// rest leaves the lane alone for a moment, and for longer each time in a row.
func (r *run) rest() {
	r.tick()
	r.rested = min(max(r.rested*3/2, shortestRest), longestRest)
	r.restUntil = r.now + r.rested.Milliseconds()
}

// enqueue puts ids in the background lane, and calls then for each part that it has put there.
func (r *run) enqueue(ctx context.Context, ids []string, then func(part []string) error) error {
	for part := range slices.Chunk(ids, limits.IDsPerRequest) {
		if v, err := r.cfg.Queue.Look(ctx); err != nil || v.Background >= laneShare {
			return cmp.Or(err, queue.ErrFull)
		}
		if _, err := r.cfg.Queue.AddBackground(ctx, part); err != nil {
			return err
		}
		r.rested = 0
		r.cfg.Wake()
		if err := then(part); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) save(ctx context.Context) error { return r.step(ctx, "save", 0, nil) }

// step saves the pass, and applies one of step.lua's actions to any number of ids.
func (r *run) step(ctx context.Context, action string, n int64, ids []string) error {
	state, err := json.Marshal(r.pass)
	if err != nil {
		return err
	}
	for {
		part := ids[:min(len(ids), limits.IDsPerRequest)]
		args := append([]string{r.runner, strconv.Itoa(r.steps + 1), string(state), action, strconv.FormatInt(n, 10)}, part...)
		size, err := r.cfg.Store.Call(stepScript, r.cfg.Roster.keys, args...).Run(ctx).Int()
		if err != nil {
			return err
		} else if size < 0 {
			return errOvertaken
		}
		r.size, r.steps = size, r.steps+1
		if ids = ids[len(part):]; len(ids) == 0 {
			return nil
		}
	}
}
