package pg_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestMain(m *testing.M) {
	testenv.Overlap(8)
	m.Run()
}

const shopTables = `
create table sellers (id integer primary key);
create table orders (id integer primary key, seller_id integer references sellers on delete cascade, total numeric not null default 1);
create table order_lines (order_id integer references orders on delete cascade, quantity integer not null default 1);
create index on orders (seller_id);
create index on order_lines (order_id);
insert into sellers select generate_series(1, 5);
insert into orders values (1, 1, 10), (2, 2, 20);
`

// shopQuery is a format, so that tests can run it for all sellers.
const shopQuery = `select s.id, (select sum(total) from orders where seller_id = s.id) as revenue,
  (select sum(quantity) from order_lines join orders o on o.id = order_id where o.seller_id = s.id) as items
  from sellers s where s.id in (%s)`

const shopWatch = `{sellers: id, orders: seller_id, order_lines: {column: order_id, query: "select seller_id from orders where id in ({ids})"}}`

// file defines the aggregate stats of the service shop. more are further lines of it.
func file(query, watch string, more ...string) string {
	if watch != "" {
		more = append(more, "watch: "+watch)
	}
	return "service: shop\naggregates:\n  stats:\n    source:\n      database: ${DATABASE_URL}\n      query: |\n        " +
		strings.ReplaceAll(query, "\n", "\n        ") + "\n    " + strings.Join(more, "\n    ") + "\n"
}

func shopFile(more ...string) string {
	return file(fmt.Sprintf(shopQuery, "{ids}"), shopWatch, append(more, "sweep: {query: select id from sellers}")...)
}

// defined is a file of one aggregate, with its database.
type defined struct {
	*pg.Source
	settings recalc.Config
}

// define reads a file as a replica does. env holds further variables, as NAME=value.
func define(t *testing.T, url, yaml string, env ...string) defined {
	t.Helper()
	path := filepath.Join(t.TempDir(), "recalc.yaml")
	require.NoError(t, os.WriteFile(path, []byte(yaml), 0o600))
	variables := config.EnvOf(testenv.Variables([]string{"RECALC_CONFIG=" + path, "DATABASE_URL=" + url, "BATCH_DELAY_SECONDS=0"}, env))
	definitions, err := config.LoadDefinitions(variables)
	require.NoError(t, err)
	databases, err := definitions.OpenDatabases(variables)
	require.NoError(t, err)
	t.Cleanup(databases.Close)
	first := definitions.Aggregates[0]
	return defined{databases.Source(first.Name), first.Settings}
}

func (d defined) install(t *testing.T) []string {
	t.Helper()
	changes, err := d.DB.Install(t.Context())
	require.NoError(t, err)
	return changes
}

// findings returns what Inspect finds of at least a severity, one to a line.
func (d defined) findings(t *testing.T, least pg.Severity) string {
	t.Helper()
	found, err := d.Inspect(t.Context())
	require.NoError(t, err)
	if err := found.Err(least); err != nil {
		return err.Error()
	}
	return ""
}

// replica is an aggregate and its relay, running in the test's process.
type replica struct {
	*recalc.Aggregate
	relay *pg.Relay
	stop  func()

	t      *testing.T
	db     *testenv.Postgres
	store  *testenv.Server
	mu     sync.Mutex
	loaded []string
}

// start runs d until the test ends, and waits for its first look at the database.
func start(t *testing.T, db *testenv.Postgres, store *testenv.Server, d defined) *replica {
	t.Helper()
	r := &replica{t: t, db: db, store: store}
	cfg := d.settings
	cfg.Store, cfg.Logger = store.Open(t), slog.New(slog.DiscardHandler)
	if d.Sweep != nil {
		cfg.ListEach = d.List
	}
	var err error
	r.Aggregate, err = recalc.NewRaw(cfg, load.Func(func(ctx context.Context, ids []string) []load.Result {
		r.mu.Lock()
		r.loaded = append(r.loaded, ids...)
		r.mu.Unlock()
		return d.Load(ctx, ids)
	}))
	require.NoError(t, err)
	r.relay = d.DB.NewRelay(r.Aggregate)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { _ = r.Run(ctx) })
	wg.Go(func() { r.relay.Run(ctx) })
	r.stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(r.stop)
	testenv.Await(t, "the first look", func() bool { return !strings.Contains(fmt.Sprint(r.relay.Ready()), "is checking") })
	return r
}

// newShop starts a replica on the shop's tables, and waits until it has nothing left to do.
func newShop(t *testing.T, more ...string) (*testenv.Postgres, *replica) {
	t.Helper()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	d := define(t, db.URL(), shopFile(more...))
	d.install(t)
	r := start(t, db, testenv.InMemory(t), d)
	r.awaitShop()
	r.awaitRest()
	return db, r
}

func (r *replica) status() status.Queue {
	q, err := r.Status(r.t.Context())
	require.NoError(r.t, err)
	return q
}

// warning returns the message of a kind of warning, or "".
func (r *replica) warning(kind string) string {
	warnings := r.status().Warnings
	if i := slices.IndexFunc(warnings, func(w status.Warning) bool { return w.Kind == kind }); i >= 0 {
		return warnings[i].Message
	}
	return ""
}

func (r *replica) awaitRest() {
	r.t.Helper()
	testenv.Await(r.t, "the outbox and the queue to empty", func() bool {
		waiting := r.db.Int("select count(*) from recalc.outbox")
		q := r.status()
		return waiting+q.Depth+q.Running+q.Background == 0 && q.Pass == nil
	})
}

// takeLoaded returns the ids that were loaded since the last call, in order and once each.
func (r *replica) takeLoaded() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	ids := slices.Compact(slices.Sorted(slices.Values(r.loaded)))
	r.loaded = nil
	return ids
}

// stored returns an id's value as a direct reader finds it, without its id and time.
func (r *replica) stored(id string) string {
	text := r.store.Client.Get(r.t.Context(), "shop_stats_"+id).Val()
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return text
	}
	delete(fields, "id")
	delete(fields, "computedAt")
	sorted, err := json.Marshal(fields)
	require.NoError(r.t, err)
	return string(sorted)
}

// awaitEqual waits until the store holds each row of a query, which has no {ids}.
func (r *replica) awaitEqual(query string) {
	r.t.Helper()
	rows, _ := r.db.Owner.Query(r.t.Context(), "select id::text, to_jsonb(q) - 'id' from ("+query+") q")
	var id string
	var fields map[string]json.RawMessage
	want := map[string]string{}
	_, err := pgx.ForEachRow(rows, []any{&id, &fields}, func() error {
		sorted, err := json.Marshal(fields)
		want[id], fields = string(sorted), nil
		return err
	})
	require.NoError(r.t, err)
	require.NotEmpty(r.t, want)
	for id, value := range want {
		testenv.Await(r.t, fmt.Sprintf("%s to be %s", id, value), func() bool { return r.stored(id) == value })
	}
}

func (r *replica) awaitShop() {
	r.t.Helper()
	r.awaitEqual(fmt.Sprintf(shopQuery, "select id from sellers"))
}

// begin opens a transaction of the owner's, and runs statements in it.
func begin(t *testing.T, db *testenv.Postgres, sql string) pgx.Tx {
	t.Helper()
	tx, err := db.Owner.Begin(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(t.Context(), sql)
	require.NoError(t, err)
	return tx
}
