package pg

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/sleep"
)

// The outbox is polled, since a NOTIFY would make writers commit one at a time.
// The pause is a quarter of the shortest window, within these bounds. The lower one
// is busyPoll for busyFor after a poll has found rows, and otherwise idlePoll.
const (
	busyPoll    = 10 * time.Millisecond
	busyFor     = time.Second
	idlePoll    = 65 * time.Millisecond
	longestPoll = 250 * time.Millisecond
	pollTimeout = 5 * time.Second
)

// Relay moves one database's changes from its outbox to the aggregates' queues.
// Any number may run. A crash repeats ids, and loses none.
type Relay struct {
	db    *Database
	feeds []*feed
	// again asks for a poll at once.
	again chan struct{}
	// found is when a poll last found rows.
	found time.Time
	// largeTurn lets one large change be relayed at a time, so that a connection is left for small ones.
	largeTurn sync.Mutex
}

// NewRelay returns a relay to those of targets that use the database, and has
// their status show its state. It starts nothing.
func (d *Database) NewRelay(targets ...*recalc.Aggregate) *Relay {
	r := &Relay{db: d, again: make(chan struct{}, 1)}
	for _, a := range d.Aggregates {
		target := targets[slices.IndexFunc(targets, func(t *recalc.Aggregate) bool { return t.Name() == a.Name })]
		f := newFeed(r, &Source{DB: d, Aggregate: a}, target)
		target.OnStatus(f.report)
		r.feeds = append(r.feeds, f)
	}
	return r
}

// Ready returns nil unless a fault has been there since the relay started. A
// database that cannot be reached is no such fault.
func (r *Relay) Ready() error {
	var faults []error
	for _, f := range r.feeds {
		faults = append(faults, f.ready())
	}
	return errors.Join(faults...)
}

// Run relays until ctx ends. It rides out any outage of the database or the store.
func (r *Relay) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, f := range r.feeds {
		wg.Go(func() { f.monitor(ctx) })
		for _, l := range f.lanes {
			wg.Go(func() { l.run(ctx) })
		}
	}
	for ctx.Err() == nil {
		sleep.OrWake(ctx, r.poll(ctx), r.again)
	}
}

// slot is the rows of one rule in one lane.
type slot struct {
	Rule  int64
	Large bool
}

// poll tells each lane which of its rules have rows, with one statement for all
// the aggregates. It returns the time until the next poll.
func (r *Relay) poll(ctx context.Context) time.Duration {
	var feeds []*feed
	var ids []int64
	pause, shortest := longestPoll, idlePoll
	if time.Since(r.found) < busyFor {
		shortest = busyPoll
	}
	for _, f := range r.feeds {
		if window, relayable := f.pace(); relayable {
			feeds, ids = append(feeds, f), append(ids, f.ruleIDs...)
			pause = min(pause, max(window/4, shortest))
		}
	}
	if len(feeds) == 0 {
		return pause
	}
	call, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	rows, _ := r.db.relay.Query(call, "select * from recalc.waiting($1)", ids)
	waiting, err := pgx.CollectRows(rows, pgx.RowToStructByPos[slot])
	if len(waiting) > 0 {
		r.found = time.Now()
	}
	for _, f := range feeds {
		f.noteError(ctx, slot{}, err)
		for _, l := range f.lanes {
			l.offer(ctx, waiting)
		}
	}
	if err != nil {
		return time.Second
	}
	return pause
}
