package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

func newSettingsCommand(env config.Env) *cobra.Command {
	r := newRemote(env, auth.Admin)
	var changes status.Settings
	var reset bool
	cmd := r.command(&cobra.Command{
		Use:     "settings NAME",
		GroupID: groupOperate,
		Short:   "Show or override a queue's limits on the running fleet",
		Long: `Show a queue's limits, or override some. Every replica follows within seconds.
Overrides are kept in the store, so they outlast restarts and deployments until --reset.`,
		Example: `  recalc settings categoryStats
  recalc settings categoryStats --concurrency 4 --rate 50
  recalc settings categoryStats --ttl 1h --batch-delay 15s
  recalc settings categoryStats --reset`,
		Args: arguments("NAME"),
	}, func(cmd *cobra.Command, client *recalc.Client, args []string) (err error) {
		var tuning status.Tuning
		switch changed := changes != (status.Settings{}); {
		case reset && changed:
			return usageError("--reset clears every override; set new ones in a second command")
		case reset:
			tuning, err = client.ClearOverrides(cmd.Context(), args[0])
		case changed:
			tuning, err = client.Override(cmd.Context(), args[0], changes)
		default:
			tuning, err = client.Tuning(cmd.Context(), args[0])
		}
		if err != nil {
			return err
		}
		if r.json {
			return console.JSON(cmd.OutOrStdout(), tuning, true)
		}
		console.Tuning(cmd.OutOrStdout(), tuning)
		return nil
	})
	flags := cmd.Flags()
	flags.Func("ttl", "the `time` that a value lives", into(&changes.TTL, parseSeconds))
	flags.Func("max-stale", "the `time` that an old value may outlive a change", into(&changes.MaxStale, parseSeconds))
	flags.Func("batch-delay", "the `time` for which requests are collapsed", into(&changes.BatchDelay, parseSeconds))
	flags.Func("concurrency", "each worker's source `calls` at once", into(&changes.Concurrency, parseWhole))
	flags.Func("rate", "the fleet's source `calls` a second, or per period as in 600/m; 0 is no limit", into(&changes.Rate, parseRate))
	flags.BoolVar(&reset, "reset", false, "clear every override")
	return cmd
}

// into makes a flag that leaves its setting nil unless it is given.
func into[T int | float64](setting **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*setting = &value
		return err
	}
}

func parseSeconds(text string) (float64, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		if d, err = time.ParseDuration(text + "s"); err != nil {
			return 0, errors.New("use seconds, or a time such as 500ms, 5m or 1h")
		}
	}
	return d.Seconds(), nil
}

func parseWhole(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("use a whole number")
	}
	return n, nil
}

func parseRate(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return definition.ParseRate(text)
	}
	return n, nil
}
