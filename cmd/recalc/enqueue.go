package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/cli/feed"
	"github.com/recalc/recalc/internal/cli/idlist"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/sleep"
)

type enqueueOptions struct {
	*remote
	file, column              string
	header, exact, background bool
	skip                      int
	wait                      time.Duration
}

func newEnqueueCommand(env config.Env) *cobra.Command {
	o := &enqueueOptions{remote: newRemote(env, auth.Enqueue)}
	o.mints = auth.Read // to see its rule for ids, and how full it is
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = feed.Parallel
	o.patience = recalc.Config{RetryFor: recalc.NoRetry, Timeout: 30 * time.Second, Transport: transport}

	cmd := o.command(&cobra.Command{
		Use:     "enqueue NAME (ID... | --file PATH | -)",
		GroupID: groupOperate,
		Short:   "Ask for ids to be recomputed",
		Long: `Ask for ids to be recomputed. A list has one id a line, or is a column of a CSV
table, as any editor or spreadsheet saves it. Every id is checked before any is sent.

Their stored values expire within seconds. For a backfill use --background, which
expires nothing and recomputes the ids when live changes leave room.

A list that is longer than the queue goes in as fast as the queue drains, and
leaves a quarter of it free for the services' own requests.`,
		Example: `  recalc enqueue categoryStats books games
  recalc enqueue categoryStats --background --file ids.txt
  recalc enqueue categoryStats --file export.csv --column category_id
  psql -Atc 'select id from categories' | recalc enqueue categoryStats -`,
		Args: arguments("NAME", "[ID...]"),
	}, o.run)
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "read the ids from this `file`, or - for standard input")
	cmd.Flags().BoolVar(&o.header, "header", false, "skip the list's first line, which is a heading")
	cmd.Flags().StringVar(&o.column, "column", "", "the list is a CSV table, with the ids under this `heading`")
	cmd.MarkFlagsMutuallyExclusive("header", "column")
	cmd.Flags().BoolVar(&o.exact, "exact", false, "take each line or cell as an id just as it stands, with any commas and quotes")
	cmd.Flags().BoolVar(&o.background, "background", false, "recompute when there is room, and expire nothing")
	cmd.Flags().IntVar(&o.skip, "skip", 0, "leave out the first `n` ids, to go on after an interruption")
	cmd.Flags().DurationVar(&o.wait, "wait", 10*time.Minute, "give up after this long without room or an answer; 0 does not wait")
	return cmd
}

func (o *enqueueOptions) run(cmd *cobra.Command, client *recalc.Client, args []string) error {
	name := args[0]
	ids, err := o.gather(cmd, client, name, args[1:])
	if err != nil {
		return err
	}
	if o.skip < 0 || o.skip > len(ids) {
		return usageError("--skip is %d, but there are %s", o.skip, console.Plural(len(ids), "id"))
	}
	ids = ids[o.skip:]
	if len(ids) > limits.IDsPerRequest && !o.background {
		warnOfExpiry(cmd, len(ids))
	}

	progress := console.NewProgress(cmd.ErrOrStderr(), len(ids))
	result, err := feed.Send(cmd.Context(), feed.Config{
		Client: client, Queue: name, Background: o.background, Patience: o.wait,
		OnSent: progress.Sent, OnFull: progress.Full, OnRetry: progress.Retrying,
	}, ids)
	progress.End()
	if err != nil {
		if cmd.Context().Err() != nil {
			err = errors.New("interrupted")
		}
		if done := o.skip + result.Sent; done > 0 {
			err = fmt.Errorf("%w\nThe first %s went in. To go on from there, run the same command with --skip %d", o.explain(err), console.Plural(done, "id"), done)
			return exitError{exitFailure, err}
		}
		return err
	}
	if len(ids) == 0 {
		return o.report(cmd, result, "There is no id to send.")
	}
	return o.report(cmd, result, "%s accepted %s: %s new, %s already waiting.",
		console.Word(name), console.Plural(result.Sent, "id"), console.Count(result.Queued), console.Count(result.Sent-result.Queued))
}

// warnOfExpiry leaves a person at a terminal time to stop.
func warnOfExpiry(cmd *cobra.Command, ids int) {
	w := cmd.ErrOrStderr()
	fmt.Fprintf(w, "Warning: the stored values of these %s expire within seconds of being sent, whether or not they are recomputed by then.\n"+
		"For a backfill, use --background, which expires nothing.\n", console.Plural(ids, "id"))
	if console.IsTerminal(w) {
		fmt.Fprintln(w, "Sending in 3 s; Ctrl-C stops it.")
		sleep.For(cmd.Context(), 3*time.Second)
	}
}

// gather returns the ids of the command line or of its list, all checked.
func (o *enqueueOptions) gather(cmd *cobra.Command, client *recalc.Client, name string, given []string) ([]string, error) {
	if len(given) == 1 && given[0] == "-" && o.file == "" {
		o.file, given = "-", nil
	}
	if (o.file == "") == (len(given) == 0) {
		return nil, usageError("give either ids, or a list with --file PATH or -")
	}
	rule, err := ruleOf(cmd.Context(), client, name)
	if err != nil {
		return nil, err
	}
	if o.file != "" {
		return o.readList(cmd, rule)
	}
	for _, id := range given {
		if err := rule.Check(id); err != nil {
			return nil, usageError("%w", err)
		}
	}
	return given, nil
}

// ruleOf asks which ids an aggregate accepts. If the service answers but does not
// say, as to a token that cannot read, it is the widest rule, and the service
// checks each request.
func ruleOf(ctx context.Context, client *recalc.Client, name string) (keys.IDRule, error) {
	q, err := client.Queue(ctx, name)
	if err != nil && recalc.CodeOf(err) == "" {
		return 0, err
	}
	rule, _ := keys.RuleNamed(q.IDs)
	return cmp.Or(rule, keys.Text), nil
}

func (o *enqueueOptions) readList(cmd *cobra.Command, rule keys.IDRule) ([]string, error) {
	header := idlist.Unstated
	if o.header {
		header = idlist.Present
	} else if cmd.Flags().Changed("header") {
		header = idlist.Absent
	}
	in, err := openInput(cmd, o.file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	list, err := idlist.Read(in, idlist.Options{Rule: rule, Header: header, Column: o.column, Exact: o.exact})
	if err != nil {
		faults := strings.ReplaceAll(err.Error(), "\n", "\n  ")
		return nil, exitError{exitFailure, fmt.Errorf("nothing was sent. In %s:\n  %s", console.Text(inputName(o.file)), faults)}
	}
	for _, note := range list.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	return list.IDs, nil
}
