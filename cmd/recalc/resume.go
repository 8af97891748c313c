package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

func newResumeCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	return r.command(&cobra.Command{
		Use:     "resume NAME",
		GroupID: groupOperate,
		Short:   "Let workers take a paused queue's ids again",
		Example: "  recalc resume categoryStats",
		Args:    arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if err := client.Resume(cmd.Context(), args[0]); err != nil {
			return err
		}
		return report(r, cmd, map[string]bool{"paused": false}, "Resumed %s.", console.Word(args[0]))
	})
}
