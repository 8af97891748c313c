package pg_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/pg/spec"
	"github.com/recalc/recalc/internal/testenv"
)

var stamp = regexp.MustCompile(`,"computedAt":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"}$`)

// values loads ids, and returns each value without its time, or "" for an absence.
func (d defined) values(t *testing.T, ids ...string) (values []string) {
	t.Helper()
	for _, r := range d.Load(t.Context(), ids) {
		require.NoError(t, r.Err)
		if r.Value != nil {
			require.Regexp(t, stamp, string(r.Value))
		}
		values = append(values, stamp.ReplaceAllString(string(r.Value), "}"))
	}
	return values
}

func TestSource(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t, "timezone = 'Asia/Tokyo'", "datestyle = 'German'", "extra_float_digits = -3")
	db.Exec(shopTables + `
		create table people (name text, token uuid, big bigint);
		insert into people values ('O''Brien \ "x"', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 9999999999), ('a-secret', null, null)`)
	source := func(query string, more ...string) defined { return define(t, db.URL(), file(query, "", more...)) }
	failure := func(d defined, id string) error {
		err := d.Load(t.Context(), []string{id})[0].Err
		require.Error(t, err)
		return err
	}

	t.Run("the value is the server's own JSON of the row", func(t *testing.T) {
		d := source(`select 123456789012345678901234567890.10 as "bigSum", id as seller, 0.1::float8 + 0.2 as f, null as nothing,
			timestamptz '2024-03-01 00:30+02' as at, date '2024-03-01'::text as day, '{ "a": [1,  "b c"] }'::json as doc
			from sellers where id in ({ids}); -- the end`, "id_field: seller")
		assert.Equal(t, []string{`{"seller":"1","bigSum":123456789012345678901234567890.10,"f":0.30000000000000004,"nothing":null,` +
			`"at":"2024-02-29T22:30:00+00:00","day":"2024-03-01","doc":{"a":[1,"b c"]}}`, ""}, d.values(t, "1", "6"))
	})
	t.Run("an id that does not fit is absent, and harms no other", func(t *testing.T) {
		d := source("select id, count(*) as n from (select seller_id as id from unnest(array[{ids}]::int[]) wanted join orders on seller_id = wanted) o group by 1")
		assert.Equal(t, []string{"", `{"id":"1","n":1}`, "", "", "", "", `{"id":"2","n":1}`},
			d.values(t, "001", "1", "abc", "99999999999", "1); drop table orders; --", "+2", "2"))
		d = source("select token as id from people where token in ({ids})")
		const token = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
		assert.Equal(t, []string{"", `{"id":"` + token + `"}`, ""}, d.values(t, strings.ToUpper(token), token, "7"))
		d = source("select id from sellers where id in ({ids}) union all select big from people where big in ({ids})")
		assert.Equal(t, []string{`{"id":"9999999999"}`, `{"id":"1"}`}, d.values(t, "9999999999", "1"))
		d = source("select name as id from people where name in ({ids})")
		assert.Equal(t, []string{`{"id":"O'Brien \\ \"x\""}`}, d.values(t, `O'Brien \ "x"`))
	})
	t.Run("two rows fail their id alone", func(t *testing.T) {
		results := source("select id from sellers, generate_series(1, id) where id in ({ids})").Load(t.Context(), []string{"1", "2", "3"})
		assert.NotNil(t, results[0].Value)
		assert.ErrorContains(t, results[1].Err, "several rows")
		assert.ErrorContains(t, results[2].Err, "several rows")
	})
	t.Run("bad data is a failure, and is not shown", func(t *testing.T) {
		err := failure(source("select name as id, name::int from people where name in ({ids})"), "a-secret")
		assert.ErrorContains(t, err, "invalid input syntax for type integer")
		assert.NotContains(t, err.Error(), "a-secret")
		assert.False(t, load.RefusalOf(err).Excused)
	})
	t.Run("a fault in the query gives its line, and is not the id's", func(t *testing.T) {
		err := failure(source("select 'ø' as id\nfrom sellers\nwhere id in ({ids}) and idd > 0"), "1")
		assert.ErrorContains(t, err, `recalc.yaml:9: column "idd" does not exist; Perhaps you meant`)
		assert.True(t, load.RefusalOf(err).Excused)
	})
	t.Run("it is read-only, and has a timeout", func(t *testing.T) {
		assert.ErrorContains(t, failure(source("select id from sellers where id in ({ids}) for update"), "1"), "read-only transaction")
		d := source("select id, pg_sleep(20) from sellers where id in ({ids})")
		d.Timeout /= 300
		assert.ErrorContains(t, failure(d, "1"), "statement timeout")
	})
	t.Run("rows that a policy hides are an error", func(t *testing.T) {
		db.Exec("create table hidden as select 1 as id; alter table hidden enable row level security, force row level security")
		assert.ErrorContains(t, failure(source("select id from hidden where id in ({ids})"), "1"), "BYPASSRLS")
	})
	t.Run("a sweep reads in pieces, and holds nothing between them", func(t *testing.T) {
		d := source("select id from sellers where id in ({ids})", "sweep: {query: 'select nullif(g / 2, 0) from generate_series(0, 21000) g'}")
		next := 1
		require.NoError(t, d.List(t.Context(), func(id string) error {
			require.Equal(t, strconv.Itoa(next), id)
			if next++; next == 10 {
				assert.Zero(t, db.Int("select count(*) from pg_stat_activity where application_name = 'recalc' and backend_xmin is not null and query like '%recalc_id%'"))
			}
			return nil
		}))
		assert.Equal(t, 10_501, next)
	})
	t.Run("a rotated password is read from its file", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "url")
		require.NoError(t, os.WriteFile(path, []byte(db.NewRole("rotated")+"\n"), 0o600))
		d := define(t, "", file("select id from unnest(array[{ids}]) id", ""), "DATABASE_URL_FILE="+path)
		d.values(t, "1")
		_, err := db.Superuser.Exec(t.Context(), "alter role rotated password 'another'; select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = 'rotated'")
		require.NoError(t, err)
		err = failure(d, "1")
		assert.ErrorContains(t, err, "password authentication failed")
		assert.NotContains(t, err.Error(), testenv.PostgresPassword)
		assert.True(t, load.RefusalOf(err).Excused)
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(db.URLOf("rotated"), testenv.PostgresPassword, "another", 1)), 0o600))
		d.values(t, "1")
	})
}

func TestBadURLShowsNoPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"postgres://me:hunter2%@127.0.0.1/shop", "postgres://me:hunter2/x@127.0.0.1/shop", "postgres://me:x@hunter2@127.0.0.1/shop", "postgres://me:1/hunter2@127.0.0.1/shop",
		"postgres://me:hunter2@127.0.0.1/shop?sslmode=maybe", "postgres://127.0.0.1/shop?password=hunter2&connect_timeout=soon",
	} {
		_, err := pg.Open([]*pg.Aggregate{{Name: "stats", Spec: &spec.Spec{URL: url}}}, nil)
		require.ErrorContains(t, err, "URL is not valid", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	db, ca := testenv.NewPostgresTLS(t)
	query := file("select id from unnest(array[{ids}]) id", "")
	assert.Equal(t, []string{`{"id":"a"}`}, define(t, db.URL()+"?sslmode=verify-full&sslrootcert="+ca, query).values(t, "a"))
	assert.ErrorContains(t, define(t, db.URL()+"?sslmode=verify-full", query).Load(t.Context(), []string{"a"})[0].Err, "certificate")
}

func TestFailover(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	define(t, db.URL(), shopFile()).install(t)
	standby := db.Standby()
	assert.Contains(t, define(t, standby.URL(), shopFile()).findings(t, pg.Fault), "is a standby")

	// The standby is named first, and must be passed over.
	r := start(t, db, testenv.InMemory(t), define(t, strings.Replace(db.URL(), db.Addr, standby.Addr+","+db.Addr, 1), shopFile()))
	r.awaitShop()
	db.Crash()
	_, err := standby.Superuser.Exec(context.Background(), "select pg_promote()")
	require.NoError(t, err)
	r.db = standby
	standby.Exec("update orders set total = 42 where id = 1")
	r.awaitEqual(fmt.Sprintf(shopQuery, "1"))
}
