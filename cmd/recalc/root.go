package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recalc/recalc/internal/service/config"
)

// The exit codes that every command shares.
const (
	exitFailure = 1
	exitUsage   = 2
)

// The groups of commands in the help.
const (
	groupRun     = "run"
	groupOperate = "operate"
	groupSetUp   = "setup"
)

// exitError ends the process with a chosen code. With a nil err nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

// usageError reports a command line that cannot be carried out as written.
func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

func newRootCommand(env config.Env) *cobra.Command {
	serve := newServeCommand(env)
	root := &cobra.Command{
		Use:   "recalc",
		Short: "Keep derived values fresh in Redis",
		Long: `recalc keeps derived values fresh in Redis. Services say which ids changed;
recalc collapses the requests, recomputes each value from its source and stores
it where any service can read it.

Without a command it serves. To see it work, run "recalc demo".`,
		RunE:          serve.RunE,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(explainFlagError)
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run:"},
		&cobra.Group{ID: groupOperate, Title: "Talk to a running service:"},
		&cobra.Group{ID: groupSetUp, Title: "Set up:"},
	)
	root.AddCommand(
		serve,
		newDemoCommand(),
		newTokenCommand(env),
		newVersionCommand(),
		newDoctorCommand(env),
		newACLCommand(env),
		newCheckCommand(env),
		newTryCommand(env),
		newWatchCommand(env),
		newStatusCommand(env),
		newInspectCommand(env),
		newGetCommand(env),
		newEnqueueCommand(env),
		newIDsCommand(env),
		newDeadCommand(env),
		newPauseCommand(env),
		newResumeCommand(env),
		newSettingsCommand(env),
		newSweepCommand(env),
		newRefreshCommand(env),
		newVerifyCommand(env),
		newHandBackCommand(env),
	)
	return root
}

// explainFlagError helps with an id such as -100, which reads as a flag.
func explainFlagError(cmd *cobra.Command, err error) error {
	if strings.Contains(cmd.Use, "ID") && strings.HasPrefix(err.Error(), "unknown shorthand flag") {
		return fmt.Errorf(`%w; put -- before an id that starts with "-", and the flags before that`, err)
	}
	return err
}

// run carries out a command line and returns its exit code.
func run(ctx context.Context, args []string, env config.Env, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(env)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// cobra checks commands, flags and arguments before this hook, so an earlier error is one of usage.
	code := exitUsage
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		if err == nil {
			code = exitFailure
		}
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		if code = exit.code; exit.err == nil {
			return code
		}
	}
	fmt.Fprintf(stderr, "recalc: %v\n", err)
	if code == exitUsage {
		fmt.Fprintf(stderr, "Run \"%s --help\" for usage.\n", cmd.CommandPath())
	}
	return code
}
