package main

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

// listedStates has the states that most want attention first.
var listedStates = []string{
	string(status.Dead), string(status.Retrying), string(status.Running), string(status.Due), string(status.Pending), string(status.Background),
}

// listing is the part that "ids" and "dead list" share.
type listing struct {
	*remote
	states             []string
	limit              int
	all, quiet, failed bool
}

func newIDsCommand(env config.Env) *cobra.Command {
	l := &listing{remote: newRemote(env, auth.Admin)}
	cmd := l.listCommand(&cobra.Command{
		Use:     "ids NAME",
		GroupID: groupOperate,
		Short:   "List the ids in a queue",
		Long: `List the ids in a queue, those in trouble first. They are fetched a page at a
time, so the store is never held up, and an id that moves meanwhile may be missed.`,
		Example: `  recalc ids categoryStats --failed
  recalc ids categoryStats --state running
  recalc ids categoryStats --all --quiet > waiting.txt`,
	})
	cmd.Flags().StringSliceVar(&l.states, "state", listedStates, "the `states` to list")
	cmd.Flags().BoolVar(&l.failed, "failed", false, "list only ids whose last load failed")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(listedStates, cobra.ShellCompDirectiveNoFileComp)) // defined just above
	return cmd
}

func (l *listing) listCommand(cmd *cobra.Command) *cobra.Command {
	cmd.Args = arguments("NAME")
	l.command(cmd, l.run)
	cmd.Flags().IntVar(&l.limit, "limit", 100, "list at most `n` ids")
	cmd.Flags().BoolVar(&l.all, "all", false, "list every id")
	cmd.Flags().BoolVarP(&l.quiet, "quiet", "q", false, "print only the ids, one a line")
	cmd.MarkFlagsMutuallyExclusive("limit", "all")
	cmd.MarkFlagsMutuallyExclusive("quiet", "json")
	return cmd
}

func (l *listing) run(cmd *cobra.Command, client *recalc.Client, args []string) error {
	if l.limit < 1 {
		return usageError("--limit is %d; use 1 or more, or --all", l.limit)
	}
	for _, state := range l.states {
		if !slices.Contains(listedStates, state) {
			return usageError("--state is %q; use %s", state, strings.Join(listedStates, ", "))
		}
	}
	ids, more, err := l.fetch(cmd.Context(), client, args[0])
	if err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	switch {
	case l.json:
		err = console.JSON(out, ids, true)
	case l.quiet:
		for _, id := range ids {
			if keys.Text.Allows(id.ID) {
				fmt.Fprintln(out, id.ID) // as enqueue --exact reads it
			} else {
				fmt.Fprintln(out, console.Word(id.ID))
			}
		}
	case len(ids) == 0 && l.failed:
		fmt.Fprintf(out, "%s has no id that failed.\n", console.Word(args[0]))
	case len(ids) == 0:
		fmt.Fprintf(out, "%s has no id that is %s.\n", console.Word(args[0]), strings.Join(l.states, " or "))
	default:
		console.IDs(out, ids, time.Now())
	}
	if err == nil {
		err = out.Flush()
	}
	if more {
		fmt.Fprintln(cmd.ErrOrStderr(), "There are more; use --all, or a higher --limit.")
	}
	return err
}

// fetch returns each id once, though pages may repeat one, and says whether it left some out.
func (l *listing) fetch(ctx context.Context, client *recalc.Client, name string) (ids []status.ID, more bool, _ error) {
	ids = []status.ID{}
	seen := map[string]bool{}
	size := limits.IDsPerRequest
	if !l.all && !l.failed && l.limit < size {
		size = l.limit + 1
	}
	for _, state := range l.states {
		for cursor, first := "", true; first || cursor != ""; first = false {
			page, err := client.IDs(ctx, name, status.State(state), cursor, size)
			if err != nil {
				return nil, false, err
			}
			for _, id := range page.IDs {
				if seen[id.ID] || l.failed && id.LastError == "" {
					continue
				}
				if !l.all && len(ids) == l.limit {
					return ids, true, nil
				}
				ids, seen[id.ID] = append(ids, id), true
			}
			cursor = page.Next
		}
	}
	return ids, false, nil
}
