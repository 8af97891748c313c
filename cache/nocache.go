package cache

import (
	"context"
	"net/http"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/traceid"
)

// WithNoCache makes reads under the returned context load afresh and repair
// their entries, as Cache-Control: no-cache asks.
func WithNoCache(ctx context.Context) context.Context { return load.WithNoCache(ctx) }

// Middleware serves requests that want a fresh answer under WithNoCache, and
// keeps their X-Trace-Id for Transport. It caches nothing itself.
//
// Each such request costs a load, and browsers send one on a hard reload, so
// strip or limit the header where public traffic enters.
func Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if load.WantsFresh(r.Header["Cache-Control"]...) {
			r = r.WithContext(WithNoCache(r.Context()))
		}
		if id := r.Header.Get(traceid.Header); traceid.Valid(id) {
			r = r.WithContext(traceid.With(r.Context(), id))
		}
		next.ServeHTTP(w, r)
	})
}

// Transport adds Cache-Control: no-cache to the requests made under WithNoCache,
// and X-Trace-Id to those whose context has one. A nil next means http.DefaultTransport.
func Transport(next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return noCacheTransport{next}
}

type noCacheTransport struct{ next http.RoundTripper }

func (t noCacheTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Header == nil {
		r.Header = http.Header{}
	}
	if load.NoCache(r.Context()) && !load.WantsFresh(r.Header["Cache-Control"]...) {
		r.Header.Add("Cache-Control", "no-cache")
	}
	if id := traceid.From(r.Context()); id != "" && r.Header.Get(traceid.Header) == "" {
		r.Header.Set(traceid.Header, id)
	}
	return t.next.RoundTrip(r)
}
