package gate

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

// press has workers and readers call through each limiter without pause, until
// calls have gone. It returns the median rate over runs of twelve, which a stall
// of the machine does not move, and the readers' share.
func press(t *testing.T, limiters []*limiter, workers, readers, calls int) (rate, share float64) {
	ctx, stop := context.WithTimeout(t.Context(), testenv.Patience)
	defer stop()
	var mu sync.Mutex
	var times []time.Time
	var wg sync.WaitGroup
	for _, l := range limiters {
		for n := range workers + readers {
			wg.Go(func() {
				for ctx.Err() == nil {
					if l.wait(ctx, turn{began: time.Now(), reader: n < readers, patience: time.Minute}) != nil {
						return
					}
					mu.Lock()
					if times = append(times, time.Now()); len(times) >= calls {
						stop()
					}
					if n < readers {
						share++
					}
					mu.Unlock()
				}
			})
		}
	}
	wg.Wait()
	require.GreaterOrEqual(t, len(times), calls)
	var rates []float64
	for i := range len(times) - 12 {
		rates = append(rates, 12/times[i+12].Sub(times[i]).Seconds())
	}
	slices.Sort(rates)
	return rates[len(rates)/2], share / float64(len(times))
}

func fleet(t *testing.T, s *testenv.Server, rate float64) (limiters []*limiter) {
	for range 3 {
		l := newLimiter(s.Open(t), "test_rate", slog.New(slog.DiscardHandler))
		l.setRate(rate)
		limiters = append(limiters, l)
	}
	return limiters
}

func TestThreeReplicasShareOneRate(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		rate, share := press(t, fleet(t, s, 50), 16, 1, 100)
		require.InEpsilon(t, 50, rate, 0.15)
		require.InDelta(t, 0.5, share, 0.2, "the readers' share")
	})
}

func TestWithoutTheStoreEachReplicaKeepsToItsPart(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.Restricted("test_"))
	limiters := fleet(t, s, 50)
	press(t, limiters, 2, 0, 20)
	s.Kill()
	rate, _ := press(t, limiters, 16, 16, 100)
	require.InEpsilon(t, 50, rate, 0.15)
}

func TestNeitherReadersNorWorkersStarve(t *testing.T) {
	for _, crowd := range [][2]int{{100, 1}, {1, 100}} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(nil, "", nil)
			l.setRate(10)
			rate, share := press(t, []*limiter{l}, crowd[0], crowd[1], 200)
			require.InEpsilon(t, 10, rate, 0.01)
			require.InDelta(t, 0.5, share, 0.05)
		})
	}
}

func TestARaisedRateTakesEffectAcrossTheFleet(t *testing.T) {
	for _, raised := range []float64{100, 1e9} {
		testenv.Each(t, func(t *testing.T, s *testenv.Server) {
			limiters, impatient := fleet(t, s, 1.0/3600), turn{patience: time.Minute}
			require.NoError(t, limiters[0].wait(t.Context(), impatient))
			require.ErrorIs(t, limiters[1].wait(t.Context(), impatient), load.ErrOverloaded)
			limiters[1].setRate(raised)
			require.NoError(t, limiters[1].wait(t.Context(), impatient))
		})
	}
}
