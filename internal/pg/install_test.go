package pg_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/testenv"
)

const countTriggers = "select count(*) from pg_trigger where tgname like 'recalc%'"

// psql runs a script as a migration tool would.
func psql(t *testing.T, db *testenv.Postgres, script string) {
	t.Helper()
	cmd := exec.Command(filepath.Join(db.Bin, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction", "--file=-", db.URL())
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
}

func TestInstallUpdateAndRemove(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	d := define(t, db.URL(), shopFile())
	assert.Contains(t, d.findings(t, pg.NotInstalled), "no schema recalc")

	psql(t, db, d.DB.Migration())
	psql(t, db, d.DB.Migration())
	assert.Empty(t, d.findings(t, pg.Advice))
	assert.Empty(t, d.install(t), "the migration does all that an install does")
	assert.Equal(t, 12, db.Int(countTriggers))
	assert.Zero(t, db.Int("select count(*) from pg_proc where pronamespace = 'recalc'::regnamespace and has_function_privilege('public', oid, 'execute')"))

	db.Exec("alter table orders disable trigger user")
	assert.Contains(t, d.findings(t, pg.NotInstalled), "a trigger on orders is missing or disabled")
	assert.Equal(t, []string{"stats: watching orders.seller_id"}, d.install(t))

	// A table that takes another's name does not take its triggers.
	db.Exec("alter table order_lines rename to old_lines; create table order_lines (like old_lines including all)")
	assert.Contains(t, d.findings(t, pg.NotInstalled), "a trigger on order_lines is missing")
	d.install(t)
	assert.Equal(t, 12, db.Int(countTriggers))

	db.Exec("update orders set total = 2")
	d = define(t, db.URL(), file("select id from sellers where id in ({ids})", "{sellers: id}"))
	d.install(t)
	assert.Equal(t, 4, db.Int(countTriggers))
	assert.Zero(t, db.Int("select count(*) from recalc.outbox"))

	db.Exec("update recalc.version set version = 2")
	assert.Contains(t, d.findings(t, pg.Fault), "upgrade recalc")
	_, err := db.Owner.Exec(t.Context(), d.DB.Migration())
	assert.ErrorContains(t, err, "has version 2, and this release knows 1")
	db.Exec("update recalc.version set version = 1")

	for range 2 {
		left, err := d.DB.Remove(t.Context())
		require.NoError(t, err)
		assert.Zero(t, left+db.Int(countTriggers)+db.Int("select count(*) from pg_namespace where nspname = 'recalc'"))
	}
}

func TestInstallKeepsTheRulesOfAnotherLiveVersion(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	old := define(t, db.URL(), "keys: versioned\n"+shopFile())
	old.install(t)
	r := start(t, db, testenv.InMemory(t), old)
	next := define(t, db.URL(), "keys: versioned\n"+file("select id from sellers where id in ({ids})", "{sellers: id}", "version: 2"))
	next.install(t)
	assert.Empty(t, old.findings(t, pg.NotInstalled))

	r.stop()
	db.Exec("update recalc.relays set seen_at = seen_at - interval '2 minutes'")
	next.install(t)
	assert.Equal(t, 4, db.Int(countTriggers))
}

func TestInstallLetsWritersPassWhileItWaitsForALock(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	d := define(t, db.URL(), shopFile())
	long := begin(t, db, "update orders set total = 1 where id = 1")
	installed := make(chan error, 1)
	go func() {
		_, err := d.DB.Install(t.Context())
		installed <- err
	}()
	testenv.Await(t, "the install to wait", func() bool { return db.Int("select count(*) from pg_locks where not granted") > 0 })
	db.Exec("set local lock_timeout = '5s'; update orders set total = 2 where id = 2")
	require.NoError(t, long.Commit(t.Context()))
	require.NoError(t, <-installed)
}

// The grants are those of docs/postgres.md.
func TestLeastGrants(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	define(t, db.URL(), shopFile()).install(t)
	d := define(t, db.NewRole("recalc"), shopFile())
	found := d.findings(t, pg.NotInstalled)
	assert.Contains(t, found, "permission denied for table orders; grant it to this role")
	assert.Contains(t, found, "grant usage on schema recalc to recalc;")

	page, err := os.ReadFile("../../docs/postgres.md")
	require.NoError(t, err)
	db.Exec(strings.Join(regexp.MustCompile(`(?m)^grant .* to recalc;$`).FindAllString(string(page), -1), "\n"))
	r := start(t, db, testenv.InMemory(t), d)
	require.NoError(t, r.relay.Ready())
	r.awaitShop()
	db.Exec("insert into order_lines values (1, 3)")
	r.awaitShop()
	assert.Empty(t, r.status().Warnings)
}

func TestNoMigrationFailsAWrite(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	url := db.NewRole("writer")
	db.Exec(`create table plain (n integer, seller integer);
		create table parted (n integer, seller integer) partition by range (n);
		create table part partition of parted default;
		grant all on plain, parted to writer;
		create schema own; grant all on schema own to public`)
	_, err := db.Superuser.Exec(t.Context(), "create publication everything for all tables; alter table plain replica identity full; alter table part replica identity full")
	require.NoError(t, err)
	define(t, db.URL(), file("select seller as id from plain where seller in ({ids})", "{plain: seller, parted: seller}")).install(t)

	// The writer has no right in the schema recalc, and one session throughout. Its
	// search path puts its own functions, operators and types before the server's.
	writer, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer writer.Close(context.Background())
	own := `set search_path = own, pg_catalog, public; create domain own.text as integer check (false); create collation own."C" from "POSIX";
		create temp table recalc_new (seller integer); create temp table recalc_old (seller integer);`
	const used = ` language plpgsql as $$ begin raise 'the trigger used a function of the writer'; end $$;`
	for _, signature := range []string{"now()", "clock_timestamp()", "cardinality(anyarray)", "row_number()", "count()", "array_agg(anyelement)", "seller(record)"} {
		own += "create function own." + signature + " returns integer" + used
	}
	for i, o := range [][2]string{{"=", "pg_catalog.text"}, {"<>", "pg_catalog.text"}, {"=", "integer"}, {">", "integer"}, {">", "interval"}, {"-", "timestamptz"}, {"/", "bigint"}} {
		own += fmt.Sprintf("create function own.op%d(%s, %[2]s) returns boolean %s create operator own.%s (function = own.op%[1]d, leftarg = %[2]s, rightarg = %[2]s);", i, o[1], used, o[0])
	}
	_, err = writer.Exec(t.Context(), own)
	require.NoError(t, err)

	for _, c := range []struct{ migration, column, keys string }{
		{"add column note text", "seller", "7"},
		{"drop column note", "seller", "7"},
		{"alter seller type bigint", "seller", "7"},
		{"alter seller type text", "seller", "7"},
		{"alter seller type json using seller::json", "seller", "7"},
		{"rename seller to vendor", "vendor", "start over"},
		{"drop column vendor cascade, add column other integer", "other", "start over"},
		{"add column seller integer", "seller", "7"},
	} {
		for _, table := range []string{"plain", "parted"} {
			db.Exec("alter table " + table + " " + c.migration)
			for _, rows := range []int{1, 40} {
				for _, write := range []string{"insert into %s (n, %s) select g, '7' from generate_series(1, %d) g", "update %[1]s set n = %[3]d", "delete from %[1]s"} {
					db.Exec("delete from recalc.outbox")
					_, err := writer.Exec(t.Context(), fmt.Sprintf(write, table, c.column, rows))
					require.NoError(t, err, "%s after %s", write, c.migration)
					var keys string
					require.NoError(t, db.Owner.QueryRow(t.Context(), `select string_agg(distinct coalesce(key, 'start over'), ' ')
						from recalc.outbox left join unnest(keys) key on true where key is not null or keys is null`).Scan(&keys))
					assert.Equal(t, c.keys, keys, "%s on %s after %s", write, table, c.migration)
				}
			}
		}
	}
}

func TestWritersOfOneKeyDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	define(t, db.URL(), shopFile()).install(t)
	begin(t, db, "insert into orders values (10, 1)")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err := db.Owner.Exec(ctx, "insert into orders values (11, 1)")
	require.NoError(t, err)
}

// The fixture is a database as the release that made version 1 left it. Its lines never change.
func TestSchema1OpensWholeAndDrains(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	fixture, err := os.ReadFile("testdata/schema-1.sql")
	require.NoError(t, err)
	psql(t, db, string(fixture))
	d := define(t, db.URL(), file(fmt.Sprintf(shopQuery, "{ids}"), shopWatch))
	assert.Empty(t, d.install(t), "its rules have the ids that this release gives them")
	r := start(t, db, testenv.InMemory(t), d)
	r.awaitShop()
	assert.Equal(t, 1, r.status().Outbox.SetAside)
}
