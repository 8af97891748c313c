package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/examples/estate/kinds"
	"github.com/recalc/recalc/internal/testenv"
)

const (
	product    = "/v1/products/1"
	owner      = "/v1/products/1/owner"
	all        = "/v1/products"
	widgets    = "/v1/products?category=widgets"
	catalog    = "/v1/products?expandOwner=true"
	stats      = "/v1/categories/widgets/stats"
	catalogKey = "products-service_req_v1-products_expandowner=true"
)

// running is the estate on a real server, each service under its own ACL.
type running struct {
	*estate
	t      *testing.T
	server *testenv.Server
	// toUsers carries every request to the users service.
	toUsers *testenv.Link
}

// linked is a listener that others reach through a link.
type linked struct {
	net.Listener
	link *testenv.Link
}

func (l linked) Addr() net.Addr {
	addr, _ := net.ResolveTCPAddr("tcp", l.link.Addr)
	return addr
}

func start(t *testing.T) running {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Standalone), testenv.Configured("maxmemory-policy volatile-lru"))
	if strings.HasPrefix(s.Nodes()[0].Info("server", "redis_version"), "6.") {
		t.Skip("a service that both owns and consumes needs ACL selectors, which came with Redis 7")
	}
	users := logins()
	e := &estate{
		storeURLs: storeURLs(s.Nodes()[0].Addr, users), listeners: map[string]net.Listener{}, timeout: 5 * time.Second,
		log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, user := range users {
		line, err := user.Line()
		require.NoError(t, err)
		command := []any{"acl", "setuser", user.Name, "reset"}
		for _, rule := range strings.Fields(line)[2:] {
			command = append(command, rule)
		}
		s.DoAll(command...)
		e.listeners[user.Name], err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
	}
	direct := e.listeners[kinds.UsersService]
	link := testenv.NewLink(t, direct.Addr().String())
	e.listeners[kinds.UsersService] = linked{direct, link}

	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- e.run(ctx) }()
	t.Cleanup(func() {
		stop()
		http.DefaultClient.CloseIdleConnections() // a server waits for those that were never used
		if err := <-ended; s.Nodes()[0].Up() {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "are lost", "a shutdown during an outage says what it could not send")
		}
	})
	return running{e, t, s, link}
}

