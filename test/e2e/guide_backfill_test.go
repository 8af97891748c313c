package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// guideShell is one shell that takes a guide's commands in turn.
type guideShell struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Scanner
}

func startGuideShell(t *testing.T, dir string, env []string) *guideShell {
	cmd := exec.Command(testenv.Need(t, "bash"))
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, env, &syscall.SysProcAttr{Setpgid: true}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the shell, and the replica that it started
		_ = cmd.Wait()
	})
	sh := &guideShell{t, in, bufio.NewScanner(out)}
	sh.run(`trap 'kill $!' EXIT`)
	return sh
}

// run returns what commands print, and whether the last one succeeded.
func (sh *guideShell) run(commands string) (output string, ok bool) {
	fmt.Fprintf(sh.in, "%s\nprintf '\\nexit status %%d\\n' $?\n", commands)
	for sh.out.Scan() {
		if code, done := strings.CutPrefix(sh.out.Text(), "exit status "); done {
			return output, code == "0"
		}
		output += sh.out.Text() + "\n"
	}
	sh.t.Fatalf("the shell ended during %q", commands)
	return "", false
}

// The guide's YAML blocks add up to its file, and its sh blocks must succeed. A
// command in a console block is repeated until it prints what the guide shows.
func TestTheBackfillGuideWorksFromStartToEnd(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs/guides/backfill.md"))
	require.NoError(t, err)
	source, dir := testenv.NewSource(t), t.TempDir()
	source.List([]string{"books", "games"})
	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(dir, "recalc")))
	require.NoError(t, os.Symlink(testenv.Need(t, "redis-cli"), filepath.Join(dir, "redis-cli")))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	// redis-cli needs the user to be named.
	url := strings.Replace(testenv.Real(t, testenv.On(testenv.Standalone)).URL(), "//:", "//default:", 1)
	sh := startGuideShell(t, dir, []string{
		"PATH=" + dir, "SHOP_URL=" + source.URL, "CACHE_URL=" + url, "JWT_SECRET=" + testenv.Secret, "LOGGER_LEVEL=error",
		"HOST=127.0.0.1", fmt.Sprintf("PORT=%d", free.Addr().(*net.TCPAddr).Port),
		"BATCH_DELAY_SECONDS=0.1", "MAX_STALE_SECONDS=0.5", deadline(slack),
	})

	file, shown := "", 0
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		switch kind, text := block[1], block[2]; kind {
		case "yaml":
			file += text
			require.NoError(t, os.WriteFile(filepath.Join(dir, "recalc.yaml"), []byte(file), 0o600))
		case "sh":
			output, ok := sh.run(text)
			require.True(t, ok, "%s%s", text, output)
		case "console":
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, want, _ := strings.Cut(strings.TrimSpace(step), "\n")
				pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*"))
				testenv.Await(t, command+" to print "+want, func() bool {
					output, ok := sh.run(command)
					return pattern.MatchString(output) && ok != strings.HasPrefix(want, "wrong")
				})
				shown++
			}
		}
	}
	require.Equal(t, strings.Count(string(guide), "\n$ "), shown)
}
