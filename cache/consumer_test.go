package cache_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

// serveItems is the shop's HTTP API, and returns the Source that asks it.
func (s shop) serveItems() cache.Source[item] {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		if found, err := s.items.Get(r.Context(), r.PathValue("id")); err == nil {
			_ = json.NewEncoder(w).Encode(map[string]item{"data": found})
		} else {
			http.NotFound(w, r)
		}
	})
	server := httptest.NewServer(cache.Middleware(mux))
	s.t.Cleanup(server.Close)
	return must(cache.OverHTTP[item](cache.Endpoint{URL: server.URL + "/items/{id}"}))
}

func TestAConsumerNeedsOnlyGetAndMget(t *testing.T) {
	t.Parallel()
	server := testenv.Real(t, testenv.On(testenv.Standalone))
	server.DoAll("acl", "setuser", "reader", "on", ">secret", "~"+itemKind.Pattern(), "+get", "+mget")
	t.Cleanup(func() { server.DoAll("acl", "deluser", "reader") })
	owner := openShop(t, server, newDatabase())
	st := server.Open(t, func(cfg *store.Config) { cfg.URL = "redis://reader:secret@" + server.Nodes()[0].Addr })
	items := must(cache.NewConsumer(must(cache.New(cache.Config{Service: "reader", Store: st})), itemKind, owner.serveItems()))

	for range 2 {
		require.Equal(t, owner.db.rows, must(items.GetMany(t.Context(), []string{"1", "2", "9"})))
		require.ErrorIs(t, failure(items.Get(t.Context(), "9")), cache.ErrNotFound)
	}
	require.Equal(t, cache.Stats{Misses: 3}, owner.Stats())
	require.Equal(t, cache.Stats{Misses: 3, Hits: 2, NegativeHits: 3}, items.Stats())

	server.Client.Set(t.Context(), itemPrefix+"1", "{", time.Hour)
	require.Equal(t, "widgets", must(items.Get(t.Context(), "1")).Category)
	require.NoError(t, st.Refusal())
}

func TestAConsumerStoresNothingEvenWhenItMay(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		items := must(cache.NewConsumer(s.Cache, itemKind, s.db.source()))
		must(items.Get(s.ctx, "1"))
		must(items.GetMany(cache.WithNoCache(s.ctx), []string{"2", "9"}))
		require.Empty(t, s.s.Keys("*"))
	})
}

func TestNoCacheTravelsFromAConsumerToTheSource(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		items := must(cache.NewConsumer(s.another("reader"), itemKind, s.serveItems()))
		must(items.Get(s.ctx, "1"))
		s.db.put("1", "unannounced")
		require.Equal(t, "widgets", must(items.Get(s.ctx, "1")).Category)
		require.Equal(t, "unannounced", must(items.Get(cache.WithNoCache(s.ctx), "1")).Category)
		require.Contains(t, s.stored(itemPrefix+"1"), "unannounced")
	})
}

func TestAnIdReachesTheOwnerAsData(t *testing.T) {
	s := openShop(t, testenv.InMemory(t), newDatabase())
	ask, ids := s.serveItems(), []string{"../1", "a/b", "1?x=2", "1#", "a+b c", "%31", "é", "{id}"}
	for _, id := range append(ids, "", ".", "..") {
		require.ErrorIs(t, failure(ask.Load(s.ctx, id)), cache.ErrNotFound, id)
	}
	require.Equal(t, ids, s.db.loaded())

	for _, url := range []string{"", "users/{id}", "http://{id}/users", "http://{id}.users/{id}", "http://users/v1", "http://users/#{id}"} {
		require.ErrorContains(t, failure(cache.OverHTTP[item](cache.Endpoint{URL: url})), "must look like", url)
	}
}

func TestOnlyAWholeGoodReplyIsAValue(t *testing.T) {
	ask := func(status int, body string, bare bool) (item, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		defer server.Close()
		return must(cache.OverHTTP[item](cache.Endpoint{URL: server.URL + "?id={id}", Bare: bare})).Load(t.Context(), "1")
	}
	require.Equal(t, "1", must(ask(200, `{"data": {"id": "1"}, "error": null}`, false)).ID)
	require.Equal(t, "1", must(ask(200, `{"id": "1"}`, true)).ID)
	require.ErrorContains(t, failure(ask(200, `null`, true)), "no value")
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{500, `{"data": {}}`, "answered 500"},
		{302, ``, "answered 302"},
		{200, `{"id": "1"}`, "set Endpoint.Bare"},
		{200, `{"data": {"id": "1"`, "unexpected end"},
		{200, `{"data": {}, "error": "partial"}`, "reports an error"},
		{200, `{"data": []}`, "cannot unmarshal array"},
	} {
		require.ErrorContains(t, failure(ask(c.status, c.body, false)), c.want)
	}
}

func TestOnlyTheDirectivesThemselvesAskForAFreshAnswer(t *testing.T) {
	for line, want := range map[string]bool{"no-cache": true, "max-age=0,  No-Cache ": true, "no-store": true, "": false, "x-no-cache": false, "max-age=5": false} {
		require.Equal(t, want, load.WantsFresh("public", line), line)
	}
}

func TestTransportLeavesTheCallersRequestAlone(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header()["Echo"] = r.Header["Cache-Control"] }))
	defer server.Close()
	for want, ctx := range map[string]context.Context{"": t.Context(), "no-cache": cache.WithNoCache(t.Context())} {
		req := must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil))
		reply, err := cache.Transport(nil).RoundTrip(req)
		require.NoError(t, err)
		reply.Body.Close()
		require.Equal(t, want, reply.Header.Get("Echo"))
		require.Empty(t, req.Header)
	}
}
