// Package deploy_test holds the files under deploy/ against the programs that
// read them, and against recalc itself.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// run returns what a program prints, and fails the test unless it succeeds.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	var errors strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.Need(t, name), args...)
	cmd.Stderr = &errors
	out, err := cmd.Output()
	require.NoErrorf(t, err, "%s %q:\n%s%s", name, args, out, &errors)
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, text string, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

// copyOf copies files of deploy/ to a directory that the test may change, and returns it.
func copyOf(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "cp", append(append([]string{"-R"}, names...), dir)...)
	return dir
}
