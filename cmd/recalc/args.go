package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// arguments demands one argument for each of names, and says which is missing.
// The last name may be "[OPTIONAL]" or "[ANY...]".
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > len(names) && !strings.HasSuffix(names[len(names)-1], "...]"):
			return fmt.Errorf("unexpected argument %q after %s", args[len(names)], strings.Join(names, " "))
		}
		for i, name := range names[:min(len(names), len(args))] {
			if args[i] == "" {
				return fmt.Errorf("%s is empty", strings.Trim(name, "[.]"))
			}
		}
		return nil
	}
}

// parentCommand makes cmd fail without one of its subcommands. Left to cobra, a
// mistyped one would print the help and succeed.
func parentCommand(cmd *cobra.Command) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return usageError("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	return cmd
}

// openInput opens a file, or standard input for "-".
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	// A read of standard input cannot be interrupted, but one of a pipe can, by Ctrl-C.
	r, w := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { w.CloseWithError(errors.New("interrupted")) })
	go func() {
		_, err := io.Copy(w, cmd.InOrStdin())
		w.CloseWithError(err)
	}()
	return r, nil
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
