package recalc_test

import (
	"context"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/testenv"
)

// These run the Go API against a real server, with 32 callers for each core.

type spend struct {
	ID            string
	Orders, Cents int
}

func benchmarked(b *testing.B, onFresh func(time.Duration, int)) *recalc.Typed[spend] {
	a, err := recalc.New(recalc.Config{
		Service: "products-sync-service", Name: "spend", Store: testenv.Real(b).Open(b), MaxQueueSize: 1 << 30,
		BatchDelay: recalc.NoDelay, OnFresh: onFresh, Logger: slog.New(slog.DiscardHandler),
	}, func(_ context.Context, id string) (spend, error) { return spend{id, 2, 1650}, nil })
	require.NoError(b, err)
	b.SetParallelism(32)
	b.ReportAllocs()
	return a
}

func reportRate(b *testing.B, idsPerOp int) {
	b.ReportMetric(float64(b.N*idsPerOp)/b.Elapsed().Seconds(), "ids/s")
}

func BenchmarkEnqueue(b *testing.B) {
	for _, size := range []int{1, 100} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			a := benchmarked(b, nil)
			var requests atomic.Int64
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := a.Enqueue(b.Context(), testenv.IDs(strconv.FormatInt(requests.Add(1), 10), size)...); err != nil {
						b.Error(err)
					}
				}
			})
			reportRate(b, size)
		})
	}
}

func BenchmarkRead(b *testing.B) {
	a, ids := benchmarked(b, nil), testenv.IDs("c", 1000)
	for _, id := range ids {
		_, err := a.Read(b.Context(), id)
		require.NoError(b, err)
	}
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			if _, err := a.Read(b.Context(), ids[i%len(ids)]); err != nil {
				b.Error(err)
			}
		}
	})
	reportRate(b, 1)
}

func BenchmarkDrain(b *testing.B) {
	ctx, stop := context.WithCancel(b.Context())
	left := b.N
	a := benchmarked(b, func(_ time.Duration, ids int) {
		if left -= ids; left == 0 {
			stop()
		}
	})
	for from := 0; from < b.N; from += recalc.MaxEnqueue {
		_, err := a.Enqueue(ctx, testenv.IDs(strconv.Itoa(from), min(recalc.MaxEnqueue, b.N-from))...)
		require.NoError(b, err)
	}
	b.ResetTimer()
	require.NoError(b, a.Run(ctx))
	reportRate(b, 1)
}
