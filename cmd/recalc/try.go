package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/source"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/service/config"
)

func newTryCommand(env config.Env) *cobra.Command {
	var path, event string
	var sweep bool
	cmd := &cobra.Command{
		Use:     "try NAME ID",
		GroupID: groupSetUp,
		Short:   "Compute one value from its source, without a store",
		Long: `Compute one value from its source, as a worker would, and print it. Nothing is
stored. The pages, or the query's rows and times, are shown on standard error.

An id that the source proves absent prints null.`,
		Example: `  recalc try --config recalc.yaml customerSpend 42
  recalc try --config recalc.yaml --sweep customerSpend
  recalc try --config recalc.yaml --event event.json customerSpend`,
		Args: func(cmd *cobra.Command, args []string) error {
			if sweep || event != "" {
				return arguments("NAME")(cmd, args)
			}
			return arguments("NAME", "ID")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			definitions, err := loadDefinitions(env, path)
			if err != nil {
				return err
			}
			a, err := named(definitions, args[0])
			if err != nil {
				return err
			}
			if event != "" {
				return tryEvent(cmd, a, event)
			}
			t := &trial{out: cmd.OutOrStdout(), log: cmd.ErrOrStderr()}
			databases, err := definitions.OpenDatabases(env)
			if err != nil {
				return err
			}
			defer databases.Close()
			if t.client, err = newSources(env, a, databases, t.page); err != nil {
				return err
			}
			defer t.client.Close()
			if database := databases.Source(a.Name); database != nil {
				if err := showQuery(cmd.Context(), t.log, database, strings.Join(args[1:], "")); err != nil {
					return err
				}
			}
			if sweep {
				return t.list(cmd.Context(), a)
			}
			return t.load(cmd.Context(), a, args[1])
		},
	}
	cmd.Flags().StringVar(&path, "config", "", "the file of aggregates (default $RECALC_CONFIG)")
	cmd.Flags().BoolVar(&sweep, "sweep", false, "print the ids that a sweep would list, in place of a value")
	cmd.Flags().StringVar(&event, "event", "", "print the ids that the webhook finds in this `file`, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("sweep", "event")
	return cmd
}

func named(definitions config.Definitions, name string) (config.Aggregate, error) {
	var names []string
	for _, a := range definitions.Aggregates {
		names = append(names, a.Name)
	}
	if i := slices.Index(names, name); i >= 0 {
		return definitions.Aggregates[i], nil
	}
	return config.Aggregate{}, usageError("no aggregate is named %q; --config or RECALC_CONFIG gives the file, and this one has %s", name, strings.Join(names, ", "))
}

// trial is one run of try.
type trial struct {
	client      config.Sources
	out, log    io.Writer
	calls, rows int
}

func (t *trial) page(p source.Page) {
	t.calls, t.rows = t.calls+1, t.rows+p.Rows-p.Dropped
	rows := console.Plural(p.Rows, "row")
	if p.Dropped > 0 {
		rows += fmt.Sprintf(" (%d seen before)", p.Dropped)
	}
	fmt.Fprintf(t.log, "%s %s  %d  %s, %s, %s\n", p.Method, console.Text(p.URL), p.Status, rows,
		console.Plural(int(p.Bytes), "byte"), p.Took.Round(100*time.Microsecond))
}

// summarize counts the pages, if there were any, and adds a remark, if there is one.
func (t *trial) summarize(remark ...string) {
	if t.calls > 0 {
		remark = slices.Insert(remark, 0, console.Plural(t.rows, "row")+" in "+console.Plural(t.calls, "call"))
	}
	if len(remark) > 0 {
		fmt.Fprintln(t.log, strings.Join(remark, ": "))
	}
}

func (t *trial) load(ctx context.Context, a config.Aggregate, id string) error {
	if err := a.Settings.IDs.Check(id); err != nil {
		return usageError("%w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.LoadTimeout, definition.DefaultLoadTimeout))
	defer cancel()
	result, remarks := t.compute(ctx, id)
	for _, remark := range remarks {
		fmt.Fprintln(t.log, "note:", console.Text(remark))
	}
	switch {
	case result.Err != nil:
		return result.Err
	case result.Value == nil:
		t.summarize("the id is absent")
		result.Value = []byte("null")
	default:
		t.summarize()
	}
	_, err := fmt.Fprintf(t.out, "%s\n", result.Value)
	return err
}

// compute loads one id. A URL's client also remarks on what looks like a mistake in the definition.
func (t *trial) compute(ctx context.Context, id string) (load.Result, []string) {
	if client, ok := t.client.Source.(*source.Client); ok {
		return client.Try(ctx, id)
	}
	return t.client.Load(ctx, []string{id})[0], nil
}

func (t *trial) list(ctx context.Context, a config.Aggregate) error {
	var lines strings.Builder
	err := t.client.List(ctx, func(id string) error {
		if err := a.Settings.IDs.Check(id); err != nil {
			fmt.Fprintf(t.log, "a sweep would skip this: %v\n", err)
		} else {
			lines.WriteString(id + "\n")
		}
		return nil
	})
	if errors.Is(err, load.ErrIncomplete) {
		fmt.Fprintln(t.log, console.Text(err.Error()))
	} else if err != nil {
		return err
	}
	t.summarize()
	_, err = io.WriteString(t.out, lines.String())
	return err
}
