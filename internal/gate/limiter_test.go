package gate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Overlap(16)
	m.Run()
}

var errBroken = errors.New("it broke")

// open returns a gate in front of a source whose every call ends with answer's error.
func open(s *store.Store, perSecond float64, answer func(ctx context.Context, id string) error) *Gate {
	g := New(Config{
		Store: s, Key: "test_rate", BulkSize: 1, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler),
		Source: load.Func(func(ctx context.Context, ids []string) []load.Result {
			return []load.Result{{Err: answer(ctx, ids[0])}}
		}),
	})
	g.SetRate(perSecond)
	return g
}

func serving(context.Context, string) error { return nil }

func call(ctx context.Context, g *Gate, l lane.Lane, id string) error {
	results, _ := g.Call(ctx, l, []string{id})
	return results[0].Err
}

// crowd is some callers of one lane at one gate.
type crowd struct {
	gate    *Gate
	lane    lane.Lane
	callers int
}

// press has the crowds call without pause, until calls have succeeded. It returns
// the median rate over runs of twelve, which a stall of the machine does not move,
// and each crowd's share.
func press(t *testing.T, calls int, crowds ...crowd) (perSecond float64, shares []float64) {
	ctx, stop := context.WithTimeout(t.Context(), testenv.Patience)
	defer stop()
	var mu sync.Mutex
	var times []time.Time
	var wg sync.WaitGroup
	shares = make([]float64, len(crowds))
	for i, c := range crowds {
		for _, id := range testenv.IDs("c", c.callers) {
			wg.Go(func() {
				for ctx.Err() == nil {
					if call(ctx, c.gate, c.lane, id) != nil {
						time.Sleep(time.Millisecond)
						continue
					}
					mu.Lock()
					if times = append(times, time.Now()); len(times) >= calls {
						stop()
					}
					shares[i] += 1 / float64(calls)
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
	return rates[len(rates)/2], shares
}

// fleet returns a crowd for each lane given, each at a replica of its own.
func fleet(t *testing.T, s *testenv.Server, perSecond float64, answer func(context.Context, string) error, lanes ...lane.Lane) (crowds []crowd) {
	for _, l := range lanes {
		crowds = append(crowds, crowd{open(s.Open(t), perSecond, answer), l, 16})
	}
	return crowds
}

func TestReplicasShareOneRateFairly(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		t.Parallel()
		perSecond, shares := press(t, 250, fleet(t, s, 50, serving, lane.Live, lane.Live, lane.Live)...)
		require.InEpsilon(t, 50, perSecond, 0.15)
		require.Greater(t, slices.Min(shares), 0.15)
	})
}

func TestEachLaneHasItsShareAcrossTheFleet(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lanes []lane.Lane
		least []float64
	}{
		"live goes before background": {[]lane.Lane{lane.Live, lane.Background, lane.Background}, []float64{0.7, 0, 0}},
		"background is not starved":   {[]lane.Lane{lane.Background, lane.Live, lane.Readers}, []float64{0.07, 0.25, 0.25}},
		"many readers leave half":     {[]lane.Lane{lane.Live, lane.Readers, lane.Readers, lane.Readers}, []float64{0.4, 0, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, shares := press(t, 200, fleet(t, testenv.Real(t), 40, serving, c.lanes...)...)
			for i, least := range c.least {
				require.GreaterOrEqual(t, shares[i], least, "%v: %.2f", c.lanes, shares)
			}
		})
	}
}

func TestARateIsReachedWithTheStoreFarAway(t *testing.T) {
	t.Parallel()
	for _, l := range []lane.Lane{lane.Live, lane.Background} {
		linked, link := testenv.Real(t).Linked(t)
		link.Delay(70 * time.Millisecond)
		began := time.Now()
		press(t, 150, crowd{open(linked.Open(t, testenv.Timeout(5*time.Second)), 50, serving), l, 14})
		require.Greater(t, 150/time.Since(began).Seconds(), 30.0, l)
	}
}

func TestWithoutTheStoreEachReplicaKeepsToItsPart(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.Restricted("test_"))
	crowds := fleet(t, s, 50, serving, lane.Readers, lane.Readers, lane.Readers)
	press(t, 60, crowds...)
	s.Kill()
	perSecond, _ := press(t, 100, crowds...)
	require.InEpsilon(t, 50, perSecond, 0.2)
}

func TestARaisedRateTakesEffectAcrossTheFleet(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		first, second := open(s.Open(t), 1.0/3600, serving), open(s.Open(t), 1.0/3600, serving)
		require.NoError(t, call(t.Context(), first, lane.Live, "a"))
		hurried, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, call(hurried, second, lane.Live, "b"), ErrNoTurn)
		second.SetRate(1e9)
		require.NoError(t, call(t.Context(), second, lane.Live, "b"))
	})
}

