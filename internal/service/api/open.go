package api

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/valyala/fasthttp/fasthttpadaptor"
	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/status"
)

//go:embed openapi.yaml
var openAPISource []byte

var openAPIDocument = sync.OnceValues(func() ([]byte, error) {
	var document any
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return nil, err
	}
	return json.Marshal(document)
})

func openAPI(x *exchange) error {
	document, err := openAPIDocument()
	if err == nil {
		x.write(http.StatusOK, "", document, "")
	}
	return err
}

func (s *Server) health(x *exchange) error {
	h := status.Health{Status: "ok", Service: s.cfg.Service, Cache: status.CacheHealth{Store: "redis", Disabled: s.cfg.Stores[0].Down()}}
	if s.cfg.Embedded {
		h.Cache.Store = "memory"
	}
	for _, a := range s.cfg.Aggregates {
		stats := a.Stats()
		h.Cache.Hits += stats.Hits + stats.NegativeHits
		h.Cache.Misses += stats.Misses
		h.Cache.Skipped += stats.Skipped
	}
	return x.answer(http.StatusOK, h, nil)
}

// ready passes during an outage of the store, since reads still work and every
// replica would fail at once. A refusal is this rollout's own fault, and stops it.
func (s *Server) ready(x *exchange) error {
	if s.cfg.Started != nil {
		select {
		case <-s.cfg.Started:
		case <-x.ctx.Done():
			return refusef(status.NotReady, "this replica is starting")
		}
	}
	if s.stopping.Load() {
		return errStopping
	}
	if !s.cfg.ProbesOnly && !s.cfg.Verifier.Ready() {
		return refusef(status.NotReady, "%v", auth.ErrNoKeys)
	}
	for _, st := range s.cfg.Stores {
		if st.Refusal() != nil { // its text may quote a key, and so an id
			return refusef(status.NotReady, `the store refuses this replica's login, grants or mode; the log and "recalc doctor" name the fix`)
		}
	}
	if s.cfg.DatabasesReady != nil && !s.cfg.DatabasesReady() {
		return refusef(status.NotReady, `the database's triggers and grants are not yet found to be in place; the log and "recalc doctor" name any fix`)
	}
	x.send(http.StatusOK, []byte(`{"status":"ready"}`))
	return nil
}

func (s *Server) dashboard(x *exchange) error {
	switch {
	case s.cfg.UI == nil:
		return refusef(status.NotFound, "this server has no dashboard")
	case string(x.http.URI().PathOriginal()) == "/ui":
		// Relative, so that it also works under a proxy's prefix.
		x.http.Response.Header.Set("Location", "ui/")
		x.http.SetStatusCode(http.StatusMovedPermanently)
		return nil
	}
	return delegate(s.cfg.UI)(x)
}

// delegate serves a route with an ordinary handler.
func delegate(h http.Handler) func(*exchange) error {
	adapted := fasthttpadaptor.NewFastHTTPHandler(h)
	return func(x *exchange) error {
		if x.hasBody() { // the adaptor would read all of it, whatever its size
			return refusef(status.BadRequest, "this route takes no body")
		}
		adapted(x.http)
		return nil
	}
}
