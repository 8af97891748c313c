package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

func newPauseCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	return r.command(&cobra.Command{
		Use:     "pause NAME",
		GroupID: groupOperate,
		Short:   "Stop every worker from taking a queue's ids",
		Long: `Stop every worker from taking the ids of a queue, until it is resumed; restarts
keep it paused. Ids that are running finish. The queue still accepts ids up to its
cap, their old values still expire unless they are materialized, and a read that
misses still calls the source.`,
		Example: "  recalc pause categoryStats",
		Args:    arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if err := client.Pause(cmd.Context(), args[0]); err != nil {
			return err
		}
		return r.report(cmd, map[string]bool{"paused": true}, "Paused %s. To undo this: recalc resume %[1]s", console.Word(args[0]))
	})
}
