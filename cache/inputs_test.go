package cache_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/cache/cachetest"
	"github.com/recalc/recalc/internal/testenv"
)

// echoes owns a kind whose values are its ids, and counts the loads.
func echoes(c *cache.Cache, ids cache.IDRule, loads *int) (*cache.Owner[string], cache.Kind[string]) {
	kind := cache.Declare[string](new(cache.Registry), cache.Namespace{Service: shopService, Name: "echo", IDs: ids})
	return must(cache.NewOwner(c, kind, cache.Source[string]{Load: func(_ context.Context, id string) (string, error) {
		*loads++
		return id, nil
	}}, cache.Policy{})), kind
}

func TestEmailsAreCachedAsTextOrHashed(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		const email = "ada@example.com"
		for rule, inKey := range map[cache.IDRule]string{
			cache.Text:   email,
			cache.Hashed: "b5fc85e55755f9e0d030a10ab4429b6b2944855f9a0d60077fe832becbc41d72",
		} {
			c, loads := s.another(shopService), 0
			owner, kind := echoes(c, rule, &loads)
			key := shopService + "_echo_" + inKey
			require.Equal(t, key, must(kind.Key(email)))
			require.Equal(t, email, must(owner.Get(s.ctx, email)))
			require.Equal(t, map[string]string{email: email}, must(owner.GetMany(s.ctx, []string{email})))
			require.Equal(t, 1, loads)
			require.Equal(t, []string{key}, s.s.Keys("*"))

			owner.Invalidate(s.ctx, email)
			require.NoError(t, c.Flush(s.ctx))
			require.Empty(t, s.s.Keys("*"))
		}
	})
}

func TestAHashedIdReachesNoKeyOrLog(t *testing.T) {
	s := openShop(t, testenv.InMemory(t), newDatabase())
	owner, _ := echoes(s.Cache, cache.Hashed, new(int))
	must(owner.Get(s.ctx, "{ada}"))
	route := cache.DeclareRoute[string](new(cache.Registry), cache.Namespace{Service: shopService, Name: "page", IDs: cache.Hashed}, "v1", "user")
	pages := must(cache.NewComposite(s.Cache, route, func(context.Context, cache.Params) (string, error) { return "page", nil }, 0))
	must(pages.Get(s.ctx, cache.Params{"user": "{ada}"}))
	require.Len(t, s.s.Keys("*"), 2)
	require.NotContains(t, strings.Join(s.s.Keys("*"), " ")+s.log.String(), "{ada}")
}

func TestIdsThatAreNeverCachedGetOneWarning(t *testing.T) {
	s, loads := openShop(t, testenv.InMemory(t), newDatabase()), 0
	owner, _ := echoes(s.Cache, 0, &loads)
	for range 3 {
		must(owner.Get(s.ctx, "ada@example.com"))
	}
	require.Equal(t, 3, loads)
	require.Equal(t, 1, strings.Count(s.log.String(), "level=WARN"))
	require.Contains(t, s.log.String(), "wider rule")
}

func TestTheLimitOnAValueCanBeRaised(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		c := must(cache.New(cache.Config{Service: shopService, Store: s.store, MaxValueBytes: 1 << 20}))
		groups := slices.Repeat([]string{strings.Repeat("g", 273)}, 1000)
		owner := must(cache.NewOwner(c, cache.Declare[[]string](new(cache.Registry), shopSpace("groups")),
			cache.Source[[]string]{Load: func(context.Context, string) ([]string, error) { return groups, nil }}, cache.Policy{}))
		for range 2 {
			require.Equal(t, groups, must(owner.Get(s.ctx, "1")))
		}
		require.Equal(t, cache.Stats{Misses: 1, Hits: 1}, owner.Stats())
	})
}

func TestALimitInTheWrongUnitStopsTheStart(t *testing.T) {
	st := testenv.InMemory(t).Open(t)
	for want, cfg := range map[string]cache.Config{
		"LoadTimeout is 250ns":   {LoadTimeout: 250},
		"LoadTimeout is 277777h": {LoadTimeout: time.Second * time.Second},
		"MaxValueBytes is 512":   {MaxValueBytes: 512},
	} {
		cfg.Service, cfg.Store = shopService, st
		require.ErrorContains(t, failure(cache.New(cfg)), want)
	}
}

