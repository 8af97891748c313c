package pg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc/internal/pg/spec"
)

// inspectTimeout bounds one Inspect.
const inspectTimeout = 20 * time.Second

// Severity is how much a Finding matters.
type Severity int

const (
	// Advice is about speed. Values are right.
	Advice Severity = iota
	// NotInstalled means that the schema, a trigger or a grant on them is missing.
	NotInstalled
	// Fault means that the definition does not fit the database.
	Fault
)

// Finding is one thing that is wrong, and its fix.
type Finding struct {
	Severity Severity
	Text     string
}

// Inspection is how an aggregate's definition fits its database.
type Inspection struct {
	Findings []Finding

	// relayable is set if the outbox has the aggregate's own rule, and this role may use it.
	relayable bool
	// planned is set if the server could plan every query, so that views and functions are complete.
	planned          bool
	views, functions []uint32
}

// Err joins the findings that matter at least as much as least.
func (in Inspection) Err(least Severity) error {
	var errs []error
	for _, f := range in.Findings {
		if f.Severity >= least {
			errs = append(errs, errors.New(f.Text))
		}
	}
	return errors.Join(errs...)
}

// inspector is one Inspect under way.
type inspector struct {
	*Source
	Inspection
	// tables holds the oid of each watched or declared table that exists.
	tables map[string]uint32
}

// Inspect asks the server whether the aggregate's queries can run, and whether
// every change of what they read is captured. It changes nothing. An error means
// that the server could not be asked.
func (s *Source) Inspect(ctx context.Context) (Inspection, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	in := &inspector{Source: s, tables: map[string]uint32{}}
	in.planned, in.views, in.functions = true, []uint32{}, []uint32{}
	for _, check := range []func(context.Context) error{in.checkTables, in.checkQueries, in.checkLookups, in.checkInstall} {
		if err := shorten(check(ctx)); is(err, badLogin, noSuchDatabase, badStatement) {
			in.planned = false
			in.note(Fault, s.Place, "%v", err)
			break
		} else if err != nil {
			return Inspection{}, err
		}
	}
	return in.Inspection, nil
}

func (in *inspector) note(severity Severity, place spec.Place, format string, args ...any) {
	in.add(Finding{severity, place.Prefix() + in.Name + ": " + fmt.Sprintf(format, args...)})
}

func (in *inspector) add(f Finding) {
	if !slices.Contains(in.Findings, f) {
		in.Findings = append(in.Findings, f)
	}
}

// checkTables checks each line of the watch by itself.
func (in *inspector) checkTables(ctx context.Context) error {
	for _, r := range in.Watch {
		if _, declared := r.Function(); declared {
			continue
		}
		var oid uint32
		var kind, columnType string
		var exact bool
		err := in.DB.loads.QueryRow(ctx, columnSQL, tableName(r.Table), r.Column).Scan(&oid, &kind, &columnType, &exact)
		if errors.Is(err, pgx.ErrNoRows) {
			in.note(Fault, r.Place, "there is no table %q; spell it as the database does, with its schema if that is not on the search path", r.Table)
			continue
		} else if err != nil {
			return err
		}
		switch in.tables[r.Table] = oid; {
		case r.Effect == spec.None:
		case kind == view:
			in.note(Fault, r.Place, "%s is a view; watch the tables that it reads", r.Table)
		case kind != ordinaryTable && kind != partitionedTable:
			in.note(Fault, r.Place, "no trigger sees the changes of %s; write %[1]s: none, and run \"recalc refresh %s\" after each", r.Table, in.Name)
		case r.Effect == spec.All:
		case columnType == "":
			in.note(Fault, r.Place, "%s has no column %q", r.Table, r.Column)
		case !exact:
			in.note(Fault, r.Place, "%s.%s has the type %s, in which one value can have several spellings; watch an integer, a uuid or text that compares exactly, such as a generated column, or write %[1]s: all",
				r.Table, r.Column, columnType)
		}
	}
	return nil
}

// plan returns false, having noted why, if the server refuses the query.
func (in *inspector) plan(ctx context.Context, q *spec.Query) (p plan, ok bool, err error) {
	if p, err = in.DB.plan(ctx, q); is(err, badStatement, badData, unsupported) {
		in.planned = false
		in.add(Finding{Fault, err.Error()})
		return p, false, nil
	}
	return p, err == nil, err
}

func (in *inspector) checkQueries(ctx context.Context) error {
	if in.Sweep != nil {
		if _, _, err := in.plan(ctx, in.Sweep); err != nil {
			return err
		}
	}
	if in.Query == nil {
		return nil
	}
	p, ok, err := in.plan(ctx, in.Query)
	if !ok {
		return err
	}
	if !slices.Contains(p.columns, in.IDColumn) {
		in.note(Fault, in.Query.Place, "the query has no column %q; select one with: as %s, or name another in id_field", in.IDColumn, pgx.Identifier{in.IDColumn}.Sanitize())
	}
	for i, column := range p.columns {
		if column == computedAt || slices.Contains(p.columns[:i], column) {
			in.note(Fault, in.Query.Place, "the value would have two fields %q; rename the column with AS", column)
		}
	}
	in.checkReads(in.Query, p)
	return nil
}

// rulesOf returns the lines of the watch that cover a relation.
func (in *inspector) rulesOf(r relation) []spec.Rule {
	return slices.DeleteFunc(slices.Clone(in.Watch), func(rule spec.Rule) bool {
		// A partition that is a foreign table changes unseen, whatever its parent's triggers.
		return !slices.Contains(r.Within, in.tables[rule.Table]) || r.Kind == foreignTable && rule.Effect != spec.None
	})
}

