package pg

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc/internal/pg/spec"
)

const (
	// schemaVersion is the version of the schema recalc that this release makes and reads.
	schemaVersion = 1
	// lockWait is how long an install goes on trying for a table's lock.
	lockWait = 30 * time.Second
	// oneInstaller makes installs take turns. Its key is "recalc" in ASCII.
	oneInstaller = "pg_catalog.pg_advisory_xact_lock(125779784592483)"
)

// rule is a row of recalc.rules.
type rule struct {
	id int64
	// Rule is the zero one for an aggregate's own rule, whose keys are ids.
	spec.Rule
}

// rules returns the aggregate's own rule, and then those that have triggers.
// Their ids follow from the definition, so a migration needs no database to
// be written, and a replica takes no row whose meaning it does not know.
func (a *Aggregate) rules() []rule {
	rules := []rule{{id: hash(a.Service, a.Name)}}
	for _, r := range a.Watch {
		id := hash(a.Service, a.Name, r.Identity())
		if r.Effect != spec.None && !slices.ContainsFunc(rules, func(other rule) bool { return other.id == id }) {
			rules = append(rules, rule{id, r})
		}
	}
	return rules
}

func hash(parts ...string) int64 {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// tableName returns a rule's table as SQL.
func tableName(table string) string { return pgx.Identifier(strings.SplitN(table, ".", 2)).Sanitize() }

// literal returns text as an SQL string, whatever standard_conforming_strings says.
func literal(text string) string {
	if text = strings.ReplaceAll(text, "'", "''"); strings.Contains(text, `\`) {
		return "E'" + strings.ReplaceAll(text, `\`, `\\`) + "'"
	}
	return "'" + text + "'"
}

// schemaStatement makes the schema, or brings it up to schemaVersion.
func schemaStatement() string {
	var b strings.Builder
	fmt.Fprintf(&b, `do $schema$
declare
	installed integer := 0;
begin
perform %s;
if pg_catalog.to_regclass('recalc.version') is not null then
	select version into installed from recalc.version;
end if;
if installed > %d then
	raise 'the schema recalc has version %%, and this release knows %[2]d; upgrade recalc', installed;
end if;
`, oneInstaller, schemaVersion)
	for version := 1; version <= schemaVersion; version++ {
		fmt.Fprintf(&b, "if installed < %d then\n\n", version)
		names, _ := fs.Glob(schemaFiles, fmt.Sprintf("sql/schema/%d/*.sql", version)) // Embedded files cannot fail to be read.
		for _, name := range names {
			text, _ := schemaFiles.ReadFile(name)
			fmt.Fprintf(&b, "%s\n", text)
		}
		fmt.Fprintf(&b, "delete from recalc.version;\ninsert into recalc.version values (%d);\nend if;\n", version)
	}
	return b.String() + "end $schema$"
}

// step is a statement that says whether it changed anything.
type step struct{ statement, change string }

// steps returns a statement for each rule, and then one for each service that
// takes out the rules which these replace.
func (d *Database) steps() (steps []step) {
	var services []string
	wanted := map[string][]string{}
	for _, a := range d.Aggregates {
		if wanted[a.Service] == nil {
			services = append(services, a.Service)
		}
		for _, r := range a.rules() {
			wanted[a.Service] = append(wanted[a.Service], strconv.FormatInt(r.id, 10))
			args, change := fmt.Sprintf("%d, %s, %s, %d, %t", r.id, literal(a.Service), literal(a.Name), a.Version, a.FromFile), "registered"
			if r.Table != "" {
				args, change = args+", "+literal(tableName(r.Table)), "watching "+r.Table
			}
			if r.Column != "" {
				args, change = args+", "+literal(r.Column), change+"."+r.Column
			}
			steps = append(steps, step{"select recalc.watch(" + args + ")", a.Name + ": " + change})
		}
	}
	for _, service := range services {
		steps = append(steps, step{fmt.Sprintf("select count(recalc.unwatch(rule)) > 0 from recalc.outdated(%s, %t, '{%s}') rule",
			literal(service), d.Aggregates[0].FromFile, strings.Join(wanted[service], ",")), "took out the rules that are no longer defined"})
	}
	return steps
}

// Migration returns what Install does, as SQL. It does not call the database.
func (d *Database) Migration() string {
	text := "-- Made by \"recalc watch sql\". It is safe to repeat. If it fails for a lock timeout, run it again.\n\n" + schemaStatement() + ";\n\n"
	for _, s := range d.steps() {
		text += s.statement + ";\n"
	}
	return text
}

// Install makes or updates the schema and the triggers, and returns what it
// changed. It changes nothing if a definition has a fault. Each table is locked
// in a transaction of its own.
func (d *Database) Install(ctx context.Context) (changes []string, err error) {
	var faults []error
	for _, a := range d.Aggregates {
		found, err := (&Source{DB: d, Aggregate: a}).Inspect(ctx)
		if err != nil {
			return nil, err
		}
		faults = append(faults, found.Err(Fault))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	if _, err := d.relay.Exec(ctx, schemaStatement()); err != nil {
		return nil, installError(err)
	}
	for _, s := range d.steps() {
		changed, err := d.change(ctx, s.statement)
		if err != nil {
			return changes, fmt.Errorf("%s: %w", s.change, err)
		}
		if changed {
			changes = append(changes, s.change)
		}
	}
	return changes, nil
}

// Remove takes out the rules and triggers of the aggregates' services, and the
// schema too unless other rules are left. It returns how many of those are.
func (d *Database) Remove(ctx context.Context) (left int, err error) {
	var installed bool
	if err := d.relay.QueryRow(ctx, "select to_regclass('recalc.rules') is not null").Scan(&installed); err != nil || !installed {
		return 0, installError(err)
	}
	var services []string
	for _, a := range d.Aggregates {
		services = append(services, a.Service)
	}
	rows, _ := d.relay.Query(ctx, "select id from recalc.rules where service = any($1::text[]) order by relation is null", services)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	for i := 0; err == nil && i < len(ids); i++ {
		_, err = d.change(ctx, fmt.Sprintf("select recalc.unwatch(%d)", ids[i]))
	}
	if err != nil {
		return 0, err
	}
	err = d.exclusively(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, "select count(*) from recalc.rules").Scan(&left); err != nil || left > 0 {
			return err
		}
		_, err := tx.Exec(ctx, "set local lock_timeout = '250ms'; drop schema recalc cascade")
		return err
	})
	return left, err
}

func (d *Database) change(ctx context.Context, statement string) (changed bool, err error) {
	err = d.exclusively(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, statement).Scan(&changed) })
	return changed, err
}

// exclusively runs f while no other install does, and again while it cannot
// have its locks. The pauses let through the writers that queued behind it.
func (d *Database) exclusively(ctx context.Context, f func(pgx.Tx) error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(lockWait))
	return installError(backoff.Retry(func() error {
		err := transact(ctx, d.relay, pgx.ReadWrite, "select "+oneInstaller, f)
		if err != nil && !is(err, lockTimeout, deadlock) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx)))
}

func installError(err error) error {
	switch {
	case is(err, lockTimeout, deadlock):
		return fmt.Errorf("a long transaction has held the table for %s; run this again once it has ended: %w", lockWait, err)
	case is(err, noGrant):
		return fmt.Errorf("%w; run this as the owner of the tables and of the schema recalc, who needs CREATE on the database the first time", err)
	}
	return shorten(err)
}
