package pg

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/recalc/recalc/internal/pg/spec"
)

// The kinds of relation, as pg_class has them.
const (
	ordinaryTable    = "r"
	partitionedTable = "p"
	view             = "v"
	materializedView = "m"
	foreignTable     = "f"
)

// relation is a table or a view that a query reads.
type relation struct {
	OID  uint32
	Kind string
	Name string
	// Within is the relation itself, and the tables of which it is a partition.
	Within []uint32
}

// function is a function of the database's own that a query uses.
type function struct {
	OID  uint32
	Name string
	// MayRead is set if it may read tables that the server does not tell of.
	MayRead bool
}

// plan is what the server says of a query without running it.
type plan struct {
	columns   []string
	reads     []relation
	functions []function
	// scans names the tables that are read whole although every index was preferred.
	scans []string
}

// node is a step of EXPLAIN's plan.
type node struct {
	Type      string `json:"Node Type"`
	Relation  string `json:"Relation Name"`
	IndexCond string `json:"Index Cond"`
	Plans     []node
}

// explained is EXPLAIN's reply. Its times are in milliseconds.
type explained [1]struct {
	Plan      node
	Planning  float64 `json:"Planning Time"`
	Execution float64 `json:"Execution Time"`
}

// planSettings make the planner use an index wherever there is one, however
// small the tables still are.
var planSettings = settings(5*time.Second, "lock_timeout", "1s", "enable_seqscan", "off", "enable_hashjoin", "off", "enable_mergejoin", "off")

func (d *Database) plan(ctx context.Context, q *spec.Query) (p plan, err error) {
	statement := "select * from " + q.Subquery(2) + " recalc_row"
	err = transact(ctx, d.loads, pgx.ReadOnly, planSettings, func(tx pgx.Tx) error {
		server := tx.Conn().PgConn()
		described, err := server.Prepare(ctx, "", statement, nil)
		if err != nil {
			return err
		}
		for _, column := range described.Fields {
			p.columns = append(p.columns, column.Name)
		}
		statement = "explain (verbose, format json) " + statement
		reply := server.ExecParams(ctx, statement, samples(described), nil, nil, nil).Read()
		if reply.Err != nil {
			return reply.Err
		}
		var e explained
		if err := json.Unmarshal(reply.Rows[0][0], &e); err != nil {
			return err
		}
		p.noteScans(e[0].Plan)
		rows, _ := tx.Query(ctx, readsSQL)
		if p.reads, err = pgx.CollectRows(rows, pgx.RowToStructByPos[relation]); err != nil {
			return err
		}
		called := calls(strings.ReplaceAll(string(reply.Rows[0][0]), `\"`, `"`))
		rows, _ = tx.Query(ctx, functionsSQL, append(calls(q.String()), called...), p.views())
		p.functions, err = pgx.CollectRows(rows, pgx.RowToStructByPos[function])
		for i, f := range p.functions { // One that the planner has inlined hides nothing.
			p.functions[i].MayRead = f.MayRead && slices.Contains(called, f.Name)
		}
		return err
	})
	return p, explain(err, q, statement)
}

// samples returns a value for each parameter. Null fits any type, but may let
// the planner drop a part of the query.
func samples(described *pgconn.StatementDescription) [][]byte {
	params := make([][]byte, len(described.ParamOIDs))
	for i, oid := range described.ParamOIDs {
		switch digit := string(rune('1' + i%2)); oid {
		case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
			params[i] = []byte(digit)
		case pgtype.UUIDOID:
			params[i] = []byte(strings.Repeat(digit, 32))
		case pgtype.DateOID:
			params[i] = []byte("2000-01-0" + digit)
		}
	}
	return params
}

func (p *plan) noteScans(n node) {
	whole := n.Type == "Seq Scan" || strings.HasPrefix(n.Type, "Index") && n.IndexCond == ""
	if whole && !slices.Contains(p.scans, n.Relation) {
		p.scans = append(p.scans, n.Relation)
	}
	for _, child := range n.Plans {
		p.noteScans(child)
	}
}

func (p *plan) views() []uint32 {
	oids := []uint32{}
	for _, r := range p.reads {
		if r.Kind == view {
			oids = append(oids, r.OID)
		}
	}
	return oids
}

var call = regexp.MustCompile(`(?:"([^"]+)"|([\pL_][\pL\w$]*))\s*\(`)

// calls returns the names that stand before a parenthesis in SQL text.
func calls(text string) []string {
	names := []string{}
	for _, match := range call.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1]+strings.ToLower(match[2]))
	}
	return names
}

// Trial is one run of the query, for a person to look at.
type Trial struct {
	// Rows holds the JSON of the first rows, and Count counts them all.
	Rows  []string
	Count int
	// Others counts the rows that name another id, and are not used.
	Others              int
	Planning, Execution time.Duration
}

// Try runs the query for one id, and has the server time it.
func (s *Source) Try(ctx context.Context, id string) (t Trial, err error) {
	const shown = 5
	err = s.rows(ctx, "", []string{id}, func() { t = Trial{} }, func(row [][]byte) {
		if t.Count++; t.Count <= shown {
			t.Rows = append(t.Rows, string(row[1]))
		}
		if string(row[0]) != id {
			t.Others++
		}
	})
	if err != nil {
		return t, err
	}
	var reply []byte
	if err := s.rows(ctx, "explain (analyze, format json) ", []string{id}, func() {}, func(row [][]byte) { reply = slices.Clone(row[0]) }); err != nil {
		return t, err
	}
	var e explained
	err = json.Unmarshal(reply, &e)
	t.Planning, t.Execution = time.Duration(e[0].Planning*1000)*time.Microsecond, time.Duration(e[0].Execution*1000)*time.Microsecond
	return t, err
}
