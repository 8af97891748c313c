package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/status"
)

// enqueue serves a route whose body holds up to most ids under field.
func (s *Server) enqueue(field string, most int) func(*exchange) error {
	return func(x *exchange) error {
		b, err := s.readBody(x)
		defer b.release()
		if err != nil {
			return err
		}
		// Taken only now, so that callers who send slowly cannot use up the places.
		if !s.limits.enqueues.take(1) {
			return errOverloaded
		}
		defer s.limits.enqueues.give(1)

		asked, err := b.selection(field, most)
		if err != nil {
			return err
		}
		if len(asked.ids) == 0 {
			return errIDCount(field, most)
		}
		if !s.limits.ids.take(len(asked.ids)) {
			return errOverloaded
		}
		defer s.limits.ids.give(len(asked.ids))

		var accepted status.Accepted
		if asked.background {
			accepted, err = x.target.EnqueueBackground(x.ctx, asked.ids...)
		} else {
			accepted, err = x.target.Enqueue(x.ctx, asked.ids...)
		}
		if err != nil {
			return err
		}
		reply := strconv.AppendInt(append(b.small[:0], `{"queued":`...), int64(accepted.Queued), 10)
		reply = strconv.AppendBool(append(reply, `,"scheduled":`...), accepted.Scheduled)
		x.send(http.StatusAccepted, append(reply, '}'))
		return nil
	}
}

// readValue refuses an id that breaks its aggregate's rule.
func (s *Server) readValue(x *exchange) error {
	if !builtin.ReadsAnySpelling(x.name) {
		if err := x.target.CheckID(x.id); err != nil {
			return err
		}
	}
	return s.read(x)
}

func (s *Server) read(x *exchange) error {
	value, err := x.target.Read(x.readContext(), x.id)
	if err == nil {
		x.send(http.StatusOK, value)
	}
	return err
}

// readContext is the context of a read, which counts among the aggregate's waiting ones once it waits.
func (x *exchange) readContext() context.Context {
	x.base.waiters = &x.target.waiting
	if x.wantsFresh() {
		return load.WithNoCache(x.ctx)
	}
	return x.ctx
}

func (x *exchange) wantsFresh() bool {
	for _, line := range x.http.Request.Header.PeekAll("Cache-Control") {
		if load.WantsFresh(string(line)) {
			return true
		}
	}
	return false
}
