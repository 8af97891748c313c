// Package api is recalc's HTTP interface.
//
// It guarantees that:
//
//   - every reply carries a trace id, and every JSON reply the same envelope;
//   - a token is checked before a body is read or an aggregate's name is confirmed,
//     but for a webhook, where nothing is parsed until its signature is checked;
//   - an id reaches its aggregate exactly as the caller spelled it;
//   - connections, requests under way and buffered bodies are bounded, and
//     past a bound the answer is a quick 503;
//   - nothing that is open shows an id or a secret.
//
// Enqueues and cached reads are the hot paths: they start no timer, look up no
// metric by label, and write a stored value as it is. The server is fasthttp,
// because net/http's own work would be half the cost of either.
package api

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/status"
)

// Config is what a Server serves.
type Config struct {
	// Service is the name in /health.
	Service    string
	Aggregates []*recalc.Aggregate
	// Webhooks are by the name of their aggregate.
	Webhooks map[string]Webhook
	// Stores decide /health and /ready. The cache comes first.
	Stores []*store.Store
	// Started, if set, holds back the answer to /ready until it is closed.
	Started <-chan struct{}
	// DatabasesReady, if set, must hold for /ready to succeed.
	DatabasesReady func() bool
	// Embedded says that the store lives in this process.
	Embedded bool
	// ProbesOnly serves only health and metrics, and needs no Verifier.
	ProbesOnly bool
	Verifier   *auth.Verifier
	// UI, if set, gets every GET under /ui/, with the path as it came.
	UI      http.Handler
	Metrics *telemetry.Metrics
	// Tracing is nil while it is off.
	Tracing *telemetry.Tracing
	Logger  *slog.Logger
}

// Server answers the API's routes.
type Server struct {
	cfg       Config
	routes    []*route
	unrouted  *route
	targets   map[string]*target
	receivers map[string]*receiver
	limits    budgets
	conns     *connections
	stopping  atomic.Bool
	// life ends when the requests under way have had their grace.
	life context.Context
}

// target is an aggregate with its own bound on the reads that wait for its
// source, so that one that hangs leaves room for cached reads and for the others.
type target struct {
	*recalc.Aggregate
	waiting budget
}

// New returns a Server. It starts nothing.
func New(cfg Config) *Server {
	s := &Server{cfg: cfg, targets: map[string]*target{}, limits: newBudgets(), conns: newConnections(cfg.Metrics)}
	for _, a := range cfg.Aggregates {
		s.targets[a.Name()] = &target{Aggregate: a, waiting: budget{most: maxWaitingPerAggregate, within: &s.limits.waiting}}
	}
	s.receivers = map[string]*receiver{}
	for name, w := range cfg.Webhooks {
		s.receivers[name] = newReceiver(w, cfg.Metrics.Events(name))
	}
	s.unrouted = &route{name: "other", serve: s.noRoute}
	s.unrouted.metrics = cfg.Metrics.Route(s.unrouted.name)
	for _, r := range s.allRoutes() {
		if r.probe || !cfg.ProbesOnly {
			r.prepare(cfg.Metrics)
			s.routes = append(s.routes, r)
		}
	}
	return s
}

// exchange is one request and its reply.
type exchange struct {
	// http is reused once the handler returns, so nothing may keep its bytes.
	http *fasthttp.RequestCtx
	conn *conn
	// ctx is base, with the trace id and any span.
	ctx   context.Context
	base  requestContext
	route *route
	// name and id are the path's parameters.
	name, id string
	traceID  string
	caller   *auth.Caller
	target   *target
	// cause is the error behind a 5xx, for the log.
	cause error
}

func (s *Server) newExchange(rc *fasthttp.RequestCtx) *exchange {
	x := &exchange{http: rc, conn: rc.Conn().(*conn)}
	x.base.Context, x.base.conn = s.life, x.conn
	x.traceID = traceIDFrom(x.header(traceid.Header))
	x.ctx = traceid.With(&x.base, x.traceID)
	return x
}

// replySize is the size of a reply that is held in memory.
func (x *exchange) replySize() int {
	if x.http.Response.IsBodyStream() { // one that is made as it goes has no length
		return max(x.http.Response.Header.ContentLength(), 0)
	}
	return len(x.http.Response.Body())
}

func (x *exchange) header(name string) []byte { return x.http.Request.Header.Peek(name) }

func (x *exchange) chunked() bool { return x.http.Request.Header.ContentLength() == -1 }

func (x *exchange) hasBody() bool { return x.http.Request.Header.ContentLength() > 0 || x.chunked() }

