package gate

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/sleep"
)

// line is one lane's requests that wait for a turn of the rate. Those of the
// oldest load go first. Were it first come, first served, many paged loads would
// share a low rate evenly and all run out of time together.
type line struct {
	waiters []*waiter // by began
	// booked counts the turns that are booked, and yet to come.
	booked  int
	booking bool
}

type waiter struct {
	began time.Time
	turn  chan struct{}
}

// booking is some turns in a row.
type booking struct {
	turns int
	// again is the time until more may be had.
	first, gap, again time.Duration
}

// queue waits in a lane's line, and reports whether a turn came.
func (l *limiter) queue(ctx context.Context, ln lane.Lane, began, giveUp time.Time) bool {
	w, line := &waiter{began, make(chan struct{})}, &l.lines[ln]
	l.mu.Lock()
	at, _ := slices.BinarySearchFunc(line.waiters, began, func(w *waiter, t time.Time) int { return w.began.Compare(t) })
	line.waiters = slices.Insert(line.waiters, at, w)
	l.keepBooking(ln)
	l.mu.Unlock()

	sleep.OrWake(ctx, time.Until(giveUp), w.turn)
	l.mu.Lock()
	defer l.mu.Unlock()
	if at = slices.Index(line.waiters, w); at >= 0 {
		line.waiters = slices.Delete(line.waiters, at, at+1)
	}
	return at < 0
}

// bookFor books turns until every waiter of a lane has one coming.
func (l *limiter) bookFor(ln lane.Lane) {
	line := &l.lines[ln]
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(line.waiters) > line.booked {
		most, trip := len(line.waiters)-line.booked, l.trip
		l.mu.Unlock()
		b := l.book(ln, most, trip)
		l.mu.Lock()
		for i := range b.turns {
			l.schedule(ln, b.first+time.Duration(i)*b.gap)
		}
		if b.turns < most {
			l.mu.Unlock()
			// The jitter decides fairly between the gates that want the same turn.
			time.Sleep(min(max(b.again, time.Millisecond), newsEvery) + rand.N(min(b.gap, 10*time.Millisecond)+1))
			l.mu.Lock()
		}
	}
	line.booking = false
}

// schedule has a turn of a lane come after wait. The caller holds l.mu.
func (l *limiter) schedule(ln lane.Lane, wait time.Duration) {
	if wait <= 0 {
		l.giveTurn(ln)
		return
	}
	l.lines[ln].booked++
	time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lines[ln].booked--
		l.giveTurn(ln)
	})
}

// giveTurn lets the head of a lane's line go. Live work that waits borrows another
// lane's turn, and repays it with its own. The caller holds l.mu.
func (l *limiter) giveTurn(ln lane.Lane) {
	switch {
	case ln == lane.Live && len(l.lines[l.lender].waiters) > 0:
		ln, l.lender = l.lender, lane.Live
	case ln == lane.Live:
		l.lender = lane.Live
	case l.lender == lane.Live && len(l.lines[lane.Live].waiters) > 0:
		ln, l.lender = lane.Live, ln
	}
	if line := &l.lines[ln]; len(line.waiters) > 0 {
		close(line.waiters[0].turn)
		line.waiters = slices.Delete(line.waiters, 0, 1)
	}
	for other := range l.lines {
		l.keepBooking(lane.Lane(other))
	}
}

// keepBooking sees to it that every waiter of a lane gets a turn. The caller holds l.mu.
func (l *limiter) keepBooking(ln lane.Lane) {
	if line := &l.lines[ln]; !line.booking && len(line.waiters) > line.booked {
		line.booking = true
		go l.bookFor(ln)
	}
}

func (l *limiter) book(ln lane.Lane, most int, trip time.Duration) booking {
	r, err := l.ask(context.Background(), "book", l.replica, ln.String(), strconv.Itoa(most), number(l.rate.load()), millis(trip))
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && !l.alone && l.store != nil {
		l.log.Warn("the rate cannot be shared, so this replica keeps to its part", "replicas", l.replicas, "error", err)
	}
	if l.alone = err != nil; l.alone {
		return l.bookAlone(most)
	}
	if r[4] > 0 {
		l.replicas = int(r[4])
	}
	return booking{int(r[0]), fromMillis(r[1]), fromMillis(r[2]), fromMillis(r[3])}
}

// bookAlone books this replica's part of the rate. Without the store only readers
// call, so the lanes simply take turns. The caller holds l.mu.
func (l *limiter) bookAlone(most int) booking {
	const ahead = 100 * time.Millisecond
	limit := l.perSecond()
	if limit == 0 {
		return booking{turns: most}
	}
	b := booking{first: max(time.Until(l.free), 0), gap: max(fromMillis(1000*float64(l.replicas)/limit), 1)}
	if b.first <= ahead {
		b.turns = min(most, int((ahead-b.first)/b.gap)+1)
		l.free = time.Now().Add(b.first + time.Duration(b.turns)*b.gap)
	}
	b.again = time.Until(l.free) - ahead
	return b
}
