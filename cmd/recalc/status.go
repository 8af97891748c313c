package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

const clearScreen = "\x1b[H\x1b[2J"

func newStatusCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Read)
	r.patience.Timeout = 10 * time.Second
	var watch bool
	var every time.Duration
	cmd := r.command(&cobra.Command{
		Use:     "status [NAME]",
		GroupID: groupOperate,
		Short:   "Show each queue, and why one is not moving",
		Long: `Show each queue's lanes, lag, drain rate and time to empty, and any pass under way.
For one that is stuck, full or has a warning, it names the cause and the next step,
and exits with 3.`,
		Example: `  recalc status
  recalc status categoryStats --watch
  recalc status --json | jq '.[] | select(.stuck != "")'`,
		Args: arguments("[NAME]"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if watch {
			if every < 100*time.Millisecond {
				return usageError("--interval is %s; use 100ms or more", every)
			}
			return watchQueues(cmd, r, client, args, every)
		}
		queues, err := fetchQueues(cmd.Context(), client, args)
		if err != nil {
			return err
		}
		if !r.json {
			console.Queues(cmd.OutOrStdout(), queues, time.Now())
		} else if err := console.JSON(cmd.OutOrStdout(), queues, true); err != nil {
			return err
		}
		if slices.ContainsFunc(queues, func(q status.Queue) bool { return console.Fault(q) != "" }) {
			return exitError{code: exitUnhealthy}
		}
		return nil
	})
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "go on showing it until Ctrl-C; with --json, a line each time")
	cmd.Flags().DurationVar(&every, "interval", time.Second, "how often --watch looks")
	return cmd
}

func fetchQueues(ctx context.Context, client *recalc.Client, names []string) ([]status.Queue, error) {
	if len(names) == 0 {
		return client.Queues(ctx)
	}
	q, err := client.Queue(ctx, names[0])
	return []status.Queue{q}, err
}

// watchQueues goes on through outages, which are what one watches. Only a
// refusal that waiting cannot mend ends it.
func watchQueues(cmd *cobra.Command, r *remote, client *recalc.Client, names []string, every time.Duration) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		queues, err := fetchQueues(ctx, client, names)
		if ctx.Err() != nil {
			return nil
		}
		if slices.Contains([]status.Code{status.InvalidToken, status.Forbidden, status.NotFound}, recalc.CodeOf(err)) {
			return err
		}
		switch {
		case !r.json:
			err = drawQueues(out, queues, r.explain(err))
		case err == nil:
			err = console.JSON(out, queues, false)
		default:
			_, err = fmt.Fprintf(cmd.ErrOrStderr(), "recalc: %v\n", r.explain(err))
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// drawQueues writes a frame at once, so that it does not flicker.
func drawQueues(out io.Writer, queues []status.Queue, failure error) error {
	var frame bytes.Buffer
	if console.IsTerminal(out) {
		frame.WriteString(clearScreen)
	}
	fmt.Fprintln(&frame, time.Now().Format(time.TimeOnly))
	if failure != nil {
		fmt.Fprintln(&frame, failure)
	} else {
		console.Queues(&frame, queues, time.Now())
	}
	frame.WriteByte('\n')
	_, err := frame.WriteTo(out)
	return err
}
