package store

import (
	"context"
	"time"
)

// A call can need several round trips before its own: to a sentinel, for TCP
// and TLS, to log in, to count the replicas. On a far server those would use up
// its time, so a call that gets a slow reply has a whole Timeout from then on.
// A near server's replies are quick and a silent one sends none, so there the
// deadline does not move.
const (
	// A reply is slow if it took more than Timeout divided by this.
	slowReplyDivisor = 10
	// maxTimeouts is the most that a call or a new connection may take, in Timeouts.
	maxTimeouts = 10
)

// noteReply records that a server has answered what was asked at the given time.
func (s *Store) noteReply(asked time.Time) {
	if time.Since(asked) > s.cfg.Timeout/slowReplyDivisor {
		s.slowReplyAt.Store(new(time.Now()))
	}
}

// extend moves a deadline to one Timeout after the latest slow reply, if that is later.
func (s *Store) extend(deadline time.Time) time.Time {
	replied := s.slowReplyAt.Load()
	if replied == nil {
		return deadline
	}
	extra := replied.Add(s.cfg.Timeout).Sub(deadline)
	return deadline.Add(min(max(extra, 0), (maxTimeouts-1)*s.cfg.Timeout))
}

// callContext ends at a deadline that slow replies extend. go-redis reads
// Deadline before each write and read, so a round trip never outlasts one Timeout.
type callContext struct {
	context.Context // has no deadline and no values
	store           *Store
	deadline        time.Time
	done            chan struct{}
}

// until returns a context that ends at deadline, or up to a fiftieth of the
// timeout sooner. Round trips share it: starting a timer for each would wake
// another thread, which adds a quarter to a lone GET on a near server.
func (s *Store) until(deadline time.Time) context.Context {
	if last := s.lastContext.Load(); last != nil && !last.deadline.After(deadline) && deadline.Sub(last.deadline) < s.cfg.Timeout/50 && last.Err() == nil {
		return last
	}
	ctx := &callContext{context.Background(), s, deadline, make(chan struct{})}
	ctx.endWhenDue()
	s.lastContext.Store(ctx)
	return ctx
}

func (c *callContext) endWhenDue() {
	if left := time.Until(c.store.extend(c.deadline)); left > 0 {
		time.AfterFunc(left, c.endWhenDue)
	} else {
		close(c.done)
	}
}

func (c *callContext) Deadline() (time.Time, bool) { return c.store.extend(c.deadline), true }

func (c *callContext) Done() <-chan struct{} { return c.done }

func (c *callContext) Err() error {
	select {
	case <-c.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// newCallContext returns the context of a call that starts now.
func (s *Store) newCallContext() context.Context { return s.until(time.Now().Add(s.cfg.Timeout)) }
