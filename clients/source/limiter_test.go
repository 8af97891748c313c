package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/worker"
)

func TestRefusalsAreClassified(t *testing.T) {
	const date = "Date: Wed, 21 Oct 2026 07:28:00 GMT" // 1792567680
	for _, c := range []struct {
		status  int
		headers string
		want    string
	}{
		{500, "", "the id's fault"},
		{403, "", "the id's fault"},
		{403, "X-RateLimit-Remaining: 12|X-RateLimit-Reset: 30", "the id's fault"},
		{401, "", "failing 0s"},
		{429, "", "throttled 0s"},
		{429, "Retry-After: 30", "throttled 30s"},
		{429, "Retry-After: 2.5", "throttled 2.5s"},
		{429, "Retry-After: 30, 30", "throttled 30s"},
		{429, "Retry-After: 1m30s", "throttled 1m30s"},
		{429, "Retry-After: Wed, 21 Oct 2026 07:28:30 GMT", "throttled 30s"},
		{429, "Retry-After: Wednesday, 21-Oct-26 07:28:30 GMT", "throttled 30s"},
		{429, "Retry-After: Wed Oct 21 07:28:30 2026", "throttled 30s"},
		{429, "Retry-After: Wed, 21 Oct 2026 09:28:30 +0200", "throttled 30s"},
		{429, "Retry-After: 2026-10-21T07:28:30Z", "throttled 30s"},
		{429, "Retry-After: 1792567710", "throttled 30s"},
		{429, "Retry-After: 1792567710000", "throttled 30s"},
		{429, "Retry-After: Wed, 21 Oct 2020 07:28:30 GMT", "throttled 0s"},
		{429, "Retry-After: 999999", "throttled 1h0m0s"},
		{429, "Retry-After: -5", "throttled 0s"},
		{429, "Retry-After: NaN", "throttled 0s"},
		{429, "Retry-After: soon", "throttled 0s"},
		{429, "Retry-After-Ms: 1500|Retry-After: 2", "throttled 1.5s"},
		{429, "RateLimit-Reset: 30", "throttled 30s"},
		{429, `RateLimit: "default";r=0;t=30`, "throttled 30s"},
		{429, "X-RateLimit-Remaining: 12|X-RateLimit-Reset: 3000", "throttled 0s"},
		{403, "X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1792567710", "throttled 30s"},
		{403, "Retry-After: 30", "throttled 30s"},
		{403, "Body: You have exceeded a secondary rate limit", "throttled 0s"},
	} {
		client := connect(t, summing(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			for header := range strings.SplitSeq(strings.Trim(date+"|"+c.headers, "|"), "|") {
				name, value, _ := strings.Cut(header, ": ")
				w.Header().Set(name, value)
			}
			http.Error(w, w.Header().Get("Body"), c.status)
		}), ""))
		got := "the id's fault"
		if e, ok := errors.AsType[worker.Blameless](client.Load(t.Context(), []string{"x"})[0].Err); ok {
			wait, throttled := e.Blameless()
			got = fmt.Sprint(either(throttled, "throttled ", "failing "), wait)
		}
		require.Equal(t, c.want, got, "%d %s", c.status, c.headers)
	}
}

func sharing(s *store.Store) func(*Config) {
	return func(cfg *Config) { cfg.Store, cfg.RateKey = s, "test_rate" }
}

func TestOneReplicasRetryAfterHoldsAll(t *testing.T) {
	testenv.Each(t, func(t *testing.T, s *testenv.Server) {
		var calls atomic.Int64
		def := summing(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}), "")
		requireOutcome(t, "error: 503", outcomeOf(t, connect(t, def, sharing(s.Open(t))), "x"))
		err := connect(t, def, sharing(s.Open(t))).Load(t.Context(), []string{"y"})[0].Err
		require.ErrorIs(t, err, cache.ErrOverloaded)
		e, _ := errors.AsType[worker.Blameless](err)
		wait, _ := e.Blameless()
		require.InDelta(t, 570, wait.Seconds(), 30.1)
		require.EqualValues(t, 1, calls.Load())
	})
}

func TestAThrottledLaterPageIsAskedForAgain(t *testing.T) {
	calls := 0
	c := connect(t, summing(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if calls++; calls%2 == 0 {
			w.Header().Set("Retry-After", "0.01")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		imitations["github"].answer(newTable(25, `"v":0.1`), w, r)
	}), ""))
	require.Equal(t, tenths(25), outcomeOf(t, c, "x"))
	require.Equal(t, 5, calls)
}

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

func TestALowRateTurnsCallsAwayUntilItIsRaised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, summing(t, "http://source.invalid", "rate: 1/h"), answering(func(*http.Request) io.Reader { return strings.NewReader("[]") }))
		began := time.Now()
		require.Equal(t, "absent", outcomeOf(t, c, "x"))
		requireOutcome(t, "error: rate is used up", outcomeOf(t, c, "x"))
		require.Zero(t, time.Since(began))
		c.SetRate(1)
		require.Equal(t, "absent", outcomeOf(t, c, "x"))
	})
}

func TestARaisedRateTakesEffectAcrossTheFleet(t *testing.T) {
	for _, raised := range []float64{100, 1e9} {
		testenv.Each(t, func(t *testing.T, s *testenv.Server) {
			limiters, impatient := fleet(t, s, 1.0/3600), turn{patience: time.Minute}
			require.NoError(t, limiters[0].wait(t.Context(), impatient))
			require.ErrorIs(t, limiters[1].wait(t.Context(), impatient), cache.ErrOverloaded)
			limiters[1].setRate(raised)
			require.NoError(t, limiters[1].wait(t.Context(), impatient))
		})
	}
}

func TestALoadThatCanNeverFitTheRateIsItsOwnFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, summing(t, "http://source.invalid", "rate: 1/s, paging: {offset: {param: at}}"), answering(func(r *http.Request) io.Reader {
			return strings.NewReader(fmt.Sprintf(`[{"v":%d}]`, param(r, "at", 0)))
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := c.Load(ctx, []string{"x"})[0].Err
		require.ErrorContains(t, err, "raise load_timeout")
		require.NotErrorAs(t, err, new(worker.Blameless))
	})
}

func TestPagedLoadsFinishUnderALowRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, summing(t, "http://source.invalid", "rate: 5/s, paging: {page: {param: page, start: 0}}"), answering(func(r *http.Request) io.Reader {
			time.Sleep(20 * time.Millisecond)
			return strings.NewReader(newTable(500, `"v":0.1`).from(param(r, "page", 0) * pageRows))
		}))
		// An even share of a minute's 300 calls would give each load 18 of its 51.
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var done atomic.Int64
		var wg sync.WaitGroup
		for range 16 {
			time.Sleep(time.Millisecond)
			wg.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
					if c.Load(ctx, []string{"x"})[0].Err == nil {
						done.Add(1)
					}
				}
			})
		}
		wg.Wait()
		require.GreaterOrEqual(t, done.Load(), int64(4))
	})
}
