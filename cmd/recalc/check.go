package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/source"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/cli/doctor"
	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/pg"
	"github.com/recalc/recalc/internal/service/config"
)

func newCheckCommand(env config.Env) *cobra.Command {
	var schema bool
	cmd := &cobra.Command{
		Use:     "check [FILE]",
		GroupID: groupSetUp,
		Short:   "Check a file of aggregates, and start nothing",
		Long: `Check a file of aggregates, with the variables, keys and certificates that it
names. Each fault is listed with its line and its fix. No URL or store is called.

A database that answers is asked whether the queries run, use indexes and read
only what is watched. Nothing in it is changed.

Without FILE it checks RECALC_CONFIG, or else the built-in aggregate.`,
		Example: `  recalc check recalc.yaml
  recalc check --schema > recalc.schema.json`,
		Args: arguments("[FILE]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if schema {
				_, err := io.WriteString(cmd.OutOrStdout(), definition.Schema)
				return err
			}
			definitions, err := loadDefinitions(env, strings.Join(args, ""))
			if err != nil {
				return err
			}
			for _, a := range definitions.Aggregates {
				_, fault := newSources(env, a, nil, nil)
				err = errors.Join(err, fault)
			}
			if err != nil {
				return err
			}
			findings := doctor.CheckDatabases(cmd.Context(), env, definitions, nil, doctor.Warn)
			if len(findings) > 0 {
				doctor.Print(cmd.OutOrStdout(), findings)
				fmt.Fprintln(cmd.OutOrStdout())
			}
			if doctor.Tally(findings)[doctor.Fail] > 0 {
				return errors.New("the file does not fit its database")
			}
			return printDefinitions(cmd.OutOrStdout(), definitions)
		},
	}
	cmd.Flags().BoolVar(&schema, "schema", false, "print the file's JSON Schema, for editors")
	return cmd
}

// loadDefinitions reads path, unless it is empty, in place of RECALC_CONFIG.
func loadDefinitions(env config.Env, path string) (config.Definitions, error) {
	return config.LoadDefinitions(func(name string) (string, bool) {
		if name == "RECALC_CONFIG" && path != "" {
			return path, true
		}
		return env(name)
	})
}

// newSources returns sources that share nothing with a fleet.
func newSources(env config.Env, a config.Aggregate, databases pg.Databases, onPage func(source.Page)) (config.Sources, error) {
	auth, err := config.LoadAuth(env)
	if err != nil {
		return config.Sources{}, err
	}
	return a.OpenSources(databases, source.Config{
		Service: a.Settings.Service, JWTSecret: auth.Secret, UserAgent: "recalc/" + version(),
		OnPage: onPage, Logger: slog.New(slog.DiscardHandler),
	})
}

func printDefinitions(w io.Writer, definitions config.Definitions) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGGREGATE\tKEYS\tIDS\tSOURCE\tFIELDS")
	for _, a := range definitions.Aggregates {
		var fields []string
		for _, f := range a.Fields {
			fields = append(fields, console.Text(f.Name))
		}
		from := "PostgreSQL"
		if a.Source.IsQuery {
			fields = []string{"the query's columns"}
		} else if from = a.Source.URL.Origin(); a.Raw {
			fields = []string{"raw"}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", a.Name, keyPattern(a.Settings), a.Settings.IDs, from, strings.Join(fields, ", "))
	}
	printExtras(table, definitions)
	fmt.Fprintf(table, "\nNo faults. To compute a value: recalc try [--config FILE] %s ID\n", definitions.Aggregates[0].Name)
	return table.Flush()
}

// printExtras lists the quotas and webhooks, if there are any.
func printExtras(w io.Writer, definitions config.Definitions) {
	var lines []string
	for _, a := range definitions.Aggregates {
		if a.Source.Quota != "" {
			lines = append(lines, fmt.Sprintf("%s shares the quota %s, of %.4g calls a second.", a.Name, a.Source.Quota, a.Source.Rate))
		}
		if a.Webhook != nil {
			lines = append(lines, fmt.Sprintf("%s takes %s events at POST /v1/aggregates/%[1]s/webhook.", a.Name, a.Webhook.Sender))
		}
	}
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(lines, "\n"))
	}
}

func keyPattern(cfg recalc.Config) string {
	return keys.Namespace{Service: cfg.Service, Name: cfg.Name, Version: cfg.Version}.Join(cfg.Name, "<id>")
}