// reusable reports whether the connection may take another request. fasthttp
// would read a chunked body to its end for that, and keep any trailers in memory.
func (x *exchange) reusable() bool {
	if !x.chunked() {
		return true
	}
	p, _ := x.conn.phase()
	return p == working && len(x.http.Request.Header.PeekTrailerKeys()) == 0
}

// handle answers one request.
func (s *Server) handle(rc *fasthttp.RequestCtx) {
	start := time.Now()
	x := s.newExchange(rc)
	if !x.hasBody() {
		x.conn.enter(working)
	}
	x.route = s.match(x)
	if s.cfg.Tracing != nil && x.route.access != open {
		var end func(status int)
		x.ctx, end = s.cfg.Tracing.Request(x.ctx, func(name string) string { return string(x.header(name)) }, x.route.name)
		defer func() { end(rc.Response.StatusCode()) }()
	}

	err := s.dispatch(x, start)
	if size := x.replySize(); size > smallBody { // a client that reads slowly keeps it in memory
		if s.limits.replyBytes.take(size) {
			x.conn.held = size
		} else {
			rc.Response.Reset()
			err = errOverloaded
		}
	}
	if err != nil {
		x.refuse(err)
	}
	x.base.end()
	rc.Response.Header.Set(traceid.Header, x.traceID)
	if s.stopping.Load() || !x.reusable() {
		rc.SetConnectionClose()
	}
	x.conn.enter(sending)
	took := time.Since(start)
	x.route.metrics.Observe(rc.Response.StatusCode(), took)
	s.logRequest(x, took)
}

func (s *Server) dispatch(x *exchange, now time.Time) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			s.cfg.Logger.Error("a request panicked", "traceId", x.traceID, "route", x.route.name, "panic", fault, "stack", string(debug.Stack()))
			err = refusef(status.Internal, "recalc has a fault; its log has more, under this trace id")
		}
	}()
	r := x.route
	if hasTooManyLines(x.http.Request.Header.RawHeaders()) {
		return errHeadTooLarge
	}
	if r.access != open {
		if err := s.authorize(x, now); err != nil {
			return err
		}
	}
	if r.limit != nil {
		if !r.limit.take(1) {
			return errOverloaded
		}
		defer r.limit.give(1)
	}
	return r.serve(x)
}

// authorize finds the caller and the aggregate, and checks that one may use the other.
func (s *Server) authorize(x *exchange, now time.Time) (err error) {
	scheme, given, _ := bytes.Cut(x.header("Authorization"), []byte(" "))
	if given = bytes.TrimLeft(given, " "); len(given) == 0 || !bytes.EqualFold(scheme, []byte("Bearer")) {
		return refusef(status.Unauthenticated, `send a token, as "Authorization: Bearer <token>"`)
	}
	token := x.conn.token
	if token != string(given) {
		token = string(given)
	}
	if x.caller, err = s.cfg.Verifier.Verify(token, now); errors.Is(err, auth.ErrNoKeys) {
		return refusef(status.NotReady, "%v", auth.ErrNoKeys)
	} else if err != nil {
		return refusef(status.InvalidToken, "%v", err)
	}
	x.conn.token = token

	if x.route.access == anyToken {
		x.name = builtin.Name
	} else if scope := auth.Scope(x.route.access); !x.caller.May(scope, x.name) {
		wanted := x.caller.Wanted(scope, x.name)
		if x.caller.MintedHere && scope != auth.Admin {
			return refusef(status.Forbidden, "the token lacks the scope %s, and a service token in recalc's own name (%s) is only for its sources", wanted, x.caller.Subject)
		}
		return refusef(status.Forbidden, "the token lacks the scope %s", wanted)
	}
	if x.target = s.targets[x.name]; x.target == nil && x.name != "" {
		return refusef(status.NotFound, "no aggregate is named %s; GET /v1/queues lists them", quote(x.name))
	}
	return nil
}

func (s *Server) logRequest(x *exchange, took time.Duration) {
	level, message := slog.LevelDebug, "request"
	// An outage fails every request alike, so a sample says as much as all of them.
	if x.cause != nil && x.route.failures.Allow() {
		level, message = slog.LevelWarn, "request failed"
	}
	if !s.cfg.Logger.Enabled(s.life, level) {
		return
	}
	attrs := []any{"traceId", x.traceID, "route", x.route.name, "status", x.http.Response.StatusCode(), "took", took}
	if x.target != nil {
		attrs = append(attrs, "aggregate", x.name)
	}
	if x.cause != nil {
		attrs = append(attrs, "error", x.cause)
	}
	s.cfg.Logger.Log(s.life, level, message, attrs...)
}

// traceIDFrom keeps the caller's trace id if it is safe to log and to send on.
func traceIDFrom(given []byte) string {
	if id := string(given); traceid.Valid(id) {
		return id
	}
	return traceid.New()
}
