package pg

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/pg/spec"
)

// listingPiece is how many ids a sweep reads in one statement.
const listingPiece = 10_000

// Source computes an aggregate's values with its query, and lists its ids.
type Source struct {
	DB *Database
	*Aggregate
	// OnQuery, if set, hears of each query for values or for a piece of a listing.
	OnQuery func(took time.Duration, err error)
}

// canonical matches an integer or a UUID as the server writes it.
var canonical = regexp.MustCompile(`^(?:0|-?[1-9][0-9]{0,18}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// Load runs the query for ids. An id without a row is absent.
func (s *Source) Load(ctx context.Context, ids []string) []load.Result {
	// The server may read 007 as 7. Were they in one statement, a query that
	// joins its list of ids would count the rows of 7 twice.
	results := make([]load.Result, len(ids))
	usual, other := make(map[string]*load.Result, len(ids)), map[string]*load.Result{}
	for i, id := range ids {
		if canonical.MatchString(id) {
			usual[id] = &results[i]
		} else {
			other[id] = &results[i]
		}
	}
	for _, group := range []map[string]*load.Result{usual, other} {
		if len(group) == 0 {
			continue
		}
		if err := s.fill(ctx, group); err != nil {
			if !dependsOnKeys(err) && !is(err, timedOut) {
				err = load.Excuse(err)
			}
			for _, result := range group {
				*result = load.Result{Err: err}
			}
		}
	}
	return results
}

// fill gives each id the value of its row.
func (s *Source) fill(ctx context.Context, results map[string]*load.Result) error {
	var values valueWriter
	return s.rows(ctx, "", slices.Collect(maps.Keys(results)), func() {
		values = newValueWriter(s.IDColumn, time.Now())
		for _, result := range results {
			*result = load.Result{}
		}
	}, func(row [][]byte) {
		switch result := results[string(row[0])]; {
		case result == nil: // The server spells this id otherwise than it was asked for.
		case result.Value != nil || result.Err != nil:
			*result = load.Result{Err: fmt.Errorf("%sthe query returned several rows for this id; group them by %s", s.Query.Place.Prefix(), s.IDColumn)}
		default:
			result.Value, result.Err = values.value(row[0], row[1])
		}
	})
}

// rows runs the query for ids, after prefix. It passes each row's id and JSON
// to each, and calls begin before every try.
func (s *Source) rows(ctx context.Context, prefix string, ids []string, begin func(), each func(row [][]byte)) error {
	statement := fmt.Sprintf("%sselect recalc_row.%s::text, pg_catalog.to_json(recalc_row.*) from %s recalc_row",
		prefix, pgx.Identifier{s.IDColumn}.Sanitize(), s.Query.Subquery(len(ids)))
	params := make([][]byte, len(ids))
	for i, id := range ids {
		params[i] = []byte(id)
	}
	return s.read(ctx, s.Query, statement, slices.Repeat(params, s.Query.Lists()), begin, each)
}

// List passes each id of the sweep's query to each. It reads them in order and
// in pieces, and holds no connection or snapshot while each runs.
func (s *Source) List(ctx context.Context, each func(id string) error) error {
	var last [][]byte
	for where := "is not null"; ; where = "> $1" {
		if err := load.Turn(ctx, nil); err != nil {
			return err
		}
		statement := fmt.Sprintf("select piece.id::text from (select distinct recalc_id from %s listed (recalc_id) where recalc_id %s order by 1 limit %d) piece (id) order by piece.id",
			s.Sweep.Subquery(0), where, listingPiece)
		var ids []string
		err := s.read(ctx, s.Sweep, statement, last, func() { ids = nil }, func(row [][]byte) { ids = append(ids, string(row[0])) })
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := each(id); err != nil {
				return err
			}
		}
		if len(ids) < listingPiece {
			return nil
		}
		last = [][]byte{[]byte(ids[len(ids)-1])}
	}
}

// read runs a statement that holds q in a read-only transaction. A parameter
// that its type cannot hold becomes null, and so matches no row.
func (s *Source) read(ctx context.Context, q *spec.Query, statement string, params [][]byte, begin func(), each func(row [][]byte)) error {
	try := func() (lost bool, err error) {
		conn, err := s.DB.loads.Acquire(ctx)
		if err != nil {
			return false, err
		}
		defer conn.Release()
		ctx, cancel := context.WithTimeout(ctx, s.timeout()+lateReply)
		defer cancel()
		server := conn.Conn().PgConn()
		begin()
		err = s.pipeline(ctx, server, statement, params, each)
		if is(err, badData, brokenConstraint) && nullMisfits(ctx, server, statement, params) {
			begin()
			err = s.pipeline(ctx, server, statement, params, each)
		}
		return server.IsClosed() && ctx.Err() == nil, err
	}
	began := time.Now()
	lost, err := try()
	if lost { // After a restart or a failover, the pool's other connections are dead too.
		s.DB.loads.Reset()
		_, err = try()
	}
	if s.OnQuery != nil {
		s.OnQuery(time.Since(began), err)
	}
	return explain(err, q, statement)
}

// pipeline sends the settings and the statement together. That takes one round
// trip, and makes them one transaction.
func (s *Source) pipeline(ctx context.Context, server *pgconn.PgConn, statement string, params [][]byte, each func(row [][]byte)) error {
	var batch pgconn.Batch
	batch.ExecParams(settings(s.timeout(), "transaction_read_only", "on"), nil, nil, nil, nil)
	batch.ExecParams(statement, params, nil, nil, nil)
	replies := server.ExecBatch(ctx, &batch)
	for i := 0; replies.NextResult(); i++ {
		rows := replies.ResultReader()
		for rows.NextRow() {
			if i > 0 {
				each(rows.Values())
			}
		}
		_, _ = rows.Close() // replies.Close returns its error.
	}
	return replies.Close()
}

// nullMisfits sets to null the parameters that the statement's types cannot
// hold, and reports whether there were any. It binds them to a statement that
// reads nothing, so that an error in the data is never taken for a misfit.
func nullMisfits(ctx context.Context, server *pgconn.PgConn, statement string, params [][]byte) bool {
	described, err := server.Prepare(ctx, "", statement, nil)
	if err != nil || len(params) == 0 {
		return false
	}
	var search func(params [][]byte, types []uint32) bool
	search = func(params [][]byte, types []uint32) bool {
		if _, err := server.ExecParams(ctx, "select", params, types, nil, nil).Close(); !is(err, badData, brokenConstraint) {
			return false
		}
		if len(params) == 1 {
			params[0] = nil
			return true
		}
		half := len(params) / 2
		first, second := search(params[:half], types[:half]), search(params[half:], types[half:])
		return first || second
	}
	return search(params, described.ParamOIDs)
}
