package pg_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/testenv"
)

func TestInspect(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	_, err := db.Superuser.Exec(t.Context(), `create foreign data wrapper far; create server far foreign data wrapper far;
		create foreign table remote (id integer) server far; grant all on remote to shop`)
	require.NoError(t, err)
	db.Exec(shopTables + `
		create extension citext;
		create domain seller as bigint;
		create table kinds (day date, price numeric, email citext, code char(3), own seller, name varchar(9), token uuid);
		create view revenue as select seller_id, sum(total) from orders group by 1;
		create materialized view frozen as select id from sellers;
		create function hidden(integer) returns bigint stable language plpgsql as 'begin return (select count(*) from orders where seller_id = $1); end';
		create function inlined(integer) returns setof orders stable language sql as 'select * from orders where seller_id = $1';
		create view calling as select id, hidden(id) from sellers;
		create table parent (id integer primary key); create table child (primary key (id)) inherits (parent);
		create schema "Sales"; create table "Sales"."Order" ("sellerId" integer primary key)`)

	const sellers = "select id from sellers where id in ({ids})"
	lookup := func(from string) string {
		return `{column: id, query: "select id from ` + from + ` where id in ({ids})"}`
	}
	for _, c := range []struct{ name, query, watch, fault string }{
		{"sound", sellers, "{sellers: id, kinds: [own, name, token]}", ""},
		{"exact names", `select "sellerId" as id from "Sales"."Order" where "sellerId" in ({ids})`, "{Sales.Order: sellerId}", ""},
		{"no table", sellers, "{sellers: id, Orders: seller_id}", `recalc.yaml:8: stats: there is no table "Orders"`},
		{"no column", sellers, "{sellers: key}", `sellers has no column "key"`},
		{"a date", sellers, "{sellers: id, kinds: day}", "kinds.day has the type date"},
		{"numeric", sellers, "{sellers: id, kinds: price}", "kinds.price has the type numeric"},
		{"citext", sellers, "{sellers: id, kinds: email}", "kinds.email has the type citext"},
		{"padded text", sellers, "{sellers: id, kinds: code}", "kinds.code has the type character(3)"},
		{"no id", "select id as seller from sellers where id in ({ids})", "", `has no column "id"`},
		{"one name twice", "select id, count(*), count(id) from sellers where id in ({ids}) group by 1", "", `two fields "count"`},
		{"a table behind a view", "select seller_id as id from revenue where seller_id in ({ids})", "{sellers: id}", "reads orders, which is not watched"},
		{"a table that the plan drops", "select s.id from sellers s left join orders o using (id) where s.id in ({ids})", "{sellers: id}", "reads orders, which is not watched"},
		{"a table declared", "select seller_id as id from revenue where seller_id in ({ids})", "{sellers: id, orders: none}", ""},
		{"a view watched", sellers, "{sellers: id, revenue: seller_id}", "revenue is a view"},
		{"a child table", "select id from parent where id in ({ids})", "{parent: id}", "reads child, which is not watched"},
		{"a materialized view", "select id from frozen where id in ({ids})", "{sellers: id}", "add frozen: none"},
		{"a materialized view watched", "select id from frozen where id in ({ids})", "{frozen: id}", "write frozen: none"},
		{"a materialized view declared", "select id from frozen where id in ({ids})", "{frozen: none}", ""},
		{"a foreign table watched", sellers, "{sellers: id, remote: id}", "write remote: none"},
		{"a function", "select * from calling where id in ({ids})", "{sellers: id}", "add hidden(): none"},
		{"a function declared", "select * from calling where id in ({ids})", "{sellers: id, orders: seller_id, hidden(): none}", ""},
		{"an inlined function", "select s.id from sellers s, inlined(s.id) where s.id in ({ids})", "{sellers: id}", "reads orders, which is not watched"},
		{"a lookup of its own table", sellers, "{sellers: id, orders: " + lookup("orders") + "}", "reads orders itself"},
		{"lookups in a cycle", sellers, "{sellers: " + lookup("orders") + ", orders: " + lookup("sellers") + "}", "or a table whose lookup does"},
		{"a lookup of a table left out", sellers, "{sellers: " + lookup("orders") + "}", "reads orders, which is not watched"},
		{"a lookup of a table declared", sellers, "{sellers: " + lookup("orders") + ", orders: none}", "so that must be watched"},
	} {
		d := define(t, db.URL(), file(c.query, c.watch))
		if found := d.findings(t, pg.Fault); c.fault == "" {
			assert.Empty(t, found, c.name)
		} else {
			assert.Contains(t, found, c.fault, c.name)
			_, err := d.DB.Install(t.Context())
			assert.ErrorContains(t, err, c.fault, c.name)
		}
		pg.Databases{d.DB}.Close()
	}
	assert.Zero(t, db.Int("select count(*) from pg_namespace where nspname = 'recalc'"), "an install that is refused changes nothing")

	d := define(t, db.URL(), file("select name as id, count(*) from kinds where name in ({ids}) group by 1", ""))
	assert.Contains(t, d.findings(t, pg.Advice), "scans the whole of kinds for want of an index")
	db.Exec("create index on kinds (name)")
	assert.Empty(t, d.findings(t, pg.Advice))
}

func TestAFailureToConnectNamesItsCauseOnOneLine(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(testenv.NewPostgres(t).URL())
	require.NoError(t, err)
	address.Path, address.RawQuery = "misspelt", "sslmode=prefer"
	found := define(t, address.String(), shopFile()).findings(t, pg.Fault)
	assert.Contains(t, found, `database "misspelt" does not exist`)
	assert.NotContains(t, found, "TLS")
	assert.NotContains(t, found, "\n")

	address.RawQuery = "sslmode=require"
	_, err = define(t, address.String(), shopFile()).Inspect(t.Context())
	require.ErrorContains(t, err, "server refused TLS connection")
}
