package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

func newVerifyCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	var sample int
	cmd := r.command(&cobra.Command{
		Use:     "verify NAME",
		GroupID: groupOperate,
		Short:   "Compare the stored values with the source",
		Long: `Compare the stored values with the source, and change nothing. It lists the ids
that are wrong, missing or orphaned, and exits with 3 if there are any. An id that
is changing while it is checked is not a difference.

Each id costs a load, which waits behind live changes and keeps to the source's rate.`,
		Example: `  recalc verify categoryStats
  recalc verify categoryStats --sample 1000 --json`,
		Args: arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) error {
		if sample < 1 && cmd.Flags().Changed("sample") {
			return usageError("--sample must be 1 or more")
		}
		var bar *console.Progress
		v, err := client.Verify(cmd.Context(), args[0], sample, func(v status.Verification) {
			if bar == nil && v.Total > 0 {
				bar = console.NewProgress(cmd.ErrOrStderr(), v.Total)
			}
			if bar != nil {
				bar.Checked(v.Checked)
			}
		})
		if bar != nil {
			bar.End()
		}
		if err != nil {
			return err
		}
		if err := r.report(cmd, v, "%s", console.Verification(args[0], v)); err != nil {
			return err
		}
		switch {
		case len(v.Wrong)+len(v.Missing)+len(v.Orphaned) > 0:
			return exitError{code: exitUnhealthy}
		case len(v.Failed) > 0:
			return exitError{code: exitFailure}
		}
		return nil
	})
	cmd.Flags().IntVar(&sample, "sample", 0, "check `N` ids picked at random, not all")
	return cmd
}
