package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

func newRefreshCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	return r.command(&cobra.Command{
		Use:     "refresh NAME",
		GroupID: groupOperate,
		Short:   "Start over, when any stored value may be wrong",
		Long: `Start over, as after a restore of the database. Reads through recalc stop using
the values that are stored now; materialized ones are served until they are
replaced. If the aggregate has a "sweep", a pass replaces every value in the
background. The command does not wait for that.`,
		Example: "  recalc refresh categoryStats",
		Args:    arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if err := client.Refresh(cmd.Context(), args[0]); err != nil {
			return err
		}
		return r.report(cmd, map[string]bool{"requested": true}, "Started %s over. To follow it: recalc status %[1]s --watch", console.Word(args[0]))
	})
}