// checkReads checks that the watch covers all that a query reads.
func (in *inspector) checkReads(q *spec.Query, p plan) {
	for _, r := range p.reads {
		rules := in.rulesOf(r)
		small := len(rules) > 0 && rules[0].Effect != spec.Keys
		if !small && slices.Contains(p.scans, r.Name[strings.LastIndex(r.Name, ".")+1:]) {
			in.note(Advice, q.Place, "the query scans the whole of %s for want of an index; add one on the column that it filters or joins by", r.Name)
		}
		parentIsRead := slices.ContainsFunc(p.reads, func(other relation) bool { return other.OID != r.OID && slices.Contains(r.Within, other.OID) })
		switch {
		case len(in.Watch) == 0, len(rules) > 0, r.Kind == view:
		case r.Kind == materializedView || r.Kind == foreignTable:
			in.note(Fault, q.Place, "the query reads %s, whose changes no trigger sees; add %[1]s: none to the watch, and run \"recalc refresh %s\" after each", r.Name, in.Name)
		case !parentIsRead:
			in.note(Fault, q.Place, "the query reads %s, which is not watched; add %[1]s: COLUMN to the watch, or all, or none", r.Name)
		}
	}
	in.views = append(in.views, p.views()...)
	for _, f := range p.functions {
		in.functions = append(in.functions, f.OID)
		declared := slices.ContainsFunc(in.Watch, func(r spec.Rule) bool {
			name, ok := r.Function()
			return ok && (name == f.Name || strings.HasSuffix(name, "."+f.Name))
		})
		if f.MayRead && !declared && len(in.Watch) > 0 {
			in.note(Fault, q.Place, "the query calls %s(), and the server cannot say which tables that reads; watch those, and add %[1]s(): none", f.Name)
		}
	}
}

// checkLookups checks that each lookup can find every id that a change affects.
// A lookup sees only the present. So if the rows that it goes through change
// too, their own rule must give the ids, without coming back to this table.
func (in *inspector) checkLookups(ctx context.Context) error {
	through := map[uint32][]uint32{} // the watched tables that each table's lookups read
	for _, r := range in.Watch {
		if r.Lookup == nil {
			continue
		}
		p, ok, err := in.plan(ctx, r.Lookup)
		if err != nil {
			return err
		} else if !ok {
			continue
		}
		if len(p.columns) != 1 {
			in.note(Fault, r.Place, "the lookup of %s selects %d columns; select the id alone", r.Table, len(p.columns))
		}
		in.checkReads(r.Lookup, p)
		for _, read := range p.reads {
			for _, other := range in.rulesOf(read) {
				if other.Effect == spec.None && (read.Kind == ordinaryTable || read.Kind == partitionedTable) {
					in.note(Fault, r.Place, "the lookup of %s reads %s, so that must be watched; give its column, or all", r.Table, other.Table)
				}
				through[in.tables[r.Table]] = append(through[in.tables[r.Table]], in.tables[other.Table])
			}
		}
	}
	for _, r := range in.Watch {
		if r.Lookup != nil && leadsBack(through, in.tables[r.Table]) {
			in.note(Fault, r.Place, "the lookup of %s reads %[1]s itself, or a table whose lookup does, and so would miss a row that is deleted; watch a column that leads to the id without it", r.Table)
		}
	}
	return nil
}

func leadsBack(edges map[uint32][]uint32, start uint32) bool {
	reached := slices.Clone(edges[start])
	for i := 0; i < len(reached); i++ {
		for _, next := range edges[reached[i]] {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.Contains(reached, start)
}

// checkInstall checks the schema, this role's grants on it, and the triggers.
func (in *inspector) checkInstall(ctx context.Context) error {
	const install = `run "recalc watch install"`
	missing := func(severity Severity, place spec.Place, format string, args ...any) error {
		if in.NeedsOutbox() {
			in.note(severity, place, format, args...)
		}
		return nil
	}
	var standby, installed bool
	err := in.DB.loads.QueryRow(ctx, "select pg_is_in_recovery(), exists (select from pg_class where relname = 'version' and relnamespace = to_regnamespace('recalc'))").Scan(&standby, &installed)
	switch {
	case err != nil:
		return err
	case standby:
		return missing(Fault, in.Place, "%s is a standby, which has no outbox to take from and may not yet show a change; use the primary", in.DB.Name)
	case !installed:
		return missing(NotInstalled, in.Place, "the database has no schema recalc; "+install)
	}
	rows, _ := in.DB.loads.Query(ctx, grantsSQL)
	grants, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	} else if len(grants) > 0 {
		return missing(NotInstalled, in.Place, "this role cannot relay changes; run: %s", strings.Join(grants, " "))
	}
	var version int
	rules := in.rules()
	err = in.DB.loads.QueryRow(ctx, "select version, exists (select from recalc.rules where id = $1) from recalc.version", rules[0].id).Scan(&version, &installed)
	switch {
	case err != nil:
		return err
	case version > schemaVersion:
		return missing(Fault, in.Place, "the schema recalc has version %d, and this release knows %d; upgrade recalc", version, schemaVersion)
	case version < schemaVersion || !installed:
		return missing(NotInstalled, in.Place, "the schema recalc does not have this aggregate; "+install)
	}
	in.relayable = true
	for _, r := range rules[1:] {
		var intact, stopped bool
		err := in.DB.loads.QueryRow(ctx, "select intact, stopped from recalc.captures where id = $1 and relation = $2::oid", r.id, in.tables[r.Table]).Scan(&intact, &stopped)
		switch {
		case err != nil && !errors.Is(err, pgx.ErrNoRows):
			return err
		case stopped:
			in.note(NotInstalled, r.Place, "capture on %s is switched off; to switch it on, "+install, r.Table)
		case !intact:
			in.note(NotInstalled, r.Place, "a trigger on %s is missing or disabled; "+install, r.Table)
		}
	}
	return nil
}
