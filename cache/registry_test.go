package cache_test

import (
	"context"
	"maps"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/cache/cachetest"
)

func TestKeysTakeBothFormsAndIdsAreNeverRewritten(t *testing.T) {
	r := &cache.Registry{AppIDPrefix: "fluxx-"}
	users := cache.Declare[string](new(cache.Registry), cache.Namespace{Service: "users-service", Name: "user", IDs: cache.LowerCase})
	clients := cache.Declare[string](r, cache.Namespace{Service: "fluxx-file-intake", Name: "client", Version: 1})
	require.NoError(t, r.Err())
	require.Equal(t, "users-service_user_1", must(users.Key("1")))
	require.Equal(t, "fluxx-file-intake:v1:client:Job-7", must(clients.Key("Job-7")))
	require.Equal(t, "users-service_user_*", users.Pattern())

	for _, id := range []string{"", " 1", "1 ", "A", "[object Object]", "a*", "a{b}", "a=b", "é", "-1", "a\n", strings.Repeat("a", 65)} {
		require.ErrorIs(t, failure(users.Key(id)), cache.ErrBadID, id)
		_, ok := users.KeyIfCacheable(id)
		require.False(t, ok, id)
	}
}

func TestABadDeclarationStopsTheStart(t *testing.T) {
	c := cachetest.New(t).Cache(shopService)
	versioned := func(service string) func(*cache.Registry) {
		return func(r *cache.Registry) {
			r.AppIDPrefix = "fluxx-"
			cache.Declare[int](r, cache.Namespace{Service: service, Name: "a", Version: 1})
		}
	}
	for want, declare := range map[string]func(*cache.Registry){
		"_item_* is declared twice":       func(r *cache.Registry) { cache.Declare[int](r, shopSpace("item")) },
		"_item_v1-a* is declared twice":   func(r *cache.Registry) { cache.DeclareRoute[int](r, shopSpace("item"), "v1-a") },
		`"a_b" cannot be part of a key`:   func(r *cache.Registry) { cache.Declare[int](r, shopSpace("a_b")) },
		`"page_size" cannot name a route`: func(r *cache.Registry) { cache.DeclareRoute[int](r, shopSpace("req"), "v1-a", "page_size") },
		"differ by more than case":        func(r *cache.Registry) { cache.DeclareRoute[int](r, shopSpace("req"), "v1-a", "ab", "x", "aB") },
		"has capitals":                    versioned("fluxx-Intake"),
		"holds a GUID":                    versioned("fluxx-fd394f62-da0e-46f0-977c-65ad2c0c2aee"),
		`must be "fluxx-" followed by`:    versioned("intake"),
		"must be followed by a version": func(r *cache.Registry) {
			r.AppIDPrefix = "fluxx-"
			cache.Declare[int](r, cache.Namespace{Service: "fluxx-intake", Name: "a"})
		},
		`"queue" is taken`: func(r *cache.Registry) { cache.Declare[int](r, shopSpace("queue")) },
		`"lease" is taken`: func(r *cache.Registry) { cache.DeclareRoute[int](r, shopSpace("lease"), "v1-a") },
	} {
		r := new(cache.Registry)
		good := cache.Declare[item](r, shopSpace("item"))
		declare(r)
		require.ErrorContains(t, failure(cache.NewOwner(c, good, newDatabase().source(), cache.Policy{})), want)
		require.ErrorContains(t, failure(cache.NewConsumer(c, good, newDatabase().source())), want)
	}
	require.ErrorContains(t, failure(cache.NewConsumer(c, cache.Kind[item]{}, newDatabase().source())), "never declared")
}

func TestOnlyItsServiceOwnsAKindAndOnlyOnce(t *testing.T) {
	memory, source := cachetest.New(t), newDatabase().source()
	require.ErrorContains(t, failure(cache.NewOwner(memory.Cache("intruder"), itemKind, source, cache.Policy{})), "NewConsumer")
	c := memory.Cache(shopService)
	require.ErrorContains(t, failure(cache.NewOwner(c, itemKind, cache.Source[item]{}, cache.Policy{})), "needs Load")
	require.NoError(t, failure(cache.NewOwner(c, itemKind, source, cache.Policy{})))
	require.ErrorContains(t, failure(cache.NewOwner(c, itemKind, source, cache.Policy{})), "already has an owner")
}

