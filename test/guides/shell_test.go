// Package guides runs the guides in docs/guides as a reader would.
package guides

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// shellGuide is a guide whose ports have been replaced by free ones, and a directory to follow it in.
type shellGuide struct{ text, dir string }

func openShellGuide(t *testing.T, name string) shellGuide {
	t.Parallel()
	testenv.Need(t, "curl")
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "guides", name))
	require.NoError(t, err)
	var ports []string
	for _, port := range []string{"8080", "4003"} {
		free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer free.Close()
		ports = append(ports, port, strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
	}
	return shellGuide{strings.NewReplacer(ports...).Replace(string(text)), t.TempDir()}
}

// blocks joins the guide's code blocks in a language.
func (g shellGuide) blocks(language string) (text string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(g.text, -1) {
		text += block[1]
	}
	return text
}

func (g shellGuide) save(t *testing.T, language, name string) string {
	path := filepath.Join(g.dir, name)
	require.NoError(t, os.WriteFile(path, []byte(g.blocks(language)), 0o600))
	return path
}

// follow types the commands of the console blocks, and expects the output that they show.
func (g shellGuide) follow(t *testing.T) {
	var script, want string
	for line := range strings.Lines(g.blocks("console")) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			script += command
		} else {
			want += line
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out, log testenv.Buffer
	shell := exec.CommandContext(ctx, "bash", "-ec", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay = g.dir, &out, &log, time.Second
	shell.Env = []string{"PATH=" + g.dir + ":" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, shell.Start())
	defer syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) //nolint:errcheck // nothing is left if the guide ran to its end
	err := shell.Wait()
	require.Equal(t, want, out.String(), log.String())
	require.NoError(t, err, log.String())
}

func TestEmbedding(t *testing.T) {
	g := openShellGuide(t, "embedding.md")
	// It is built inside this module, in place of the guide's "go mod tidy".
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", filepath.Join(g.dir, "shop"), g.save(t, "go", "main.go"))
	build.Dir = testenv.Root(t)
	out, err := build.CombinedOutput()
	require.NoError(t, err, string(out))
	g.follow(t)
}

func TestReadYourWrites(t *testing.T) {
	g := openShellGuide(t, "read-your-writes.md")
	testenv.Need(t, "python3")
	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(g.dir, "recalc")))
	g.save(t, "yaml", "recalc.yaml")
	g.follow(t)
}
