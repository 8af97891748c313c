package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/wire"
	"github.com/recalc/recalc/status"
)

func newDeadCommand(env config.Env) *cobra.Command {
	cmd := parentCommand(&cobra.Command{
		Use:     "dead",
		GroupID: groupOperate,
		Short:   "List, retry or drop the ids that failed too often",
		Long: `An id that fails MAX_ATTEMPTS times while others succeed becomes dead. It
stays so until it is retried, dropped or posted again.`,
		Example: `  recalc dead list categoryStats
  recalc dead retry categoryStats --all`,
	})
	list := &listing{remote: newRemote(env, auth.Admin), states: []string{string(status.Dead)}}
	cmd.AddCommand(
		list.listCommand(&cobra.Command{
			Use:     "list NAME",
			Short:   "List dead ids with their last errors",
			Example: `  recalc dead list categoryStats --all --json | jq -r '.[].lastError' | sort | uniq -c`,
		}),
		deadAction(env, retryDead, &cobra.Command{
			Use:   "retry NAME (ID... | --all)",
			Short: "Queue dead ids again, with their attempts reset",
			Long:  "Queue dead ids again, with their attempts reset. It exits with 3 if the queue had no room for some.",
			Example: `  recalc dead retry categoryStats books
  recalc dead retry categoryStats --all`,
		}),
		deadAction(env, dropDead, &cobra.Command{
			Use:     "drop NAME (ID... | --all)",
			Short:   "Forget dead ids without recomputing them",
			Example: `  recalc dead drop categoryStats books`,
		}),
	)
	return cmd
}

// deadAction makes a command that applies to the ids named or, if ids is empty, to all.
func deadAction(env config.Env, act func(r *remote, cmd *cobra.Command, client *recalc.Client, name string, ids []string) error, cmd *cobra.Command) *cobra.Command {
	r := newRemote(env, auth.Admin)
	var all bool
	cmd.Args = arguments("NAME", "[ID...]")
	r.command(cmd, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if all == (len(args) > 1) {
			return usageError("give either ids or --all")
		}
		return act(r, cmd, client, args[0], slices.Compact(slices.Sorted(slices.Values(args[1:]))))
	})
	cmd.Flags().BoolVar(&all, "all", false, "every dead id")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return r.completeName(cmd, args, prefix)
		}
		return r.complete(cmd, prefix, func(ctx context.Context, client *recalc.Client) (ids []string) {
			page, _ := client.Dead(ctx, args[0], "", limits.IDsPerRequest) // a failure offers nothing
			for _, id := range page.IDs {
				ids = append(ids, id.ID)
			}
			return ids
		})
	}
	return cmd
}

func retryDead(r *remote, cmd *cobra.Command, client *recalc.Client, name string, ids []string) (err error) {
	var revived status.Revived
	if len(ids) == 0 {
		revived, err = client.RetryAllDead(cmd.Context(), name)
	} else {
		revived, err = client.RetryDead(cmd.Context(), name, ids...)
	}
	if err != nil {
		return err
	}
	err = r.report(cmd, revived, "Queued %s again%s.", console.Plural(revived.Retried, "dead id"), notDead(len(ids)-revived.Retried-revived.Left))
	if err == nil && revived.Left > 0 {
		return exitError{exitUnhealthy, fmt.Errorf("the queue had no room for %s; repeat this once it has drained", console.Plural(revived.Left, "dead id"))}
	}
	return err
}

func dropDead(r *remote, cmd *cobra.Command, client *recalc.Client, name string, ids []string) (err error) {
	var n int
	if len(ids) == 0 {
		n, err = client.DropAllDead(cmd.Context(), name)
	} else {
		n, err = client.DropDead(cmd.Context(), name, ids...)
	}
	if err != nil {
		return err
	}
	return r.report(cmd, wire.Dropped{Dropped: n}, "Dropped %s%s.", console.Plural(n, "dead id"), notDead(len(ids)-n))
}

func notDead(n int) string {
	if n <= 0 {
		return ""
	}
	return "; not among the dead: " + console.Plural(n, "id")
}
