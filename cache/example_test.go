package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/embedded"
	"github.com/recalc/recalc/internal/load"
)

type User struct {
	Name string `json:"name"`
}

// Owners and consumers import these from one package.
var (
	Estate  cache.Registry
	Users   = cache.Declare[User](&Estate, cache.Namespace{Service: "users-service", Name: "user"})
	Teams   = cache.Declare[[]User](&Estate, cache.Namespace{Service: "users-service", Name: "userList"})
	Catalog = cache.DeclareRoute[string](&Estate, cache.Namespace{Service: "products-service", Name: "req"}, "v1-products", "expandOwner")
)

// exampleStore stands for store.New(store.Config{URL: "redis://…"}).
func exampleStore() (st *store.Store, stop func()) {
	server := must(embedded.Start())
	st = must(store.New(store.Config{URL: server.URL(), Timeout: 20 * store.DefaultTimeout}))
	return st, func() {
		st.Close()
		server.Close()
	}
}

func Example() {
	ctx := context.Background()
	st, stop := exampleStore()
	defer stop()
	db := map[string]User{"1": {"Ada"}}

	c, err := cache.New(cache.Config{Service: "users-service", Store: st})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	users, err := cache.NewOwner(c, Users, cache.Source[User]{
		Load: func(_ context.Context, id string) (User, error) {
			fmt.Println("loading", id)
			if user, found := db[id]; found {
				return user, nil
			}
			return User{}, cache.ErrNotFound
		},
	}, cache.Policy{})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(users.Get(ctx, "1"))
	fmt.Println(users.Get(ctx, "1"))

	db["1"] = User{"Grace"}
	users.Invalidate(ctx, "1")
	fmt.Println(users.Get(ctx, "1"))

	_, err = users.Get(ctx, "2")
	fmt.Println(errors.Is(err, cache.ErrNotFound))
	// Output:
	// loading 1
	// {Ada} <nil>
	// {Ada} <nil>
	// loading 1
	// {Grace} <nil>
	// loading 2
	// true
}

func ExampleConsumer() {
	ctx := context.Background()
	st, stop := exampleStore()
	defer stop()

	// In the users service:
	owner := must(cache.NewOwner(must(cache.New(cache.Config{Service: "users-service", Store: st})), Users,
		cache.Source[User]{Load: func(context.Context, string) (User, error) { return User{"Ada"}, nil }}, cache.Policy{}))
	server := httptest.NewServer(cache.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("the owner is asked; no-cache:", load.NoCache(r.Context()))
		fmt.Fprintf(w, `{"data": {"name": %q}}`, must(owner.Get(r.Context(), r.FormValue("id"))).Name)
	})))
	defer server.Close()

	// In the products service:
	c := must(cache.New(cache.Config{Service: "products-service", Store: st}))
	ask := must(cache.OverHTTP[User](cache.Endpoint{URL: server.URL + "/v1/users?id={id}"}))
	users := must(cache.NewConsumer(c, Users, ask))

	fmt.Println(users.Get(ctx, "1"))
	fmt.Println(users.Get(ctx, "1"))
	fmt.Println(users.Get(cache.WithNoCache(ctx), "1"))
	// Output:
	// the owner is asked; no-cache: false
	// {Ada} <nil>
	// {Ada} <nil>
	// the owner is asked; no-cache: true
	// {Ada} <nil>
}

func ExampleList() {
	ctx := context.Background()
	st, stop := exampleStore()
	defer stop()
	c := must(cache.New(cache.Config{Service: "users-service", Store: st}))
	defer c.Close()

	adasTeam := "red"
	teams := must(cache.NewList(c, Teams, cache.ListSource[User]{
		All: func(context.Context) ([]User, error) { return []User{{"Ada"}}, nil },
		InCategory: func(_ context.Context, team string) ([]User, error) {
			return map[string][]User{adasTeam: {{"Ada"}}}[team], nil
		},
		Categories: func(context.Context) ([]string, error) { return []string{adasTeam}, nil },
	}, cache.ListPolicy{}))

	fmt.Println(teams.InCategory(ctx, "red"))
	adasTeam = "blue"
	teams.Invalidate(ctx, "red", "blue")
	fmt.Println(teams.InCategory(ctx, "red"))
	// Output:
	// [{Ada}] <nil>
	// [] <nil>
}

func ExampleComposite() {
	ctx := context.Background()
	st, stop := exampleStore()
	defer stop()
	c := must(cache.New(cache.Config{Service: "products-service", Store: st}))
	defer c.Close()

	builds := 0
	catalog := must(cache.NewComposite(c, Catalog, func(context.Context, cache.Params) (string, error) {
		builds++
		return fmt.Sprint("build ", builds), nil
	}, 0))

	expanded := cache.Params{"expandOwner": "true"}
	fmt.Println(Catalog.Key(expanded))
	fmt.Println(catalog.Get(ctx, expanded))
	fmt.Println(catalog.Get(ctx, expanded))
	fmt.Println(catalog.Get(ctx, cache.Params{"search": "shoes"})) // undeclared, so never cached
	// Output:
	// products-service_req_v1-products_expandowner=true <nil>
	// build 1 <nil>
	// build 1 <nil>
	// build 2 <nil>
}

func ExampleOwner_ExpireAround() {
	ctx := context.Background()
	st, stop := exampleStore()
	defer stop()
	c := must(cache.New(cache.Config{Service: "users-service", Store: st}))
	defer c.Close()
	users := must(cache.NewOwner(c, Users,
		cache.Source[User]{Load: func(context.Context, string) (User, error) { return User{}, nil }},
		cache.Policy{Class: cache.AuthMetadata}))

	groups := map[string][]string{"admins": {"1", "2"}}
	err := users.ExpireAround(ctx,
		func(context.Context) ([]string, error) {
			fmt.Println("affected:", groups["admins"])
			return groups["admins"], nil
		},
		func(context.Context) error {
			delete(groups, "admins")
			return nil
		})
	fmt.Println(err)
	// Output:
	// affected: [1 2]
	// <nil>
}

func ExampleKind_KeyIfCacheable() {
	fmt.Println(Users.KeyIfCacheable("1"))
	_, ok := Users.KeyIfCacheable(" 1")
	fmt.Println(ok)
	// Output:
	// users-service_user_1 true
	// false
}
