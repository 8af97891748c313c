package definition

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/pg/spec"
)

const (
	// defaultQueryIDs is how many ids one run of a query takes.
	defaultQueryIDs = 250
	// defaultQueries is how many run at once. Each takes a connection, and a database has few to give.
	defaultQueries = 4
)

var querySourceKeys = []string{"database", "query", "timeout", "rate", "quota", "bulk"}

// isQuery reports whether a source or a sweep is PostgreSQL's, and not a URL.
func isQuery(n node) bool {
	has := func(key string) bool {
		return n.is(yaml.MappingNode) && slices.ContainsFunc(n.entries(), func(entry node) bool { return entry.key == key })
	}
	return !has("url") && (has("query") || has("database"))
}

// parseQuerySource reads the limits of a source that is a query. parseSQL reads the rest.
func parseQuerySource(n node) Source {
	m := n.mapping(querySourceKeys...)
	s := Source{IsQuery: true, Rate: parseRate(m.get("rate"))}
	joinQuota(m.get("quota"), &s)
	s.Timeout = cmp.Or(m.get("timeout").duration(time.Millisecond), spec.DefaultTimeout)
	s.Bulk = &Bulk{Size: cmp.Or(m.get("bulk").mapping("size").get("size").integer(1, 1000), defaultQueryIDs)}
	return s
}

// refuseShape refuses the keys that a query has no use for.
func refuseShape(m mapping) {
	if fields := m.get("fields"); fields.set() {
		fields.failf("the query's columns are the fields; remove this")
	}
	if empty := m.get("empty"); empty.set() {
		empty.failf("an id without a row is absent; remove this, and select zeros with a LEFT JOIN from the table of ids")
	}
}

// parseSQL reads all that an aggregate asks of PostgreSQL, which may be nothing.
// A sweep that is a query becomes d's.
func parseSQL(m mapping, d *Definition) *spec.Spec {
	database, watch, sweep := m.get("database"), m.get("watch"), m.get("sweep")
	s := &spec.Spec{IDColumn: d.IDField, Timeout: d.Source.Timeout}
	switch {
	case d.Source.IsQuery:
		if database.set() {
			database.failf("belongs inside a source that has a query; keep it there alone")
		}
		d.Concurrency = cmp.Or(d.Concurrency, defaultQueries)
		source := m.get("source").mapping(querySourceKeys...)
		database = source.need("database", "${DATABASE_URL}")
		s.Query = parseQuery(source.need("query", `"select seller_id as id, count(*) as orders from orders where seller_id in ({ids}) group by 1"`), spec.ParseQuery)
	case watch.set() || isQuery(sweep):
		m.need("database", "${DATABASE_URL}")
	}
	if !database.set() {
		return nil
	}
	s.URL, s.Reread = parseDatabase(database)
	if s.Place = database.fileLine(); watch.set() {
		s.Place = watch.fileLine()
	}
	if sweep.set() && (d.Source.IsQuery || isQuery(sweep)) {
		listing := sweep.mapping("query", "schedule")
		s.Sweep = parseQuery(listing.need("query", "select id from sellers"), spec.ParseListing)
		if d.Sweep = (&Sweep{IsQuery: true, Schedule: listing.get("schedule").text()}); d.Sweep.Schedule != "" {
			checkSchedule(listing.get("schedule"), d.Sweep.Schedule)
		}
	}
	for _, table := range watch.entries() {
		s.Watch = append(s.Watch, parseWatched(table, sweep.set())...)
	}
	if watch.set() && len(s.Watch) == 0 {
		watch.failf("is empty; add a table and its column, such as orders: seller_id")
	}
	return s
}

func parseDatabase(n node) (address string, reread func(env func(string) (string, bool)) string) {
	address = strings.TrimSpace(n.text())
	if address != "" && !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		n.failf("must be a URL such as postgres://user:password@host:5432/name") // Not quoted back: it may hold a password.
	}
	return address, func(env func(string) (string, bool)) string {
		again := n
		again.p = &parser{env: env, faults: map[int]error{}}
		return strings.TrimSpace(again.text())
	}
}

func parseQuery(n node, parse func(string) (*spec.Query, error)) *spec.Query {
	text := n.text()
	if text == "" {
		return nil
	}
	q, err := parse(text)
	if err != nil {
		n.failf("%v", err)
		return nil
	}
	if q.Place, q.Verbatim = n.fileLine(), n.yaml.Style == yaml.LiteralStyle; q.Verbatim {
		q.Place.Line = n.yaml.Line + 1
	}
	return q
}

// parseWatched reads the rules of one table.
func parseWatched(table node, hasSweep bool) (rules []spec.Rule) {
	items := table.items()
	for _, item := range items {
		// Names are exact already, so the quotes that SQL would need mean nothing more.
		r := spec.Rule{Table: strings.ReplaceAll(table.key, `"`, ""), Place: item.fileLine()}
		switch {
		case item.is(yaml.MappingNode):
			m := item.mapping("column", "query")
			r.Column = m.need("column", "order_id").text()
			r.Lookup = parseQuery(m.get("query"), spec.ParseQuery)
		case item.says("all"):
			if r.Effect = spec.All; !hasSweep {
				item.failf("recomputes every id, and so needs a sweep; add, for example, sweep: {query: select id from sellers}")
			}
		case item.says("none"):
			r.Effect = spec.None
		default:
			r.Column = item.text()
		}
		r.Column = strings.Trim(r.Column, `"`)
		if _, function := r.Function(); function && r.Effect != spec.None {
			item.failf("a function cannot be watched; write none, and watch the tables that it reads")
		} else if r.Effect != spec.Keys && len(items) > 1 {
			item.failf("all and none stand alone; for a column of that name write {column: NAME}")
		}
		rules = append(rules, r)
	}
	return rules
}

func (n node) fileLine() spec.Place { return spec.Place{File: n.p.name, Line: n.line} }