func TestOneReplicasHoldStopsAllUntilItIsLifted(t *testing.T) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		held := open(s.Open(t), 0, func(context.Context, string) error { return load.Refusal{Err: errBroken, Wait: 10 * time.Minute} })
		other := open(s.Open(t), 0, serving)
		require.ErrorIs(t, call(t.Context(), held, lane.Live, "a"), errBroken)
		err := other.Load(t.Context(), []string{"b"})[0].Err
		require.ErrorIs(t, err, load.ErrOverloaded)
		require.InDelta(t, 570, load.RefusalOf(err).Wait.Seconds(), 30.1)
		_, until := other.Limits(t.Context())
		require.InDelta(t, 570, time.Until(*until).Seconds(), 30.1)

		require.NoError(t, other.Lift(t.Context()))
		require.NoError(t, call(t.Context(), other, lane.Live, "b"))
		testenv.Await(t, "the other replica to hear", func() bool { return held.Room(t.Context(), lane.Live) > 0 })
	})
}

func TestTheFleetFindsThePaceOfASourceThatNamesNoPause(t *testing.T) {
	t.Parallel()
	var served, throttled atomic.Int64
	allowance := rate.NewLimiter(50, 50)
	crowds := fleet(t, testenv.Real(t), 0, func(context.Context, string) error {
		if !allowance.Allow() {
			throttled.Add(1)
			return load.Throttle(nil, 0)
		}
		served.Add(1)
		return nil
	}, lane.Live, lane.Live, lane.Live)
	press(t, 300, crowds...)
	served.Store(0)
	throttled.Store(0)
	perSecond, _ := press(t, 150, crowds...)
	require.Greater(t, perSecond, 30.0)
	require.Less(t, throttled.Load(), served.Load()/10)
	pace, _ := crowds[0].gate.Limits(t.Context())
	require.InDelta(t, 50, pace, 25)
}

func TestThrottlingThatLastsGetsAGrowingPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		g := open(nil, 0, func(context.Context, string) error { calls++; return load.Throttle(nil, 0) })
		for _, id := range testenv.IDs("c", 3000) {
			_ = call(t.Context(), g, lane.Live, id)
			time.Sleep(100 * time.Millisecond)
		}
		require.Less(t, calls, 20, "in five minutes")
		require.Greater(t, calls, 8)
	})
}

func TestOneIDThatIsAlwaysThrottledHoldsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := open(nil, 0, func(context.Context, string) error { return load.Throttle(nil, 0) })
		for range 10 {
			_ = call(t.Context(), g, lane.Retry, "a")
			time.Sleep(time.Second)
		}
		pace, until := g.Limits(t.Context())
		require.Zero(t, pace)
		require.Nil(t, until)
	})
}

// pages is a source that makes n requests for each load.
func pages(n int) func(context.Context, string) error {
	return func(ctx context.Context, _ string) error {
		for range n {
			if err := load.Turn(ctx, nil); err != nil {
				return err
			}
			time.Sleep(20 * time.Millisecond)
		}
		return nil
	}
}

func TestALoadThatCanNeverFitTheRateIsItsOwnFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := call(ctx, open(nil, 1, pages(100)), lane.Live, "a")
		require.ErrorContains(t, err, "raise load_timeout")
		require.False(t, load.RefusalOf(err).Excused)
		time.Sleep(time.Minute)
	})
}

func TestPagedLoadsFinishUnderALowRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// An even share of a minute's 300 calls would give each load 18 of its 51.
		g := open(nil, 5, pages(51))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var done atomic.Int64
		var wg sync.WaitGroup
		for range 16 {
			time.Sleep(time.Millisecond)
			wg.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
					if call(ctx, g, lane.Live, "a") == nil {
						done.Add(1)
					}
				}
			})
		}
		wg.Wait()
		require.GreaterOrEqual(t, done.Load(), int64(4))
		time.Sleep(time.Minute)
	})
}

func TestLiveWorkGetsTheVeryNextTurnAndRepaysIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := open(nil, 100, serving)
		var done atomic.Int64
		var background sync.WaitGroup
		for range 20 {
			background.Go(func() { _ = call(t.Context(), g, lane.Background, "a"); done.Add(1) })
		}
		time.Sleep(25 * time.Millisecond)
		began := time.Now()
		require.NoError(t, call(t.Context(), g, lane.Live, "b"))
		require.Equal(t, 5*time.Millisecond, time.Since(began))
		background.Wait()
		require.EqualValues(t, 20, done.Load())
		require.LessOrEqual(t, time.Since(began), 200*time.Millisecond)
		time.Sleep(time.Second)
	})
}
