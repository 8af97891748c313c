package main

import (
	"github.com/spf13/cobra"

	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/cli/doctor"
	"github.com/recalc/recalc/internal/service/config"
)

func newDoctorCommand(env config.Env) *cobra.Command {
	var ids map[string]string
	var asJSON, strict bool
	cmd := &cobra.Command{
		Use:     "doctor",
		GroupID: groupSetUp,
		Short:   "Check the stores and sources, and say how to fix each fault",
		Long: `Check what a replica with this environment would use: each store's connection,
mode, version, grants, eviction policy, memory, persistence and replicas, and
each source. It needs no running service, and changes no data.

What a managed server will not reveal is "unknown". It exits with 3 if a check fails.`,
		Example: `  CACHE_URL=redis://localhost:6379 recalc doctor
  recalc doctor --id categoryStats=books
  kubectl exec deploy/recalc -- recalc doctor`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := doctor.Run(cmd.Context(), env, ids)
			if err != nil {
				return err
			}
			if !asJSON {
				doctor.Print(cmd.OutOrStdout(), findings)
			} else if err := console.JSON(cmd.OutOrStdout(), findings, true); err != nil {
				return err
			}
			if n := doctor.Tally(findings); n[doctor.Fail] > 0 || strict && n[doctor.Warn] > 0 {
				return exitError{code: exitUnhealthy}
			}
			return nil
		},
	}
	cmd.Flags().StringToStringVar(&ids, "id", nil, "a real id to load from a source, as `NAME=ID`; repeat it for others")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 3 for a warning too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
