package api

import (
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/time/rate"

	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/status"
)

// access is the scope that a route needs, or open, or anyToken.
type access auth.Scope

const (
	open access = ""
	// anyToken marks the routes of the built-in aggregate.
	anyToken access = "any"

	readers   = access(auth.Read)
	enqueuers = access(auth.Enqueue)
	admins    = access(auth.Admin)
)

type route struct {
	// name is the method and the pattern. {name} and {id} each match one
	// segment, and a final * matches the rest.
	name   string
	access access
	serve  func(*exchange) error
	// limit, if set, bounds the requests under way.
	limit *budget
	// probe marks the routes that every role serves.
	probe bool

	method   string
	segments []string
	metrics  *telemetry.Route
	failures *rate.Limiter
}

// allRoutes is matched in order, so the hot routes come first.
func (s *Server) allRoutes() []*route {
	reads, control := &s.limits.reads, &s.limits.control
	return []*route{
		{name: "GET " + builtin.ReadPath + "{id}", access: anyToken, limit: reads, serve: s.read},
		{name: "GET /v1/aggregates/{name}/values/{id}", access: readers, limit: reads, serve: s.readValue},
		{name: "GET /v1/aggregates/{name}/values", access: readers, limit: reads, serve: readMany},
		{name: "POST " + builtin.EnqueuePath, access: anyToken, serve: s.enqueue(builtin.IDsField, builtin.MaxIDs)},
		{name: "POST /v1/aggregates/{name}/recalculations", access: enqueuers, serve: s.enqueue("ids", limits.IDsPerRequest)},
		{name: "POST /v1/aggregates/{name}/webhook", serve: s.receive},

		{name: "GET /v1/queues", access: readers, limit: control, serve: s.listQueues},
		{name: "GET /v1/queues/{name}", access: readers, limit: control, serve: showQueue},
		{name: "GET /v1/queues/{name}/ids", access: admins, limit: control, serve: listIDs},
		{name: "GET /v1/queues/{name}/ids/{id}", access: admins, limit: control, serve: inspect},
		{name: "GET /v1/queues/{name}/dead", access: admins, limit: control, serve: listDead},
		{name: "POST /v1/queues/{name}/dead/retry", access: admins, limit: control, serve: s.retryDead},
		{name: "POST /v1/queues/{name}/dead/drop", access: admins, limit: control, serve: s.dropDead},
		{name: "POST /v1/queues/{name}/pause", access: admins, limit: control, serve: s.pause},
		{name: "POST /v1/queues/{name}/resume", access: admins, limit: control, serve: s.resume},
		{name: "POST /v1/queues/{name}/sweep", access: admins, limit: control, serve: s.sweep},
		{name: "POST /v1/queues/{name}/refresh", access: admins, limit: control, serve: s.refresh},
		{name: "POST /v1/queues/{name}/verify", access: admins, limit: control, serve: s.verify},
		{name: "POST /v1/queues/{name}/handback", access: admins, limit: control, serve: s.handBack},
		{name: "GET /v1/queues/{name}/settings", access: admins, limit: control, serve: showSettings},
		{name: "PATCH /v1/queues/{name}/settings", access: admins, limit: control, serve: s.override},
		{name: "DELETE /v1/queues/{name}/settings", access: admins, limit: control, serve: s.clearOverrides},

		{name: "GET /health", probe: true, serve: s.health},
		{name: "GET /ready", probe: true, serve: s.ready},
		{name: "GET /metrics", probe: true, limit: &s.limits.scrapes, serve: delegate(s.cfg.Metrics.Handler())},
		{name: "GET /openapi.json", serve: openAPI},
		{name: "GET /ui/*", serve: s.dashboard},
	}
}

func (r *route) prepare(m *telemetry.Metrics) {
	method, pattern, _ := strings.Cut(r.name, " /")
	r.method, r.segments = method, strings.Split(pattern, "/")
	r.metrics = m.Route(r.name)
	r.failures = rate.NewLimiter(1, 1)
}

// maxSegments is one more than the longest pattern has.
const maxSegments = 6

// match finds x's route and fills in its parameters. It works on the path as it
// came, since cleaning it would turn an id such as ".." into another route.
func (s *Server) match(x *exchange) *route {
	var room [maxSegments]string
	path := splitPath(string(x.http.URI().PathOriginal()), room[:0])
	method := x.http.Method()
	if x.http.IsHead() {
		method = []byte(http.MethodGet)
	}
	for _, r := range s.routes {
		if r.method == string(method) {
			if name, id, ok := r.fit(path); ok {
				x.name, x.id = name, id
				return r
			}
		}
	}
	return s.unrouted
}

// splitPath appends the path's decoded segments to path, up to maxSegments.
// One trailing slash is ignored. A malformed escape gives an empty segment, which fits no route.
func splitPath(raw string, path []string) []string {
	rest := strings.TrimPrefix(raw, "/")
	for rest != "" && len(path) < maxSegments {
		var segment string
		segment, rest, _ = strings.Cut(rest, "/")
		if strings.Contains(segment, "%") {
			segment, _ = url.PathUnescape(segment)
		}
		path = append(path, segment)
	}
	return path
}

func (r *route) fit(path []string) (name, id string, ok bool) {
	for i, want := range r.segments {
		switch {
		case want == "*":
			return name, id, true
		case i == len(path) || path[i] == "":
			return "", "", false
		case want == "{name}":
			name = path[i]
		case want == "{id}":
			id = path[i]
		case want != path[i]:
			return "", "", false
		}
	}
	return name, id, len(path) == len(r.segments)
}

func (r *route) endsInID() bool { return r.segments[len(r.segments)-1] == "{id}" }

func (s *Server) noRoute(x *exchange) error {
	raw := string(x.http.URI().PathOriginal())
	if _, err := url.PathUnescape(raw); err != nil {
		return refusef(status.BadRequest, "the path has an %v; write a percent sign as %%25", err)
	}
	path := splitPath(raw, nil)
	var allowed []string
	for _, r := range s.routes {
		if _, _, ok := r.fit(path); ok {
			allowed = append(allowed, r.method)
		} else if r.access != anyToken && r.endsInID() && len(path) > len(r.segments) {
			// A 404 would pass for an id that has no value.
			if _, _, ok := r.fit(path[:len(r.segments)]); ok {
				return refusef(status.BadRequest, "the path goes on after the id; write a slash in an id as %%2F")
			}
		}
	}
	switch methods := strings.Join(allowed, ", "); {
	case methods != "":
		x.http.Response.Header.Set("Allow", methods)
		return refusef(status.MethodNotAllowed, "this path takes %s", methods)
	case s.cfg.ProbesOnly:
		return refusef(status.NotFound, "this replica has ROLE=worker, and serves only /health, /ready and /metrics; ask a replica with ROLE=all or ROLE=api")
	}
	return refusef(status.NotFound, "no such route; /openapi.json lists them")
}
