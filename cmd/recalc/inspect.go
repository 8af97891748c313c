package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

func newInspectCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	return r.command(&cobra.Command{
		Use:     "inspect NAME ID",
		GroupID: groupOperate,
		Short:   "Say why an id's value is stale",
		Long: `Show where an id is in its queue, its last error and what the cache holds for
it, and say what it is waiting for. It does not call the source.`,
		Example: `  recalc inspect categoryStats books`,
		Args:    arguments("NAME", "ID"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		story, err := client.Inspect(cmd.Context(), args[0], args[1])
		if err != nil {
			return err
		}
		if r.json {
			return console.JSON(cmd.OutOrStdout(), story, true)
		}
		queue, err := client.Queue(cmd.Context(), args[0])
		if err == nil {
			console.Story(cmd.OutOrStdout(), story, queue, time.Now())
		}
		return err
	})
}
