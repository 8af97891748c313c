package api

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"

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
		x.start(http.StatusOK)
		_, _ = x.w.Write(document) // fails only when the caller has gone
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
	return answer(x, http.StatusOK, h, nil)
}

// ready passes during an outage of the store, since reads still work and every
// replica would fail at once. A refusal is this rollout's own fault, and stops it.
func (s *Server) ready(x *exchange) error {
	if s.stopping.Load() {
		return errStopping
	}
	for _, st := range s.cfg.Stores {
		if st.Refusal() != nil { // its text may quote a key, and so an id
			return refusef(status.NotReady, `the store refuses this replica's login, grants or mode; the log and "recalc doctor" name the fix`)
		}
	}
	x.send(http.StatusOK, []byte(`{"status":"ready"}`))
	return nil
}

func (s *Server) dashboard(x *exchange) error {
	switch {
	case s.cfg.UI == nil:
		return refusef(status.NotFound, "this server has no dashboard")
	case x.r.URL.Path == "/ui":
		// Relative, so that it also works under a proxy's prefix.
		x.w.Header().Set("Location", "ui/")
		x.start(http.StatusMovedPermanently)
		return nil
	}
	return delegate(s.cfg.UI)(x)
}

// delegate serves a route with an ordinary handler.
func delegate(h http.Handler) func(*exchange) error {
	return func(x *exchange) error {
		x.conn.replying()
		x.status = http.StatusOK
		h.ServeHTTP(statusRecorder{x.w, &x.status}, x.r)
		return nil
	}
}

type statusRecorder struct {
	http.ResponseWriter
	status *int
}

func (w statusRecorder) WriteHeader(code int) {
	*w.status = code
	w.ResponseWriter.WriteHeader(code)
}
