package cache

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// callers is how many goroutines read at once in the parallel benchmarks.
const callers = 64

var warm = testenv.IDs("warm", 1000)

func BenchmarkHit(b *testing.B)          { each(b, sequential, 0, hit) }
func BenchmarkHitParallel(b *testing.B)  { each(b, parallel, 0, hit) }
func BenchmarkMiss(b *testing.B)         { each(b, sequential, 1, miss) }
func BenchmarkMissParallel(b *testing.B) { each(b, parallel, 1, miss) }
func BenchmarkHit100(b *testing.B)       { each(b, sequential, 0, hit100) }

// operation is a benchmark's nth step.
type operation func(c client, n int) error

func hit(c client, n int) error  { return read(c, warm[n%len(warm)]) }
func miss(c client, n int) error { return read(c, "cold-"+strconv.Itoa(n)) }

func read(c client, id string) error {
	u, err := c.get(context.Background(), id)
	if err == nil && u.ID != id {
		return fmt.Errorf("asked for %s, got %q", id, u.ID)
	}
	return err
}

// hit100 reads one id at a time where a contender has no bulk read.
func hit100(c client, n int) error {
	ids := warm[n%10*100:][:100]
	if c.getMany == nil {
		for _, id := range ids {
			if err := read(c, id); err != nil {
				return err
			}
		}
		return nil
	}
	users, err := c.getMany(context.Background(), ids)
	if err == nil && len(users) != len(ids) {
		return fmt.Errorf("got %d of %d users", len(users), len(ids))
	}
	return err
}

func sequential(b *testing.B, step func(n int) error) {
	for n := range b.N {
		if err := step(n); err != nil {
			b.Fatal(err)
		}
	}
}

func parallel(b *testing.B, step func(n int) error) {
	var n atomic.Int64
	b.SetParallelism(max(callers/runtime.GOMAXPROCS(0), 1))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := step(int(n.Add(1))); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

// each times op for every contender, and checks that it made loadsPerOp loads.
func each(b *testing.B, drive func(*testing.B, func(int) error), loadsPerOp int, op operation) {
	for _, contender := range contenders {
		b.Run(contender.name, func(b *testing.B) {
			s := testenv.Real(quiet{b}, testenv.On(testenv.Standalone))
			var loads atomic.Int64
			c := contender.open(b, s, func(_ context.Context, id string) (user, error) {
				loads.Add(1)
				return user{id, "Ada Lovelace", "ada@example.com", []string{"author", "reviewer"}, 1843}, nil
			})
			for n := range 2 * len(warm) { // the second pass fills a client-side cache
				require.NoError(b, hit(c, n))
			}
			loads.Store(0)

			b.ReportAllocs()
			before := cpuTime(b, s)
			b.ResetTimer()
			drive(b, func(n int) error { return op(c, n) })
			b.StopTimer()
			b.ReportMetric(float64(cpuTime(b, s)-before)/float64(b.N), "cpu-ns/op")
			require.EqualValues(b, loadsPerOp*b.N, loads.Load())
		})
	}
}

// quiet keeps the harness's notes out of the results.
type quiet struct{ testing.TB }

func (quiet) Logf(string, ...any) {}

func cpuTime(b *testing.B, s *testenv.Server) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	total := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
		used, err := time.ParseDuration(s.Nodes()[0].Info("cpu", field) + "s")
		require.NoError(b, err)
		total += used
	}
	return total
}
