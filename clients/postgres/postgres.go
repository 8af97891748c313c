// Package postgres keeps a Go program's aggregate fresh from PostgreSQL.
//
// A Relay has triggers record each change of the watched tables in an outbox,
// and enqueues the ids once the change is committed, whoever wrote it and
// whatever crashed. Enqueue adds ids to that outbox in the caller's transaction.
//
// docs/postgres.md has the rules for a watch, and the grants.
package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/pg/spec"
)

// Enqueue has ids recomputed if tx commits, and not otherwise. With another
// driver, run: select recalc.enqueue($1, $2, $3).
func Enqueue(ctx context.Context, tx pgx.Tx, service, aggregate string, ids ...string) error {
	_, err := tx.Exec(ctx, "select recalc.enqueue($1, $2, variadic $3::text[])", service, aggregate, ids)
	return err
}

// Watch says which ids a change of a table affects.
type Watch struct {
	// Table is "name" or "schema.name".
	Table string
	// Column holds the id. Without one, any change of the table starts over,
	// which needs an aggregate that can list its ids.
	Column string
	// Lookup, if set, selects the ids for the values of Column in {ids}:
	//
	//	select seller_id from orders where id in ({ids})
	Lookup string
}

// Relay carries a database's changes to one aggregate.
type Relay struct {
	databases pg.Databases
	relay     *pg.Relay
}

// NewRelay returns a relay from the database at a postgres:// URL to a, whose
// Status then shows the outbox. It does not touch the database. recalc cannot
// see what a's function reads, so watch must name every table that matters.
func NewRelay(url string, a *recalc.Aggregate, watch ...Watch) (*Relay, error) {
	s := &spec.Spec{URL: url}
	for _, w := range watch {
		rule, err := w.rule()
		if err != nil {
			return nil, fmt.Errorf("aggregate %s: watch of %q: %w", a.Name(), w.Table, err)
		}
		s.Watch = append(s.Watch, rule)
	}
	cfg := a.Config()
	databases, err := pg.Open([]*pg.Aggregate{{Service: cfg.Service, Name: cfg.Name, Version: cfg.Version, Spec: s}}, nil)
	if err != nil {
		return nil, err
	}
	return &Relay{databases, databases[0].NewRelay(a)}, nil
}

func (w Watch) rule() (r spec.Rule, err error) {
	r = spec.Rule{Table: w.Table, Column: w.Column}
	switch {
	case w.Table == "":
		return r, errors.New("a Table is required")
	case w.Column == "" && w.Lookup != "":
		return r, errors.New("a Lookup needs a Column")
	case w.Column == "":
		r.Effect = spec.All
	case w.Lookup != "":
		if r.Lookup, err = spec.ParseQuery(w.Lookup); err != nil {
			return r, fmt.Errorf("the Lookup: %w", err)
		}
	}
	return r, nil
}

// Install makes or updates the schema recalc and the aggregate's triggers. It
// needs the tables' owner, and is safe to repeat.
func (r *Relay) Install(ctx context.Context) error {
	_, err := r.databases[0].Install(ctx)
	return err
}

// SQL returns what Install does, for a migration tool.
func (r *Relay) SQL() string { return r.databases[0].Migration() }

// Run relays changes until ctx ends. It rides out any outage, and shows each
// fault in the aggregate's Status and log. Any number of processes may run one.
func (r *Relay) Run(ctx context.Context) { r.relay.Run(ctx) }

// Ready is for a readiness probe. It returns nil once Run has looked at the
// database, unless triggers or grants have been missing from the start.
func (r *Relay) Ready() error { return r.relay.Ready() }

// Close ends the relay's connections. Call it once Run has returned.
func (r *Relay) Close() { r.databases.Close() }
