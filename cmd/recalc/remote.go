package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/status"
)

// The exit codes of a command that did its job, but has bad news.
const (
	exitUnhealthy = 3
	exitNoValue   = 4
)

// completionLimit keeps an unreachable server from freezing the shell.
const completionLimit = 2 * time.Second

// remote is what the commands that talk to a service share.
type remote struct {
	env config.Env
	// scope is what the command's token needs.
	scope auth.Scope
	// mints is a further scope that a token made here gets, if the command does better with it.
	mints      auth.Scope
	url, token string
	json       bool
	// patience holds the client's limits; the address and the token are filled in.
	patience recalc.Config
}

// action is a command's work, once it has a client.
type action func(cmd *cobra.Command, client *recalc.Client, args []string) error

func newRemote(env config.Env, scope auth.Scope) *remote {
	// One retry hides a blip. A real outage is news, and is told at once.
	return &remote{env: env, scope: scope, patience: recalc.Config{RetryFor: 2 * time.Second}}
}

// command gives cmd the shared flags, the completion of its first argument, and its work.
func (r *remote) command(cmd *cobra.Command, run action) *cobra.Command {
	cmd.Flags().StringVar(&r.url, "url", "", "the service's `address` (default RECALC_URL, or HOST and PORT)")
	cmd.Flags().StringVar(&r.token, "token", "", "a `token` with the scope "+string(r.scope)+" (default RECALC_TOKEN, or one made with JWT_SECRET)")
	cmd.Flags().BoolVar(&r.json, "json", false, "print JSON")
	cmd.ValidArgsFunction = r.completeName
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := r.client()
		if err != nil {
			return err
		}
		return r.explain(run(cmd, client, args))
	}
	return cmd
}

func (r *remote) setting(name string) string {
	value, _ := r.env(name)
	return strings.TrimSpace(value)
}

// address defaults to the replica that the same environment would start.
func (r *remote) address() string {
	host := strings.Trim(r.setting("HOST"), "[]")
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return cmp.Or(r.url, r.setting("RECALC_URL"), "http://"+net.JoinHostPort(host, cmp.Or(r.setting("PORT"), "4003")))
}

func (r *remote) client() (client *recalc.Client, err error) {
	cfg := r.patience
	if cfg.URL, cfg.Token = r.address(), r.token; cfg.Token == "" {
		if cfg.Token, err = config.LoadSecret(r.env, "RECALC_TOKEN"); err != nil {
			return nil, err
		}
	}
	if cfg.Token = strings.TrimPrefix(strings.TrimSpace(cfg.Token), "Bearer "); cfg.Token == "" {
		if cfg.TokenSource, err = r.minter(); err != nil {
			return nil, err
		}
	}
	if client, err = recalc.New(cfg); err != nil {
		return nil, usageError("--url or RECALC_URL: %w", err)
	}
	return client, nil
}

// minter signs short-lived tokens, so that the commands work as they are inside a replica's container.
func (r *remote) minter() (func(context.Context) (string, error), error) {
	cfg, err := config.LoadAuth(r.env)
	if err != nil {
		return nil, err
	}
	if len(cfg.Secret) == 0 {
		return nil, usageError("no token: set RECALC_TOKEN to one with the scope %s, or JWT_SECRET to the service's secret", r.scope)
	}
	subject, scopes := cmp.Or(r.setting("USER"), "cli"), []string{string(r.scope)}
	if r.mints != "" {
		scopes = append(scopes, string(r.mints))
	}
	return func(context.Context) (string, error) { return auth.Mint(cfg, subject, scopes, 5*time.Minute) }, nil
}

// explain makes err safe to print, since it may quote the server, and adds the next step.
func (r *remote) explain(err error) error {
	if _, worded := errors.AsType[exitError](err); worded || err == nil {
		return err
	}
	text := console.Text(err.Error())
	if next := r.nextStep(err); next != "" {
		text += "\n" + next
	}
	return errors.New(text)
}

func (r *remote) nextStep(err error) string {
	refusal, answered := errors.AsType[*recalc.Error](err)
	if _, lost := errors.AsType[*url.Error](err); lost && !errors.Is(err, context.Canceled) || answered && refusal.Code == "" {
		return "recalc did not answer there. Check that a replica is running, and --url or RECALC_URL."
	}
	switch recalc.CodeOf(err) {
	case status.Unauthenticated, status.InvalidToken, status.Forbidden:
		return "With the service's JWT_SECRET, this makes a token: recalc token --scope " + strings.TrimPrefix(string(r.scope), "recalc:")
	case status.CacheUnavailable:
		return "The service cannot use its store. To learn why, run this with the service's settings: recalc doctor"
	}
	return ""
}

// report prints v for a script, or the sentence for a person.
func (r *remote) report[T any](cmd *cobra.Command, v T, format string, args ...any) error {
	if r.json {
		return console.JSON(cmd.OutOrStdout(), v, true)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	return err
}

// completeName offers the service's aggregates as the first argument.
func (r *remote) completeName(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return r.complete(cmd, prefix, func(ctx context.Context, client *recalc.Client) (names []string) {
		queues, _ := client.Queues(ctx) // a failure offers nothing
		for _, q := range queues {
			names = append(names, q.Name)
		}
		return names
	})
}

// complete offers those of the server's words that start with prefix and mean nothing to a shell.
func (r *remote) complete(cmd *cobra.Command, prefix string, list func(context.Context, *recalc.Client) []string) (words []string, _ cobra.ShellCompDirective) {
	if client, err := r.client(); err == nil {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		for _, word := range list(ctx, client) {
			if strings.HasPrefix(word, prefix) && keys.MixedCase.Allows(word) {
				words = append(words, word)
			}
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
