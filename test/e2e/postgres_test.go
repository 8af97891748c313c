package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

const shopDefinition = `
service: shop
aggregates:
  stats:
    source:
      database: ${DATABASE_URL}
      query: |
        select seller_id as id, count(*) as orders, sum(total) as revenue
        from orders where seller_id in ({ids}) group by 1
    watch: {orders: seller_id}
    batch_delay: 0s
`

// shop is a fleet whose aggregate sums each seller's orders.
type shop struct {
	*testenv.Fleet
	t  *testing.T
	db *testenv.Postgres
}

// newShop gives each of the sellers, from 1, as many orders of 1 as each says. It installs nothing.
func newShop(t *testing.T, sellers, each int, settings ...string) *shop {
	db := testenv.NewPostgres(t, settings...)
	db.Exec(fmt.Sprintf(`create table orders (id integer, seller_id integer, total integer);
		insert into orders select g + 1, g / %d + 1, 1 from generate_series(0, %d) g;
		alter table orders add primary key (id); create index on orders (seller_id); analyze orders`, each, sellers*each-1))
	s := &shop{testenv.NewFleet(t, testenv.Real(t), "DATABASE_URL="+db.URL()), t, db}
	s.Define(shopDefinition)
	return s
}

func (s *shop) holds(seller, revenue int) bool {
	return strings.Contains(s.Store.Client.Get(s.t.Context(), fmt.Sprint("shop_stats_", seller)).Val(), fmt.Sprintf(`"revenue":%d,`, revenue))
}

// commit sets the one order of a seller, and returns how long its value took to arrive.
func (s *shop) commit(seller, total int) time.Duration {
	s.t.Helper()
	s.db.Exec(fmt.Sprintf("update orders set total = %d where seller_id = %d", total, seller))
	return testenv.Await(s.t, "the commit to arrive", func() bool { return s.holds(seller, total) })
}

func TestPostgresFromFirstTryToRemoval(t *testing.T) {
	t.Parallel()
	s := newShop(t, 3, 1)
	assert.Regexp(t, `(?s)\{"id":1,"orders":1,"revenue":1\}\n1 row from \S+, planned in \S+ and run in .*watch install.*\{"id":"1","orders":1,"revenue":1,"computedAt"`, s.Command(0, "try", "stats", "1"))
	assert.Contains(t, s.Command(0, "check"), "no schema recalc")
	assert.Regexp(t, `FAIL +stats +\S+recalc.yaml:10: stats: the database has no schema recalc`, s.Command(3, "doctor"))

	replica := s.Launch()
	testenv.Await(t, "the log to name the fix", func() bool { return strings.Contains(replica.Log(), "recalc watch install") })
	assert.Equal(t, http.StatusServiceUnavailable, replica.Do(http.MethodGet, "/ready", nil).Status)
	assert.Zero(t, s.db.Int("select count(*) from pg_namespace where nspname = 'recalc'"), "serve changes no schema")

	s.db.Exec(s.Command(0, "watch", "sql"))
	assert.Equal(t, s.db.Addr+"/postgres is up to date.\n", s.Command(0, "watch", "install"))
	replica.AwaitReady()
	var delays []time.Duration
	for total := range 15 {
		time.Sleep(time.Duration(total) * 3 * time.Millisecond) // So that commits fall all over the poll's pause.
		delays = append(delays, s.commit(2, total+2))
	}
	within(t, 50*time.Millisecond, median(delays), "from a commit to Redis, at the median")
	assert.Regexp(t, `recalc_source_requests_total\{aggregate="stats",outcome="ok"\} [1-9]\d`, replica.Do(http.MethodGet, "/metrics", nil).String())
	assert.Regexp(t, `ok +stats +the id 2 gives 1 row, planned in`, s.Command(0, "doctor", "--id", "stats=2"))

	s.db.Exec("alter table orders rename total to amount")
	assert.Contains(t, s.Command(1, "check"), `recalc.yaml:8: column "total" does not exist`)
	s.db.Exec("alter table orders rename amount to total; drop index orders_seller_id_idx")
	assert.Contains(t, s.Command(0, "check"), "scans the whole of orders for want of an index")

	s.Command(0, "watch", "remove")
	testenv.Await(t, "a warning", func() bool {
		return strings.Contains(replica.Do(http.MethodGet, "/v1/queues/stats", nil).String(), "no schema recalc")
	})
	assert.Equal(t, http.StatusOK, replica.Do(http.MethodGet, "/ready", nil).Status)
	assert.Equal(t, http.StatusOK, replica.Do(http.MethodGet, "/v1/aggregates/stats/values/3", nil).Status)
	assert.NotContains(t, replica.Log(), testenv.PostgresPassword)
}

