package format

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// releasedCommit is the latest release, with which this build must be able to share a store.
const releasedCommit = "159f3b4"

// released builds releasedCommit from the repository's history, unless
// RECALC_TEST_PREVIOUS names a program.
func released(t *testing.T) string {
	if program := os.Getenv("RECALC_TEST_PREVIOUS"); program != "" {
		return program
	}
	archive, err := exec.Command(testenv.Need(t, "git"), "-C", testenv.Root(t), "archive", releasedCommit).Output()
	if err != nil {
		const advice = "this checkout lacks the released commit " + releasedCommit + "; run git fetch --unshallow, or set RECALC_TEST_PREVIOUS"
		require.NotEqual(t, "true", os.Getenv("CI"), advice)
		t.Skip(advice)
	}
	dir := t.TempDir()
	unpack := exec.Command("tar", "-x")
	unpack.Stdin = bytes.NewReader(archive)
	for _, cmd := range []*exec.Cmd{unpack, exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "released", "./cmd/recalc")} {
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", cmd, output)
	}
	return filepath.Join(dir, "released")
}
