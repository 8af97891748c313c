package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

func newSweepCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	return r.command(&cobra.Command{
		Use:     "sweep NAME",
		GroupID: groupOperate,
		Short:   "Recompute every id of an aggregate",
		Long: `Have one worker list every id of an aggregate and queue it. The aggregate needs a
"sweep" in its definition. The command does not wait for the sweep.`,
		Example: "  recalc sweep categoryStats",
		Args:    arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if err := client.Sweep(cmd.Context(), args[0]); err != nil {
			return err
		}
		return r.report(cmd, map[string]bool{"requested": true}, "Asked for a sweep of %s. To follow it: recalc status %[1]s --watch", console.Word(args[0]))
	})
}