func TestPostgresWatchOfAnHTTPSource(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2, 1)
	s.Define(`
service: shop
aggregates:
  stats:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data, auth: service-jwt}
    fields: {revenue: {op: sum, of: /stock}}
    database: ${DATABASE_URL}
    watch: {orders: seller_id}
    sweep: {query: select seller_id from orders}
    batch_delay: 0s
`)
	s.Command(0, "watch", "install")
	s.Source.Change("1", "2")
	s.Start()
	testenv.Await(t, "the sweep", func() bool { return s.holds(2, s.Source.Version("2")) })
	s.Source.Change("2")
	s.commit(2, s.Source.Version("2"))
}

func TestPostgresFreesTheRowsOfAFrozenReplica(t *testing.T) {
	t.Parallel()
	s := newShop(t, 1, 1)
	s.Command(0, "watch", "install")
	view, link := s.Store.Linked(t)
	frozen := s.Start(append(view.Env(), "ROLE=api")...)
	testenv.Await(t, "the install's start over", func() bool {
		return s.db.Int("select (select count(*) from recalc.relays) - (select count(*) from recalc.outbox)") == 1
	})
	held := link.Hold("shop_stats_1")
	s.db.Exec("update orders set total = 7")
	held.AwaitCaught()
	frozen.Freeze()
	s.Start()
	within(t, 6*time.Second, testenv.Await(t, "another replica to relay the row", func() bool { return s.holds(1, 7) }), "taking over")
}

// onPath returns a PATH that has recalc and PostgreSQL's programs first.
func onPath(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(dir, "recalc")))
	return "PATH=" + strings.Join([]string{dir, testenv.NeedPostgres(t), os.Getenv("PATH")}, ":")
}

func TestPostgresExample(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "redis-server")
	cmd := exec.Command(filepath.Join(testenv.Root(t), "examples", "postgres", "run.sh"))
	cmd.Env = []string{onPath(t), "RECALC=recalc"}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Regexp(t, `(?s)"orders":2,"revenue":64.90,.*UPDATE 1.*"orders":2,"revenue":145.00,`, string(out))
	assert.NoDirExists(t, regexp.MustCompile(`/tmp/recalc-shop\.\w+`).FindString(string(out)))
}

// TestPostgresGuide runs the guide's commands in one shell. Where the guide shows
// what the storefronts print, it runs them until they do.
func TestPostgresGuide(t *testing.T) {
	t.Parallel()
	// Debian's python3-redis and node-redis put the clients here.
	const python, nodeModules = "/usr/bin/python3", "/usr/share/nodejs"
	if err := exec.Command("sh", "-c", python+" -c 'import redis' && command -v node && test -d "+nodeModules+"/redis").Run(); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "python3-redis or node-redis is missing")
		t.Skip("it needs Debian's python3-redis and node-redis")
	}
	db, store, dir := testenv.NewPostgres(t), testenv.Real(t, testenv.On(testenv.Standalone)), t.TempDir()
	require.NoError(t, os.Symlink(nodeModules, filepath.Join(dir, "node_modules")))
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "guides", "postgres.md"))
	require.NoError(t, err)

	script := `set -e; trap 'kill $(jobs -p); wait' EXIT
		prints() { until [ "$("${@:2}")" = "$1" ]; do test $SECONDS -lt 60; sleep 0.2; done; echo "$2: $1"; }` + "\n"
	var shown string
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; language {
		case "sh":
			script += text
		case "json":
			shown, _, _ = strings.Cut(text, "computedAt")
		case "text":
			script += fmt.Sprintf("prints %q node storefront.mjs; prints %[1]q %s storefront.py\n", strings.TrimSpace(text), python)
		default:
			require.NoError(t, os.WriteFile(filepath.Join(dir, strings.Fields(text)[1]), []byte(text), 0o600))
		}
	}
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{onPath(t), "DATABASE_URL=" + db.URL(), "CACHE_URL=" + store.URL(), "HOST=127.0.0.1", "PORT=0", "NODE_PATH=" + nodeModules}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), shown)
	assert.Contains(t, string(out), python+": 3 orders, 164.90")
}
