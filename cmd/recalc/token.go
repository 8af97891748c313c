package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

func newTokenCommand(env config.Env) *cobra.Command {
	var (
		subject string
		scopes  []string
		life    time.Duration
	)
	cmd := &cobra.Command{
		Use:     "token",
		GroupID: groupSetUp,
		Short:   "Print a token signed with JWT_SECRET",
		Long: `Print a token signed with JWT_SECRET (or JWT_SECRET_FILE), which a service with
the same secret accepts. It carries JWT_ISSUER and JWT_AUDIENCE if they are set.

The scopes are read, enqueue and admin, which covers all. read:NAME and
enqueue:NAME cover one aggregate. The prefix "recalc:" may be left out.`,
		Example: `  export RECALC_TOKEN=$(recalc token --scope admin)
  recalc token --subject orders --scope enqueue:customerSpend --ttl 720h`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.LoadAuth(env)
			if err != nil {
				return err
			}
			if len(cfg.Secret) == 0 {
				return errors.New("JWT_SECRET is not set; set it, or JWT_SECRET_FILE, to the service's secret")
			}
			if life < time.Second {
				return usageError("--ttl is %s; use 1s or more", life)
			}
			for i, scope := range scopes {
				scopes[i] = "recalc:" + strings.TrimPrefix(scope, "recalc:")
			}
			token, err := auth.Mint(cfg, subject, scopes, life)
			if err != nil {
				return usageError("%w", err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			return err
		},
	}
	user, _ := env("USER")
	cmd.Flags().StringVar(&subject, "subject", cmp.Or(user, "cli"), "who holds it, as the log of admin actions will say")
	cmd.Flags().StringSliceVar(&scopes, "scope", []string{"read", "enqueue"}, "what it may do; repeat it, or separate with commas")
	cmd.Flags().DurationVar(&life, "ttl", time.Hour, "how long it lasts")
	return cmd
}
