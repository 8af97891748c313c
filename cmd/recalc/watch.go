package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/service/config"
)

func newWatchCommand(env config.Env) *cobra.Command {
	var path, only string
	cmd := parentCommand(&cobra.Command{
		Use:     "watch",
		GroupID: groupSetUp,
		Short:   "Install or remove the PostgreSQL triggers that capture changes",
		Long: `Install or remove the schema recalc and the triggers that the file's watch asks for.
These commands read the service's environment, and need no running service. Run
them as the owner of the tables; no superuser is needed.`,
	})
	cmd.PersistentFlags().StringVar(&path, "config", "", "the file of aggregates (default $RECALC_CONFIG)")
	cmd.PersistentFlags().StringVar(&only, "database-of", "", "only the database that the aggregate `NAME` uses")

	add := func(sub *cobra.Command, each func(*cobra.Command, *pg.Database) error) {
		sub.Args, sub.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
		sub.RunE = func(cmd *cobra.Command, _ []string) error {
			definitions, err := loadDefinitions(env, path)
			if err != nil {
				return err
			}
			databases, err := definitions.OpenDatabases(env)
			if err != nil {
				return err
			}
			defer databases.Close()
			chosen, err := chooseDatabases(databases, only)
			if len(chosen) > 1 && cmd.Name() == "sql" {
				return usageError("the file uses several databases, and a migration is for one; choose it with --database-of NAME")
			}
			for _, d := range chosen {
				err = errors.Join(err, each(cmd, d))
			}
			return err
		}
		cmd.AddCommand(sub)
	}
	add(&cobra.Command{
		Use:   "install",
		Short: "Make or update the schema recalc and the triggers",
		Long: `Make or update the schema recalc and the triggers, and take out those that the
file no longer has. It is safe to repeat, and writers wait for it a quarter of a
second at most. If it changes a trigger, the aggregate starts over.`,
		Example: "  DATABASE_URL=postgres://owner@db/shop recalc watch install --config recalc.yaml",
	}, installWatch)
	add(&cobra.Command{
		Use:     "sql",
		Short:   "Print what install does, as a migration",
		Long:    "Print what install does, as SQL for your own migration tool. No database is called.",
		Example: "  recalc watch sql --config recalc.yaml > migrations/0042_recalc.sql",
	}, printWatch)
	add(&cobra.Command{
		Use:   "remove",
		Short: "Take out the service's triggers, and the schema if no other uses it",
		Long: `Take out the service's triggers and the changes that wait for it, and the schema
recalc too if no other service uses it. Calls of recalc.enqueue then fail.`,
		Example: "  recalc watch remove --config recalc.yaml",
	}, removeWatch)
	return cmd
}

// chooseDatabases leaves out the databases that are only read, if there are
// others: such a one may be a standby, or another team's.
func chooseDatabases(all pg.Databases, aggregate string) (pg.Databases, error) {
	switch source := all.Source(aggregate); {
	case source != nil:
		return pg.Databases{source.DB}, nil
	case aggregate != "":
		return nil, usageError("no aggregate with a database is named %q", aggregate)
	case len(all) == 0:
		return nil, errors.New("no aggregate has a database; --config or RECALC_CONFIG gives the file")
	case !slices.ContainsFunc(all, (*pg.Database).NeedsOutbox):
		return all, nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(d *pg.Database) bool { return !d.NeedsOutbox() }), nil
}

func installWatch(cmd *cobra.Command, d *pg.Database) error {
	changes, err := d.Install(cmd.Context())
	for _, change := range changes {
		fmt.Fprintln(cmd.OutOrStdout(), console.Text(change))
	}
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is up to date.\n", d.Name)
	}
	return err
}

func printWatch(cmd *cobra.Command, d *pg.Database) error {
	_, err := io.WriteString(cmd.OutOrStdout(), d.Migration())
	return err
}

func removeWatch(cmd *cobra.Command, d *pg.Database) error {
	left, err := d.Remove(cmd.Context())
	switch {
	case err != nil:
		return err
	case left > 0:
		fmt.Fprintf(cmd.OutOrStdout(), "%s has nothing left of this service. The schema recalc stays for the others.\n", d.Name)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "%s has nothing left of recalc.\n", d.Name)
	}
	return nil
}