func TestEveryRungRefusesATypeThatJSONWouldEmpty(t *testing.T) {
	type spend struct{ orders, cents int }
	c, r := cachetest.New(t).Cache(shopService), new(cache.Registry)
	kind := cache.Declare[spend](r, shopSpace("spend"))
	source := cache.Source[spend]{Load: func(context.Context, string) (spend, error) { return spend{1, 2}, nil }}
	for i, err := range []error{
		failure(cache.NewOwner(c, kind, source, cache.Policy{})),
		failure(cache.NewConsumer(c, kind, source)),
		failure(cache.OverHTTP[spend](cache.Endpoint{URL: "http://owner/{id}"})),
		failure(cache.NewComposite(c, cache.DeclareRoute[spend](r, shopSpace("req"), "v1"), func(context.Context, cache.Params) (spend, error) { return spend{}, nil }, 0)),
		failure(cache.NewList(c, cache.Declare[[]spend](r, shopSpace("spends")), cache.ListSource[spend]{
			All:        func(context.Context) ([]spend, error) { return nil, nil },
			InCategory: func(context.Context, string) ([]spend, error) { return nil, nil },
			Categories: func(context.Context) ([]string, error) { return nil, nil },
		}, cache.ListPolicy{})),
	} {
		require.ErrorContains(t, err, "orders is unexported", i)
	}
}

func TestAnOwnerIsNotBuiltFromCachedInputs(t *testing.T) {
	s := openShop(t, testenv.InMemory(t), newDatabase())
	categories := must(cache.NewOwner(s.Cache, cache.Declare[string](new(cache.Registry), shopSpace("category")),
		cache.Source[string]{Load: func(ctx context.Context, id string) (string, error) {
			found, err := s.items.Get(ctx, id)
			return found.Category, err
		}}, cache.Policy{}))
	require.Equal(t, "widgets", s.category(s.ctx, "1"))
	s.db.put("1", "moved")
	s.items.Expire(s.ctx, "1")
	require.Equal(t, "moved", must(categories.Get(s.ctx, "1")))
}

func TestAnInvalidationEndsASharedFailure(t *testing.T) {
	s := openShop(t, testenv.InMemory(t), newDatabase())
	s.db.onLoad(func(context.Context, string) error { return errSourceFailed })
	require.ErrorIs(t, failure(s.items.Get(s.ctx, "1")), errSourceFailed)
	s.db.onLoad(nil)
	s.items.Invalidate(s.ctx, "1")
	require.Equal(t, "widgets", s.category(s.ctx, "1"))
}

func TestAMistypedPathIsNoAbsence(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", http.NotFound)
	mux.HandleFunc("/any-method/{id}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") != "known" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"data": 1}`)
	})
	mux.HandleFunc("/says/{body...}", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, strings.TrimPrefix(r.PathValue("body"), "-"))
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	at := func(path string) cache.Source[int] {
		return must(cache.OverHTTP[int](cache.Endpoint{URL: server.URL + path + "{id}"}))
	}

	require.ErrorContains(t, failure(at("/user/").Load(t.Context(), "1")), "check Endpoint.URL")
	require.ErrorIs(t, failure(at("/users/").Load(t.Context(), "1")), cache.ErrNotFound)
	proven := at("/any-method/")
	must(proven.Load(t.Context(), "known"))
	require.ErrorIs(t, failure(proven.Load(t.Context(), "1")), cache.ErrNotFound)

	for _, body := range []string{
		`<html><head><title>404 Not Found</title>`, `{"message":"Cannot GET /user/1","statusCode":404}`,
		`{"message":"Route GET:/user/1 not found"}`, `{"detail":"Not Found"}`, `default backend - 404`,
	} {
		require.ErrorContains(t, failure(at("/says/-").Load(t.Context(), body)), "check Endpoint.URL", body)
	}
	for _, body := range []string{"-", `{"data":null,"error":"not found"}`, "no such user"} {
		require.ErrorIs(t, failure(at("/says/").Load(t.Context(), body)), cache.ErrNotFound, body)
	}
}

func TestATraceIDReachesTheOwner(t *testing.T) {
	owner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"data": {"ID": "`+r.Header.Get("X-Trace-Id")+`"}}`)
	}))
	defer owner.Close()
	items := must(cache.NewConsumer(cachetest.New(t).Cache("storefront"), itemKind, must(cache.OverHTTP[item](cache.Endpoint{URL: owner.URL + "/{id}"}))))
	req, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
	req.Header.Set("X-Trace-Id", "trace-1")
	cache.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, must(items.Get(r.Context(), "1")).ID)
	})).ServeHTTP(reply, req)
	require.Equal(t, "trace-1", reply.Body.String())
}
