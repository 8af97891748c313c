package demo

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

func TestTheDemoDoesWhatItPrints(t *testing.T) {
	taken, err := listen(0)
	require.NoError(t, err)
	defer taken.Close()
	screen, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer out.Close()
		ended <- Run(t.Context(), Config{Port: uint16(taken.Addr().(*net.TCPAddr).Port), Out: out, Logger: slog.New(slog.DiscardHandler)})
	}()
	t.Cleanup(func() { assert.NoError(t, <-ended) })

	var link string
	var commands, row []string
	for lines := bufio.NewScanner(screen); row == nil && lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if strings.HasPrefix(line, "export ") || strings.HasPrefix(line, "curl ") {
			commands = append(commands, line)
		} else if strings.Contains(line, "/ui/#token=") {
			link = line
		}
		row = regexp.MustCompile(`^[\d:]+ +(\d+) +(\d+) .*stock \d+`).FindStringSubmatch(line)
	}
	go io.Copy(io.Discard, screen) //nolint:errcheck // The pipe ends with the demo.
	require.NotNil(t, row)
	changes, _ := strconv.Atoi(row[1])
	recomputed, _ := strconv.Atoi(row[2])
	assert.True(t, 0 < recomputed && recomputed <= min(changes, len(categories)), row[0])

	page, err := http.Get(link)
	require.NoError(t, err)
	page.Body.Close()
	assert.Equal(t, http.StatusOK, page.StatusCode)

	testenv.Need(t, "curl")
	var printed []byte
	testenv.Await(t, "the pasted lines to show the dead id", func() bool {
		shell := exec.Command("sh", "-ec", strings.Join(commands, "\n"))
		shell.Env = append(shell.Environ(), "no_proxy=127.0.0.1")
		printed, err = shell.CombinedOutput()
		require.NoError(t, err, string(printed))
		return strings.Contains(string(printed), brokenCustomer)
	})
	assert.Equal(t, len(commands)-1, strings.Count(string(printed), `"error":null}`+"\n"), string(printed))
}
