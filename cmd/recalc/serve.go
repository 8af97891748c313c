package main

import (
	"fmt"
	"log/slog"
	"net"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/internal/service"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/service/telemetry"
)

// heapFloor is allocated and never touched. A replica's live heap is a few
// megabytes, so under load the collector would run dozens of times a second;
// a higher GOGC would also multiply the heap when it is large.
const heapFloor = 8 << 20

func newServeCommand(env config.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "serve",
		GroupID: groupRun,
		Short:   "Run the service (the default)",
		Long: `Run the service until SIGTERM or Ctrl-C. Its settings are environment
variables; docs/configuration.md lists them all. The main ones:

  JWT_SECRET      32 bytes or more; verifies callers and signs service tokens
  CACHE_URL       redis:// or rediss://; unset is an embedded store, on loopback
  RECALC_CONFIG   a file of aggregates, in place of the built-in categoryStats
  PORT, HOST      where to listen; 4003 on all interfaces`,
		Example: `  export JWT_SECRET=$(openssl rand -hex 32)
  CACHE_URL=redis://localhost:6379 RECALC_CONFIG=recalc.yaml recalc serve`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(env)
			if err != nil {
				return err
			}
			ln, err := net.Listen("tcp", cfg.Addr)
			if err != nil {
				return fmt.Errorf("%w; choose another PORT or HOST", err)
			}
			log := telemetry.NewLogger(cmd.ErrOrStderr(), cfg.LogLevel, cfg.LogFormat)
			slog.SetDefault(log) // for the renewal of Entra tokens, which the settings set up
			defer runtime.KeepAlive(make([]byte, heapFloor))
			return service.Run(cmd.Context(), cfg, ln, version(), log)
		},
	}
}