func TestATTLInTheWrongUnitOrClassStopsTheStart(t *testing.T) {
	c := cachetest.New(t).Cache(shopService)
	for want, policy := range map[string]cache.Policy{
		"60ns does not suit an entry":          {TTL: 60},
		"60ms does not suit an entry":          {TTL: 60 * time.Millisecond},
		"1000h0m0s does not suit":              {TTL: 60_000 * time.Minute},
		"-1s does not suit":                    {TTL: -time.Second},
		"AbsentTTL":                            {AbsentTTL: 30},
		"ExpireAfter of 1ns":                   {ExpireAfter: 1},
		"ExpireJitter of -1s":                  {ExpireJitter: -time.Second},
		"AuthMetadata; use 5m0s to 15m0s":      {Class: cache.AuthMetadata, TTL: 16 * time.Minute},
		"Reference; use 5m0s to 1h0m0s":        {Class: cache.Reference, TTL: time.Minute},
		"Status; use 10s to 1m0s":              {Class: cache.Status, TTL: time.Hour},
		"Idempotency; use 1h0m0s to 24h0m0s":   {Class: cache.Idempotency, TTL: time.Minute},
		"class 9 is unknown; use AuthMetadata": {Class: 9},
	} {
		require.ErrorContains(t, failure(cache.NewOwner(c, itemKind, newDatabase().source(), policy)), want)
	}
	require.ErrorContains(t, failure(cache.NewList(c, listKind, newDatabase().listSource(), cache.ListPolicy{TTL: 60})), "60ns")
	build := func(context.Context, cache.Params) ([]item, error) { return nil, nil }
	require.ErrorContains(t, failure(cache.NewComposite(c, pageRoute, build, time.Hour)), "use 1s to 1m0s")
}

func TestARequestHasOneKeyWhateverItsOrder(t *testing.T) {
	for range 20 { // a map's order varies
		require.Equal(t, shopService+"_req_v1-items_expandowner=true_sort=price", must(pageRoute.Key(cache.Params{"sort": "price", "expandOwner": "true"})))
	}
	require.Equal(t, shopService+"_req_v1-items", must(pageRoute.Key(nil)))
	for _, params := range []cache.Params{{"search": "shoes"}, {"expandowner": "true"}, {"sort": "Price"}, {"sort": ""}, {"expandOwner": "true_sort=price"}} {
		require.ErrorIs(t, failure(pageRoute.Key(params)), cache.ErrBadID, params)
	}
}

func TestNoTwoRequestsShareAKey(t *testing.T) {
	r, ns := new(cache.Registry), cache.Namespace{Service: "s", Name: "req", IDs: cache.Text}
	routes := []cache.Route[int]{cache.DeclareRoute[int](r, ns, "a", "a", "B", "a-b"), cache.DeclareRoute[int](r, ns, "a-b", "a", "b")}
	require.NoError(t, r.Err())
	type request struct {
		route  int
		params cache.Params
	}
	values := rapid.SampledFrom([]string{"1", "A", "a", "1_", "1_b", "1_b=1", "1_a-b", "b=1", "b%3D1", "1_b_"})
	seen := map[string]request{}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			q := request{rapid.IntRange(0, 1).Draw(t, "route"), rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "B", "a-b"}), values).Draw(t, "params")}
			if key, err := routes[q.route].Key(q.params); err == nil {
				if other, taken := seen[key]; taken && (other.route != q.route || !maps.Equal(other.params, q.params)) {
					t.Fatalf("%v and %v share %s", q, other, key)
				}
				seen[key] = q
			}
		}
	})
	require.Greater(t, len(seen), 20)
}

func TestImportingCacheBringsNothingHeavy(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "go-redis")
	require.NotRegexp(t, `(?i)recalc/queue|miniredis|azure|yaml|prometheus`, string(deps))
}
