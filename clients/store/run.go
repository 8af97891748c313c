package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// migrationPause is the wait before asking again for a slot that is half moved.
const migrationPause = 5 * time.Millisecond

// Run sends calls, which must belong to one Store, in one round trip to each
// server involved. It returns the first of their errors.
//
// Unstable: it is exported for recalc's own packages.
func Run(ctx context.Context, calls ...*Call) error {
	if len(calls) == 0 {
		return nil
	}
	s := calls[0].store
	if err := ctx.Err(); err != nil {
		fail(calls, err)
	} else {
		s.attempt(calls)
		s.retry(ctx, calls)
	}
	var first error
	for _, c := range calls {
		if c.err == nil {
			continue
		}
		c.err = s.explain(c.command, c.err)
		if errors.Is(c.err, ErrDenied) && !c.optional {
			s.noteRefusal(c.err)
		}
		if first == nil {
			first = c.err
		}
	}
	return first
}

func (s *Store) attempt(calls []*Call) {
	deadline := time.Now().Add(s.cfg.Timeout)
	for todo := calls; len(todo) > 0; todo = s.unrun(todo, deadline) {
		s.send(todo, deadline)
	}
}

// Chain runs first and then last, and returns the first error. On one server
// that takes a single round trip, and last runs whatever becomes of first.
//
// Unstable: it is exported for recalc's own packages.
func Chain(ctx context.Context, first []*Call, last *Call) error {
	if len(first) > 0 && first[0].store == last.store && !last.store.Slotted() {
		for _, c := range first {
			// A script unknown to the server would be sent again, after last.
			c.inline = true
		}
		return Run(ctx, append(first[:len(first):len(first)], last)...)
	}
	if err := Run(ctx, first...); err != nil {
		return err
	}
	return Run(ctx, last)
}

func (s *Store) send(calls []*Call, deadline time.Time) {
	if s.cluster == nil {
		s.only.send(calls, deadline)
		return
	}
	groups := s.route(calls, deadline)
	var wg sync.WaitGroup
	for sh, group := range groups {
		if len(groups) == 1 {
			sh.send(group, deadline)
		} else {
			wg.Go(func() { sh.send(group, deadline) })
		}
	}
	wg.Wait()
}

// unrun returns the calls that the server says it did not run, made ready to
// be sent again. No other call is ever repeated.
func (s *Store) unrun(calls []*Call, deadline time.Time) []*Call {
	var again []*Call
	pause := false
	for _, c := range calls {
		switch {
		case c.ran:
		case c.joined && c.joinable && redis.HasErrorPrefix(c.err, "NOPERM"): // the refusal may be of another's key
			c.joinable = false
			again = append(again, c)
		case redis.HasErrorPrefix(c.err, "NOSCRIPT") && c.script != nil && !c.inline:
			c.inline = true
			again = append(again, c)
		case s.cluster != nil && time.Until(deadline) > 2*migrationPause:
			if redirected, wait := s.redirect(c); redirected {
				again = append(again, c)
				pause = pause || wait
			}
		}
	}
	if pause {
		time.Sleep(migrationPause)
	}
	return again
}

func fail(calls []*Call, err error) {
	for _, c := range calls {
		c.err, c.ran = err, false
	}
}
