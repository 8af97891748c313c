// Package pg is recalc's side of PostgreSQL: a source that runs a query, the
// triggers that record each change in an outbox, and the relay that enqueues them.
//
// It keeps nothing in a session, so that it works behind a pooler: every setting
// is local to a transaction, and no statement is prepared by name. Ids and keys
// are always bound. No error shows a password or a row.
package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/recalc/recalc/internal/pg/spec"
)

const (
	// relayConnections are apart from those of loads, so that slow queries hold up no change.
	relayConnections = 2
	connectTimeout   = 5 * time.Second
	// lateReply is how long past a statement's timeout the server's own error is waited for.
	lateReply = 2 * time.Second
)

// Aggregate is an aggregate that uses a database.
type Aggregate struct {
	Service, Name string
	Version       int
	// FromFile is false for the aggregate of a Go program.
	FromFile bool
	// Concurrency is the most queries that it runs at once.
	Concurrency int
	*spec.Spec
}

func (a *Aggregate) timeout() time.Duration { return cmp.Or(a.Timeout, spec.DefaultTimeout) }

// Database is the connections to one database, and the aggregates that share them.
type Database struct {
	// Name is its host, port and name, for messages.
	Name       string
	Aggregates []*Aggregate

	loads, relay *pgxpool.Pool
}

// Databases are those of one service.
type Databases []*Database

// Open groups aggregates by their databases, and connects to none yet. env is
// for Spec.Reread.
func Open(aggregates []*Aggregate, env func(string) (string, bool)) (all Databases, err error) {
	for _, a := range aggregates {
		i := slices.IndexFunc(all, func(d *Database) bool { return d.Aggregates[0].URL == a.URL })
		if i < 0 {
			i, all = len(all), append(all, &Database{})
		}
		all[i].Aggregates = append(all[i].Aggregates, a)
	}
	for i, d := range all {
		if err := d.open(env); err != nil {
			all[:i].Close()
			return nil, fmt.Errorf("%s%s: %w", d.Aggregates[0].Place.Prefix(), d.Aggregates[0].Name, err)
		}
	}
	return all, nil
}

// Close ends every connection.
func (all Databases) Close() {
	for _, d := range all {
		d.loads.Close()
		d.relay.Close()
	}
}

// Source returns the source of the named aggregate, or nil if it uses no database.
func (all Databases) Source(name string) *Source {
	for _, d := range all {
		for _, a := range d.Aggregates {
			if a.Name == name {
				return &Source{DB: d, Aggregate: a}
			}
		}
	}
	return nil
}

// NeedsOutbox reports whether any of the aggregates does.
func (d *Database) NeedsOutbox() bool {
	return slices.ContainsFunc(d.Aggregates, func(a *Aggregate) bool { return a.NeedsOutbox() })
}

func (d *Database) open(env func(string) (string, bool)) error {
	first := d.Aggregates[0]
	cfg, err := d.configure(first.URL)
	if err != nil {
		return err
	}
	d.Name = net.JoinHostPort(cfg.ConnConfig.Host, strconv.Itoa(int(cfg.ConnConfig.Port))) + "/" + cmp.Or(cfg.ConnConfig.Database, cfg.ConnConfig.User)
	// Each new connection reads the address, the password file and the certificates again.
	cfg.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		address := first.URL
		if first.Reread != nil {
			address = cmp.Or(first.Reread(env), address)
		}
		latest, err := d.configure(address)
		if err == nil {
			*conn = *latest.ConnConfig
		}
		return err
	}
	if !strings.Contains(first.URL, "pool_max_conns=") {
		cfg.MaxConns = 1
		for _, a := range d.Aggregates {
			cfg.MaxConns = max(cfg.MaxConns, int32(a.Concurrency))
		}
	}
	relay := cfg.Copy()
	relay.MaxConns, relay.MinConns, relay.MinIdleConns = relayConnections, 0, 0
	if d.loads, err = pgxpool.NewWithConfig(context.Background(), cfg); err != nil {
		return err
	}
	if d.relay, err = pgxpool.NewWithConfig(context.Background(), relay); err != nil {
		d.loads.Close()
	}
	return err
}

func (d *Database) configure(address string) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(address)
	// The driver's error quotes the address. A password with a bare @ or / is cut in
	// two, and a part of it would show in the error's cause, or as the host or name.
	if u, parseErr := url.Parse(address); errors.Unwrap(err) != nil && parseErr == nil && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, fmt.Errorf("the database's URL is not valid: %w", errors.Unwrap(err))
	}
	if err != nil || strings.Contains(cfg.ConnConfig.Host+cfg.ConnConfig.Database, "@") {
		return nil, errors.New("the database's URL is not valid; write postgres://user:password@host:5432/name, with any of @ : / ? # % in the password percent-encoded")
	}
	conn := cfg.ConnConfig
	conn.DefaultQueryExecMode, conn.ConnectTimeout = pgx.QueryExecModeExec, cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "recalc")
	otherHost := func(f *pgconn.FallbackConfig) bool { return f.Host != conn.Host || f.Port != conn.Port }
	if conn.ValidateConnect == nil && d.NeedsOutbox() && slices.ContainsFunc(conn.Fallbacks, otherHost) {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	cfg.PingTimeout = cmp.Or(cfg.PingTimeout, lateReply)
	return cfg, nil
}

// settings returns a statement that fixes, for one transaction, how long each
// statement may take and how values are written. more are names and values in turn.
//
// With row_security off, rows that a policy hides are an error and not an absence.
func settings(timeout time.Duration, more ...string) string {
	var calls []string
	for pair := range slices.Chunk(append([]string{
		"statement_timeout", strconv.FormatInt(max(timeout.Milliseconds(), 1), 10), "row_security", "off", "jit", "off",
		"timezone", "UTC", "datestyle", "ISO", "intervalstyle", "postgres", "extra_float_digits", "1",
	}, more...), 2) {
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config('%s', '%s', true)", pair[0], pair[1]))
	}
	return "select " + strings.Join(calls, ", ")
}

// transact runs f in a transaction that starts with the statement of settings.
// Each of its statements sees all that was committed before that statement.
func transact(ctx context.Context, pool *pgxpool.Pool, access pgx.TxAccessMode, settings string, f func(pgx.Tx) error) error {
	begin := pgx.TxOptions{BeginQuery: "begin isolation level read committed " + string(access) + "; " + settings}
	return pgx.BeginTxFunc(ctx, pool, begin, f)
}
