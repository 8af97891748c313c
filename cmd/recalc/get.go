package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

func newGetCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Read)
	r.mints = auth.Admin // only an admin is shown the source's own error
	var fresh bool
	cmd := r.command(&cobra.Command{
		Use:     "get NAME ID...",
		GroupID: groupOperate,
		Short:   "Print the values of ids",
		Long: `Print an id's value, which is loaded from the source unless it is stored. With
--json it is on one line. If the source has no value for the id, it exits with 4.

Several ids are read together, and printed as {"values": {...}, "errors": {...}}.
There null means no value, and it exits with 1 if any id failed.`,
		Example: `  recalc get categoryStats books
  recalc get categoryStats books --fresh
  recalc get categoryStats books games toys`,
		Args: arguments("NAME", "ID", "[ID...]"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if len(args) > 2 {
			return getMany(cmd, client, args[0], args[1:], fresh, !r.json)
		}
		get := client.Get
		if fresh {
			get = client.GetFresh
		}
		value, err := get(cmd.Context(), args[0], args[1])
		if recalc.CodeOf(err) == status.NotFound {
			// An unknown aggregate has the same code, and no queue either.
			if _, err := client.Queue(cmd.Context(), args[0]); recalc.CodeOf(err) != status.NotFound {
				return exitError{exitNoValue, fmt.Errorf("the source has no value for %s", console.Word(args[1]))}
			}
		}
		if err != nil {
			return err
		}
		return console.JSON(cmd.OutOrStdout(), value, !r.json)
	})
	cmd.Flags().BoolVar(&fresh, "fresh", false, "load it from the source now, and repair what is stored")
	return cmd
}

func getMany(cmd *cobra.Command, client *recalc.Client, name string, ids []string, fresh, indent bool) error {
	ctx := cmd.Context()
	if fresh {
		ctx = load.WithNoCache(ctx)
	}
	values, err := client.GetMany(ctx, name, ids...)
	if err == nil {
		err = console.JSON(cmd.OutOrStdout(), values, indent)
	}
	if err == nil && len(values.Errors) > 0 {
		return exitError{code: exitFailure}
	}
	return err
}
