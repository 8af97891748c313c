package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/service/config"
)

// CheckDatabases checks that each aggregate's queries and watch fit its database.
// It runs each query for the id in ids, or else for one of its own choosing. notYet
// is the verdict on a database that does not answer, or lacks an install.
func CheckDatabases(ctx context.Context, env config.Env, definitions config.Definitions, ids map[string]string, notYet Verdict) (findings []Finding) {
	databases, err := definitions.OpenDatabases(env)
	if err != nil {
		return []Finding{found(Fail, "%v", err).of("databases", "url")}
	}
	defer databases.Close()
	for _, d := range databases {
		for _, a := range d.Aggregates {
			findings = append(findings, checkDatabase(ctx, databases.Source(a.Name), ids[a.Name], notYet)...)
		}
	}
	return findings
}

func checkDatabase(ctx context.Context, source *pg.Source, realID string, notYet Verdict) (findings []Finding) {
	add := func(f Finding) { findings = append(findings, f.of("database "+source.DB.Name, source.Name)) }
	inspection, err := source.Inspect(ctx)
	if err != nil {
		add(found(notYet, "not checked: %v", err).fix("check that the database is up, and its URL"))
		return findings
	}
	verdicts := map[pg.Severity]Verdict{pg.Advice: Warn, pg.NotInstalled: notYet, pg.Fault: Fail}
	for _, f := range inspection.Findings {
		add(found(verdicts[f.Severity], "%s", f.Text))
	}
	if source.NeedsOutbox() && inspection.Err(pg.NotInstalled) == nil {
		add(found(OK, "the outbox and every trigger are in place, and this role can relay"))
	}
	if source.Query != nil && inspection.Err(pg.Fault) == nil {
		add(tryQuery(ctx, source, realID))
	}
	return findings
}

func tryQuery(ctx context.Context, source *pg.Source, id string) Finding {
	chosen := id != ""
	if !chosen {
		id = madeUpID
	}
	if enough := errors.New("enough"); !chosen && source.Sweep != nil {
		err := source.List(ctx, func(first string) error {
			id = first
			return enough
		})
		if err != nil && !errors.Is(err, enough) {
			return found(Fail, "%v", err).fix("correct the sweep; this runs it: recalc try --sweep %s", source.Name)
		}
	}
	trial, err := source.Try(ctx, id)
	see := fmt.Sprintf("this shows its rows: recalc try %s %s", source.Name, id)
	switch summary := fmt.Sprintf("the id %s gives %s, planned in %s and run in %s", id, console.Plural(trial.Count, "row"), trial.Planning, trial.Execution); {
	case err != nil:
		return found(Fail, "%v", err).fix("correct the query; %s", see)
	case trial.Count-trial.Others > 1:
		return found(Fail, "%s", summary).fix("group the query by %s, so that each id has one row; %s", source.IDColumn, see)
	case trial.Others > 0:
		return found(Warn, "%s, with another id in %s", summary, source.IDColumn).fix("filter by the column that is selected as %s; %s", source.IDColumn, see)
	case trial.Count == 0 && chosen:
		return found(Warn, "%s", summary).fix("check the id")
	default:
		return found(OK, "%s", summary)
	}
}
