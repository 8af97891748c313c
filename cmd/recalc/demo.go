package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/internal/cli/demo"
	"github.com/recalc/recalc/internal/service/telemetry"
)

func newDemoCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:     "demo",
		GroupID: groupRun,
		Short:   "See it work, with nothing else installed",
		Long: `Run the service on loopback with an embedded store and a sample catalogue that
keeps changing. It shows the changes being collapsed and recomputed, and prints
commands and a dashboard link to try. It reads no settings and leaves nothing behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), demo.Config{
				Port:    port,
				Version: version(),
				Out:     cmd.OutOrStdout(),
				Logger:  telemetry.NewLogger(cmd.ErrOrStderr(), slog.LevelError, telemetry.Pretty),
			})
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 4003, "where to listen; a free port is used if this one is taken")
	return cmd
}
