package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/cli/acl"
	"github.com/recalc/recalc/internal/cli/console"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/service/config"
)

// aclOptions are the flags that every kind of user takes.
type aclOptions struct {
	user, passwordFile string
	reads              []string
	cluster, json      bool
}

func newACLCommand(env config.Env) *cobra.Command {
	o := &aclOptions{}
	cmd := parentCommand(&cobra.Command{
		Use:     "acl",
		GroupID: groupSetUp,
		Short:   "Print a Redis ACL line for recalc, an owner or a consumer",
		Long: `Print a line for the server's ACL file. It holds the password's SHA-256 hash.
Without --password-file a new password is made, and shown once on standard error.

The lines load on Redis 6 and later and on Valkey. One for an owner with --reads
has a selector, which needs Redis 7.`,
		Example: `  { echo 'user default off ~* &* +@all'; recalc acl recalc; } > users.acl
  recalc acl owner products-service --reads users-service_user
  recalc acl consumer storefront --reads products-sync-service_categoryStats`,
	})
	mode, _ := env("CACHE_MODE")
	flags := cmd.PersistentFlags()
	flags.StringVar(&o.passwordFile, "password-file", "", "read the password from this `file`, or - for standard input")
	flags.BoolVar(&o.cluster, "cluster", strings.EqualFold(mode, string(store.Cluster)), "add what a cluster client needs; on when CACHE_MODE is cluster")
	flags.BoolVar(&o.json, "json", false, "print the user, the line and any new password as JSON")
	cmd.AddCommand(o.forRecalc(env), o.forOwner(), o.forConsumer())
	return cmd
}

func (o *aclOptions) forRecalc(env config.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recalc",
		Short: "The line for recalc itself",
		Long:  "Print the line for recalc itself. It covers the aggregates of RECALC_CONFIG, or the built-in one.",
		Example: `  recalc acl recalc
  RECALC_CONFIG=recalc.yaml recalc acl recalc --password-file redis-password`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			definitions, err := config.LoadDefinitions(env)
			if err != nil {
				return err
			}
			user := acl.User{Name: cmp.Or(o.user, definitions.Service)}
			for _, a := range definitions.Aggregates {
				user.Owns = append(user.Owns, keys.Namespace{Service: a.Settings.Service, Version: a.Settings.Version})
			}
			return o.print(cmd, user)
		},
	}
	o.userFlag(cmd)
	return cmd
}

func (o *aclOptions) forOwner() *cobra.Command {
	var versioned bool
	cmd := &cobra.Command{
		Use:   "owner SERVICE",
		Short: "The line for a service that writes its own keys with the cache library",
		Example: `  recalc acl owner users-service
  recalc acl owner products-service --reads users-service_user`,
		Args:              arguments("SERVICE"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			owned := keys.Namespace{Service: args[0]}
			if versioned {
				owned.Version = 1
			}
			return o.print(cmd, acl.User{Name: cmp.Or(o.user, args[0]), Owns: []keys.Namespace{owned}})
		},
	}
	cmd.Flags().BoolVar(&versioned, "versioned", false, "its keys are SERVICE:vN:NAME:ID rather than SERVICE_NAME_ID")
	o.userFlag(cmd)
	o.readsFlag(cmd)
	return cmd
}

func (o *aclOptions) forConsumer() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "consumer USER --reads KIND",
		Short:             "The line for a service that only reads others' values",
		Example:           `  recalc acl consumer storefront --reads billing_customerSpend,files:v2:job`,
		Args:              arguments("USER"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.print(cmd, acl.User{Name: args[0]})
		},
	}
	o.readsFlag(cmd)
	_ = cmd.MarkFlagRequired("reads") // defined just above
	return cmd
}

func (o *aclOptions) userFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.user, "user", "", "the user's `name`, if not the service's")
}

func (o *aclOptions) readsFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.reads, "reads", nil, "`kinds` of entry that it may read, each SERVICE_NAME or SERVICE:vN:NAME")
}

func (o *aclOptions) print(cmd *cobra.Command, user acl.User) (err error) {
	for _, text := range o.reads {
		kind, err := acl.ParseKind(text)
		if err != nil {
			return usageError("--reads: %w", err)
		}
		user.Reads = append(user.Reads, kind)
	}
	result := struct {
		User     string `json:"user"`
		Line     string `json:"line"`
		Password string `json:"password,omitempty"`
	}{User: user.Name}
	if !cmd.Flags().Changed("password-file") {
		result.Password = rand.Text() // letters and digits, so it needs no escaping in a URL
		user.Password = result.Password
	} else if user.Password, err = readSecret(cmd, o.passwordFile); err != nil {
		return fmt.Errorf("--password-file: %w", err)
	}
	user.Cluster = o.cluster
	if result.Line, err = user.Line(); err != nil {
		return usageError("%w", err)
	}

	if o.json {
		return console.JSON(cmd.OutOrStdout(), result, true)
	}
	if result.Password != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "The password of %s, shown only now: %s\n", user.Name, result.Password)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), result.Line)
	return err
}

// readSecret returns the one line of a file, or of standard input for "-".
func readSecret(cmd *cobra.Command, path string) (string, error) {
	const most = 64 << 10
	in, err := openInput(cmd, path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), most))
	secret := strings.TrimRight(string(text), "\r\n")
	if err == nil && (secret == "" || len(text) == most || strings.ContainsAny(secret, "\r\n")) {
		err = fmt.Errorf("%s must hold one line, under %d KB", inputName(path), most>>10)
	}
	return secret, err
}
