package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/wire"
)

func newHandBackCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	return r.command(&cobra.Command{
		Use:     "handback NAME",
		GroupID: groupOperate,
		Short:   "Pause a queue and return its ids to the pending set, for a rollback",
		Long: `Pause a queue, and move its due, running, retrying and background ids to the
pending set, which every earlier release knows, and the Node service too. Dead ids
stay where they are; retry them first to hand them back too. It is safe to repeat.

CHANGELOG.md has the steps of a rollback, and docs/migrating.md those for Node.`,
		Example: "  recalc handback categoryStats",
		Args:    arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		n, err := client.HandBack(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return r.report(cmd, wire.HandedBack{Returned: n},
			"Paused %s and moved %s to its pending set.\nIt stays paused, also after a restart, until: recalc resume %[1]s", console.Word(args[0]), console.Plural(n, "id"))
	})
}
