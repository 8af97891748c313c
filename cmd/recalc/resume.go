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
		Short:   "Undo a pause, and lift a hold that the source asked for",
		Long: `Let workers take a paused queue's ids again. If the source asked for a pause, as
with Retry-After, every replica calls it again without waiting for the end.`,
		Example: "  recalc resume categoryStats",
		Args:    arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		before, _ := client.Queue(cmd.Context(), args[0]) // only for the wording, so it must not stop the resume
		if err := client.Resume(cmd.Context(), args[0]); err != nil {
			return err
		}
		done := "Resumed %s."
		if before.Source.HeldUntil != nil {
			done = "Resumed %s, and lifted the hold that its source asked for."
		}
		return r.report(cmd, map[string]bool{"paused": false}, done, console.Word(args[0]))
	})
}
