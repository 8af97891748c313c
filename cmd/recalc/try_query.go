package main

import (
	"context"
	"fmt"
	"io"

	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/pg"
)

// showQuery is try's account of a database: what is wrong with the queries or
// the watch, and the rows and the times of the query for id, unless that is "".
func showQuery(ctx context.Context, log io.Writer, source *pg.Source, id string) error {
	inspection, err := source.Inspect(ctx)
	if err != nil {
		return err
	}
	var trial pg.Trial
	if id != "" && source.Query != nil {
		if trial, err = source.Try(ctx, id); err == nil {
			for _, row := range trial.Rows {
				fmt.Fprintln(log, console.Text(row))
			}
			fmt.Fprintf(log, "%s from %s, planned in %s and run in %s\n", console.Plural(trial.Count, "row"), source.DB.Name, trial.Planning, trial.Execution)
		}
	}
	if trial.Others > 0 {
		fmt.Fprintf(log, "warning: %s with another id in the column %s cannot be used\n", console.Plural(trial.Others, "row"), source.IDColumn)
	}
	for _, finding := range inspection.Findings {
		if err == nil || finding.Text != err.Error() {
			fmt.Fprintf(log, "warning: %s\n", console.Text(finding.Text))
		}
	}
	return err
}
