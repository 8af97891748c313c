package e2e

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

func TestAnIdleWorkerUsesLittleCPU(t *testing.T) {
	t.Parallel()
	r := newRig(t, standard, testenv.On(testenv.Standalone))
	process, err := procfs.NewProc(r.Start().PID())
	require.NoError(t, err)
	used := func() float64 {
		stat, err := process.Stat()
		require.NoError(t, err)
		return stat.CPUTime()
	}

	before, start := used(), time.Now()
	time.Sleep(10 * time.Second)
	percent := 100 * (used() - before) / time.Since(start).Seconds()

	measured(t, "%.1f%% of a core (target under 1%%)", percent)
	limit := 3.0 // A busy machine's cold caches are charged to the process.
	if *exact {
		limit = 1
	}
	assert.Less(t, percent, limit)
}

func TestADrainUsesLittleMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t, standard, testenv.On(testenv.Standalone))
	replica, ids := r.Start(), testenv.IDs("c", 10_000)

	replica.Accept(ids...)
	r.AwaitFresh(ids...)

	process, err := procfs.NewProc(replica.PID())
	require.NoError(t, err)
	memory, err := process.NewStatus()
	require.NoError(t, err)
	megabytes := float64(memory.VmHWM) / 1e6
	measured(t, "%.1f MB resident at most, in accepting and draining 10,000 ids (target under 60)", megabytes)
	assert.Less(t, megabytes, 60.0)
}
