package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/status"
)

// closeWait is how long a closing connection waits for its client: to send a
// first request, or to read a last reply.
const closeWait = 300 * time.Millisecond

func init() {
	// By default a connection keeps the buffer of its largest reply for good.
	fasthttp.SetBodySizePoolLimit(smallBody, smallBody)
}

// Serve answers requests on ln until ctx ends, and can be called once. It then
// stops within about grace:
//
//  1. /ready fails, and connections close after their current request. New ones
//     are still served, since a load balancer learns of the stop late.
//  2. Once the requests that were under way have finished, the listener closes.
//  3. Requests that outlast grace get a 503.
func (s *Server) Serve(ctx context.Context, ln net.Listener, grace time.Duration) error {
	life, end := context.WithCancelCause(context.Background())
	s.life = life
	var running sync.WaitGroup
	running.Go(func() { s.conns.watch(life) })
	failed := make(chan error, 1)
	var accepting sync.WaitGroup
	accepting.Go(func() { failed <- s.acceptAll(ln, &running) })

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stopped := clock()
	s.stopping.Store(true)
	s.conns.await(stopped, stopped+grace)
	ln.Close()
	accepting.Wait()
	s.conns.await(stopped+grace, stopped+grace)
	end(errStopping)
	s.conns.await(clock()+closeWait, clock()+closeWait)
	s.conns.each(func(c *conn, _ phase, _ time.Duration) { c.abort() })
	running.Wait()
	return err
}

func (s *Server) acceptAll(ln net.Listener, running *sync.WaitGroup) error {
	server := &fasthttp.Server{
		Handler:        s.handle,
		ErrorHandler:   s.handleMalformed,
		HeaderReceived: limitHeaderLines,
		ConnState:      s.follow,
		ReadBufferSize: maxHeaderBytes,
		// A small reply goes out in one write.
		WriteBufferSize: smallBody,
		// Bodies stay on the socket until readBody, which comes after the token's check.
		StreamRequestBody:            true,
		MaxRequestBodySize:           1,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		LazyRequestTime:              true,
		SecureErrorLogMessage:        true,
		Logger:                       slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelError),
	}
	for {
		c, err := s.conns.accept(ln)
		if err != nil {
			return err
		}
		running.Go(func() {
			defer s.conns.forget(c)
			_ = server.ServeConn(c) // a client's fault, which it has been told
		})
	}
}

// follow keeps a connection's phase outside the handler.
func (s *Server) follow(accepted net.Conn, state fasthttp.ConnState) {
	c := accepted.(*conn)
	if state == fasthttp.StateActive {
		c.enter(receiving)
		return
	}
	c.enter(idle)
	if c.held > 0 {
		s.limits.replyBytes.give(c.held)
		c.held = 0
	}
}

// limitHeaderLines keeps a request with too many lines, each of which costs far
// more memory than its few bytes, from waiting for a body. No other read has a
// deadline, so handleMalformed knows this one by its error.
func limitHeaderLines(h *fasthttp.RequestHeader) (limit fasthttp.RequestConfig) {
	if hasTooManyLines(h.RawHeaders()) {
		limit.ReadTimeout = time.Nanosecond
	}
	return limit
}

// handleMalformed answers what cannot be read as a request.
func (s *Server) handleMalformed(rc *fasthttp.RequestCtx, err error) {
	x := s.newExchange(rc)
	rc.Response.Header.Set(traceid.Header, x.traceID)
	if _, large := errors.AsType[*fasthttp.ErrSmallBuffer](err); large || errors.Is(err, os.ErrDeadlineExceeded) {
		x.refuse(errHeadTooLarge)
	} else {
		x.refuse(refusef(status.BadRequest, "the request is not whole, valid HTTP/1.1"))
	}
	x.conn.enter(sending)
	s.unrouted.metrics.Observe(rc.Response.StatusCode(), 0)
}