func (r running) do(method, url, body string, headers ...string) (status int, reply string) {
	r.t.Helper()
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(r.t, err)
	for _, directive := range headers {
		req.Header.Add("Cache-Control", directive)
	}
	res, err := http.DefaultClient.Do(req)
	require.NoError(r.t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	require.NoError(r.t, err)
	return res.StatusCode, string(text)
}

func (r running) get(path string, cacheControl ...string) string {
	r.t.Helper()
	status, reply := r.do(http.MethodGet, r.url(kinds.ProductsService)+path, "", cacheControl...)
	require.Equal(r.t, http.StatusOK, status, reply)
	return reply
}

func (r running) put(service, path, body string) {
	r.t.Helper()
	status, reply := r.do(http.MethodPut, r.url(service)+path, body)
	require.Equal(r.t, http.StatusOK, status, reply)
}

func (r running) await(path, text string) {
	r.t.Helper()
	testenv.Await(r.t, path+" shows "+text, func() bool { return strings.Contains(r.get(path), text) })
}

func TestAConsumersHitMakesNoHTTPCall(t *testing.T) {
	r := start(t)
	calls := r.toUsers.Count("GET /v1/users/1")
	for range 5 {
		require.Contains(t, r.get(owner), "Ada")
	}
	require.Equal(t, 1, calls())
}

func TestTheServerKeepsEachServiceToItsOwnKeys(t *testing.T) {
	r := start(t)
	r.get(owner)
	options, err := redis.ParseURL(r.storeURLs[kinds.ProductsService])
	require.NoError(t, err)
	consumer := redis.NewClient(options)
	defer consumer.Close()

	const key = "users-service_user_1"
	for _, command := range [][]any{
		{"del", key}, {"set", key, "{}"}, {"expire", key, 1}, {"eval", "return redis.call('del', KEYS[1])", 1, key},
		{"get", "users-service_session_1"}, {"flushall"}, {"scan", 0},
	} {
		require.ErrorContains(t, consumer.Do(t.Context(), command...).Err(), "NOPERM", command)
	}
	require.JSONEq(t, `{"id": "1", "name": "Ada"}`, consumer.Get(t.Context(), key).Val())
}

func TestAWriteShowsUpInEveryRung(t *testing.T) {
	r := start(t)
	for _, path := range []string{product, all, widgets, catalog, stats} {
		r.get(path)
	}
	require.Subset(t, r.server.Keys("*"), []string{
		"products-service_product_1", "products-service_productList_all", "products-service_productList_category.widgets",
		catalogKey, "users-service_user_1", "products-sync-service_categoryStats_widgets",
	})

	r.put(kinds.ProductsService, product, `{"category": "widgets", "price": 10, "stock": 77, "ownerId": "1"}`)
	for _, path := range []string{product, all, widgets, catalog} {
		require.Contains(t, r.get(path), `"stock":77`, path)
	}
	// Nothing reads the stats meanwhile, so it is recalc's worker that stores them.
	testenv.Await(t, "recalc stores the new total", func() bool {
		return strings.Contains(r.server.Client.Get(t.Context(), testenv.EntryKey("widgets")).Val(), `"totalStock":78`)
	})
	require.Contains(t, r.get(stats), `"averagePrice":15`)
}

func TestAnEmptiedCategoryKeepsNoGhost(t *testing.T) {
	r := start(t)
	require.Contains(t, r.get("/v1/products?category=gadgets"), `"id":"3"`)
	r.put(kinds.ProductsService, "/v1/products/3", `{"category": "Home & Garden", "ownerId": "not an id"}`)
	require.Contains(t, r.get("/v1/products?category=gadgets"), `"data":[]`)
	require.Contains(t, r.get("/v1/products?category=Home+%26+Garden"), `"id":"3"`)
	require.Contains(t, r.get(catalog), `"owner":null`)
}

func TestAForeignWriteReachesTheCompositeByItsTTLOrByNoCache(t *testing.T) {
	r := start(t)
	r.get(catalog)
	require.LessOrEqual(t, r.server.Client.PTTL(t.Context(), catalogKey).Val(), 11*time.Second)
	r.server.Client.Expire(t.Context(), catalogKey, time.Hour)

	r.put(kinds.UsersService, "/v1/users/1", `{"name": "Grace"}`)
	r.await(owner, "Grace")
	require.Contains(t, r.get(catalog), "Ada")

	// Only a no-cache that reaches the users service gets past these.
	r.server.Client.Set(t.Context(), "users-service_user_1", `{"id":"1","name":"stale"}`, time.Hour)
	r.server.Client.Set(t.Context(), "products-service_productList_all", `[]`, time.Hour)
	require.Contains(t, r.get(catalog, "no-cache"), "Grace")
	require.Contains(t, r.get(catalog), "Grace")
	require.Contains(t, r.get(owner), "Grace")
}

func TestEverythingAnswersWithTheStoreDown(t *testing.T) {
	r := start(t)
	r.get(catalog)
	r.server.Kill()

	r.put(kinds.UsersService, "/v1/users/1", `{"name": "Grace"}`)
	r.put(kinds.ProductsService, product, `{"category": "widgets", "price": 10, "stock": 77, "ownerId": "1"}`)
	for _, path := range []string{product, all, widgets, catalog} {
		require.Contains(t, r.get(path), `"stock":77`, path)
	}
	require.Contains(t, r.get(owner), "Grace")
	require.Contains(t, r.get(stats), `"totalStock":78`)
}
