package recalc_test

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

// repeat is a loader whose value for every id is a JSON string of size bytes.
func repeat(size int, calls *atomic.Int64) load.Func {
	value := []byte(`"` + strings.Repeat("x", size-2) + `"`)
	return func(context.Context, []string) []load.Result {
		calls.Add(1)
		return []load.Result{{Value: value}}
	}
}

func TestAnEntryThatIsDamagedAfterAGoodReadIsAMiss(t *testing.T) {
	each(t, func(f *fixture) {
		for _, size := range []int{20, 20_000} {
			var calls atomic.Int64
			a, err := recalc.NewRaw(f.config(), repeat(size, &calls))
			require.NoError(f.t, err)
			id := strconv.Itoa(size)
			for round := range int64(3) {
				for range 3 {
					value, err := a.Read(f.ctx, id)
					require.NoError(f.t, err)
					require.Equal(f.t, 2, strings.Count(string(value), `"`))
				}
				require.Equal(f.t, round+1, calls.Load())
				require.NoError(f.t, f.s.Client.SetRange(f.ctx, testenv.EntryKey(id), int64(size/2), `"`).Err())
			}
		}
	})
}

func TestLargeValuesDoNotPileUpBehindASlowStore(t *testing.T) {
	onReal(t, func(f *fixture) {
		linked, link := f.s.Linked(f.t)
		f.cfg.Store, f.cfg.BatchSize = linked.Open(f.t, testenv.Timeout(testenv.Patience)), 20
		var calls atomic.Int64
		a, err := recalc.NewRaw(f.config(), repeat(load.MaxValueBytes, &calls))
		require.NoError(f.t, err)
		ids := make([]string, 400)
		for i := range ids {
			ids[i] = strconv.Itoa(i)
		}
		_, err = a.Enqueue(f.ctx, ids...)
		require.NoError(f.t, err)

		trap := link.Hold(strings.Repeat("x", 100)) // the first fill
		ctx, cancel := context.WithCancel(f.ctx)
		done := make(chan error)
		go func() { done <- a.Run(ctx) }()
		trap.AwaitCaught()
		time.Sleep(500 * time.Millisecond)
		// 16 fill the allowance; at most 16 calls and four batches were claimed by then.
		require.LessOrEqual(f.t, calls.Load(), int64(17+16+4*20))
		cancel()
		trap.Release()
		require.NoError(f.t, <-done)
	})
}
