package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

func newGetCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Read)
	r.mints = auth.Admin // only an admin is shown the source's own error
	var fresh bool
	cmd := r.command(&cobra.Command{
		Use:     "get NAME ID",
		GroupID: groupOperate,
		Short:   "Print an id's value",
		Long: `Print an id's value, which is loaded from the source unless it is stored. With
--json it is on one line. If the source has no value for the id, it exits with 4.`,
		Example: `  recalc get categoryStats books
  recalc get categoryStats books --fresh`,
		Args: arguments("NAME", "ID"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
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
