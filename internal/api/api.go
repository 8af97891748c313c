// Package api is recalc's HTTP interface.
//
// It guarantees that:
//
//   - every reply carries a trace id, and every JSON reply the same envelope;
//   - a token is checked before a body is read or an aggregate's name is confirmed;
//   - an id reaches its aggregate exactly as the caller spelled it;
//   - connections, requests under way and buffered bodies are bounded, and
//     past a bound the answer is a quick 503;
//   - nothing that is open shows an id or a secret.
//
// Enqueues and cached reads are the hot paths: they start no timer, look up no
// metric by label, and write a stored value as it is.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/auth"
	"github.com/recalc/recalc/internal/telemetry"
	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/status"
)

// Config is what a Server serves.
type Config struct {
	// Service is the name in /health.
	Service    string
	Aggregates []*recalc.Aggregate
	// BuiltIn names the aggregate behind /v1/recalculations and /v1/category-stats.
	BuiltIn string
	// Stores decide /health and /ready. The cache comes first.
	Stores []*store.Store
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
	cfg      Config
	routes   []*route
	unrouted *route
	targets  map[string]*target
	limits   limits
	conns    *connections
	stopping atomic.Bool
}

// target is an aggregate with its own share of the readers, so that one whose
// source hangs leaves room for the others.
type target struct {
	*recalc.Aggregate
	readers budget
}

// New returns a Server. It starts nothing.
func New(cfg Config) *Server {
	s := &Server{cfg: cfg, targets: map[string]*target{}, limits: newLimits(), conns: newConnections(cfg.Metrics)}
	for _, a := range cfg.Aggregates {
		s.targets[a.Name()] = &target{Aggregate: a, readers: budget{most: maxReadersPerAggregate}}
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
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	conn  *conn
	route *route
	// name and id are the path's parameters.
	name, id string
	// traceID is an array so that it can be a header's value without another allocation.
	traceID [1]string
	caller  *auth.Caller
	target  *target
	status  int
	// cause is the error behind a 5xx, for the log.
	cause error
}

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	x := &exchange{w: w, r: r, conn: connIn(r.Context()), traceID: [1]string{traceIDOf(r)}}
	x.ctx = traceid.With(r.Context(), x.traceID[0])
	w.Header()[traceid.Header] = x.traceID[:]
	x.conn.headRead(r.ContentLength != 0)
	x.route = s.match(x)

	if s.cfg.Tracing != nil && x.route.access != open {
		var end func(status int)
		x.ctx, end = s.cfg.Tracing.Request(x.ctx, r.Header, x.route.name)
		defer func() { end(x.status) }()
	}
	if err := s.dispatch(x, start); err != nil {
		x.refuse(err)
	}
	took := time.Since(start)
	x.route.metrics.Observe(x.status, took)
	s.logRequest(x, took)
}

func (s *Server) dispatch(x *exchange, now time.Time) error {
	r := x.route
	if r.access == open {
		return r.serve(x)
	}
	if err := s.authorize(x, now); err != nil {
		return err
	}
	if r.lane != nil {
		if !r.lane.take(1) {
			return errOverloaded
		}
		defer r.lane.give(1)
	}
	return r.serve(x)
}

// authorize finds the caller and the aggregate, and checks that one may use the other.
func (s *Server) authorize(x *exchange, now time.Time) (err error) {
	scheme, token, _ := strings.Cut(header(x.r, "Authorization"), " ")
	if token = strings.TrimLeft(token, " "); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return refusef(status.Unauthenticated, `send a token, as "Authorization: Bearer <token>"`)
	}
	if x.caller, err = s.cfg.Verifier.Verify(token, now); errors.Is(err, auth.ErrNoKeys) {
		return refusef(status.NotReady, "%v", auth.ErrNoKeys)
	} else if err != nil {
		return refusef(status.InvalidToken, "%v", err)
	}

	if x.route.access == anyToken {
		x.name = s.cfg.BuiltIn
	} else if scope := auth.Scope(x.route.access); !x.caller.May(scope, x.name) {
		if x.caller.MintedHere && scope != auth.Admin {
			return refusef(status.Forbidden, "the token lacks the scope %s, and a service token in recalc's own name (%s) is only for its sources", scope, x.caller.Subject)
		}
		return refusef(status.Forbidden, "the token lacks the scope %s", scope)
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
	if !s.cfg.Logger.Enabled(x.ctx, level) {
		return
	}
	attrs := []any{"traceId", x.traceID[0], "route", x.route.name, "status", x.status, "took", took}
	if x.target != nil {
		attrs = append(attrs, "aggregate", x.name)
	}
	if x.cause != nil {
		attrs = append(attrs, "error", x.cause)
	}
	s.cfg.Logger.Log(x.ctx, level, message, attrs...)
}

// traceIDOf keeps the caller's trace id if it is safe to log and to send on.
func traceIDOf(r *http.Request) string {
	id := header(r, traceid.Header)
	if id == "" || len(id) > 128 || strings.ContainsFunc(id, func(c rune) bool { return c < ' ' || c > '~' }) {
		return traceid.New()
	}
	return id
}

// header is Header.Get for a key that is already canonical.
func header(r *http.Request, key string) string {
	if values := r.Header[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}
