package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/internal/verify"
	"github.com/recalc/recalc/status"
)

// progressEvery is how often a verification sends a line, which also keeps its connection alive.
const progressEvery = 250 * time.Millisecond

// verifyLine is the envelope, once for each line of a verification's reply.
type verifyLine struct {
	Data  *status.Verification `json:"data"`
	Error *refusal             `json:"error"`
}

func (s *Server) refresh(x *exchange) error {
	err := x.target.Refresh(x.ctx, "")
	s.audit(x, "refresh", err)
	return x.answer(http.StatusAccepted, map[string]bool{"requested": true}, err)
}

// verify can take hours, so it answers with a line of JSON now and then, and the
// result as the last. It ends when the caller hangs up.
func (s *Server) verify(x *exchange) error {
	sample := 0
	if args := x.http.QueryArgs(); args.Has("sample") {
		var err error
		if sample, err = strconv.Atoi(string(args.Peek("sample"))); err != nil || sample < 1 {
			return refusef(status.BadRequest, "sample must be a whole number of 1 or more")
		}
	}
	if !s.limits.verifications.take(1) {
		return refusef(status.Overloaded, "this replica is already running %d verifications; wait for one to end", maxVerifications)
	}
	s.audit(x, "verify", nil, "sample", sample)
	target, conn, life := x.target, x.conn, traceid.With(s.life, x.traceID)
	x.http.Response.Header.SetContentType("application/x-ndjson")
	x.http.Response.Header.Set("X-Accel-Buffering", "no")
	x.http.SetConnectionClose()
	x.http.SetBodyStreamWriter(func(w *bufio.Writer) {
		ctx, cancel := context.WithCancel(life)
		defer cancel()
		var progress atomic.Pointer[status.Verification]
		progress.Store(&status.Verification{})
		last := make(chan verifyLine, 1)
		go func() {
			result, err := target.Verify(ctx, sample, func(v status.Verification) { progress.Store(&v) })
			s.limits.verifications.give(1)
			last <- lastLine(life, result, err)
		}()
		send := func(line verifyLine) bool {
			conn.enter(sending) // each line has the whole time limit
			return json.NewEncoder(w).Encode(line) == nil && w.Flush() == nil
		}
		for send(verifyLine{Data: progress.Load()}) {
			select {
			case line := <-last:
				send(line)
				return
			case <-time.After(progressEvery):
			}
		}
	})
	return nil
}

func lastLine(life context.Context, result status.Verification, err error) verifyLine {
	switch {
	case err == nil:
		return verifyLine{Data: &result}
	case errors.Is(err, verify.ErrNoIDs):
		return verifyLine{Error: refusef(status.BadRequest, "%v", err)}
	case life.Err() != nil:
		return verifyLine{Error: errStopping}
	}
	return verifyLine{Error: explain(err, true)}
}
