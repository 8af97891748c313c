package wakeup_test

import (
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/internal/wakeup"
)

// listeners counts the goroutines that block on wake lists.
func listeners(t *testing.T) int {
	var stacks strings.Builder
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
	return strings.Count(stacks.String(), "wakeup.(*watcher).listen(")
}

func TestAStoresWatchesShareOneWatcherWhichTheLastCloseWaitsFor(t *testing.T) {
	server := testenv.Real(t)
	s := server.Open(t)
	first, second := wakeup.Start(s, "first", func() {}), wakeup.Start(s, "second", func() {})
	second.Set(false, 0)
	testenv.Await(t, "the watcher to block", func() bool {
		return strings.Contains(server.Client.Info(t.Context(), "clients").Val(), "blocked_clients:1")
	})

	first.Close()
	require.Equal(t, 1, listeners(t))
	second.Close()
	require.Zero(t, listeners(t))
}
