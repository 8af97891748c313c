package testenv

import (
	"os/exec"

	"github.com/stretchr/testify/require"
)

// Command runs recalc with a replica's settings, and returns all that it
// printed. It fails the test unless the exit code is exit.
func (f *Fleet) Command(exit int, args ...string) string {
	f.t.Helper()
	cmd := exec.Command(Binary(f.t), args...)
	cmd.Env = f.Env()
	out, _ := cmd.CombinedOutput() // A failure to start is the exit code -1.
	require.Equalf(f.t, exit, cmd.ProcessState.ExitCode(), "recalc %s:\n%s", args, out)
	require.NotContains(f.t, string(out), PostgresPassword)
	return string(out)
}
