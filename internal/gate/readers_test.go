package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// arrive starts read n times, at an even rate, and waits for them all.
func arrive(n, perSecond int, read func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { read(i) })
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	wg.Wait()
}

func TestReadersBeyondWhatTheSourceSustainsAreRefusedQuickly(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			busy := make(chan struct{}, 4) // which serve 40 calls a second
			var gates []*Gate
			for range replicas {
				gates = append(gates, open(nil, 0, func(context.Context, string) error {
					began := time.Now()
					busy <- struct{}{}
					time.Sleep(100 * time.Millisecond)
					<-busy
					assert.Less(t, time.Since(began), 2*time.Second)
					return nil
				}))
			}
			var served atomic.Int64
			arrive(3600, 60, func(i int) {
				began := time.Now()
				if err := gates[i%replicas].Load(t.Context(), []string{strconv.Itoa(i)})[0].Err; err == nil {
					served.Add(1)
				} else {
					assert.ErrorIs(t, err, load.ErrOverloaded)
					assert.Less(t, time.Since(began), time.Second)
				}
			})
			require.Greater(t, served.Load(), int64(2300), "of the 2,400 that it can")
		})
	}
}

func TestASlowSourceThatKeepsUpRefusesNoReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := open(nil, 0, func(_ context.Context, id string) error {
			n, _ := strconv.Atoi(id)
			time.Sleep(time.Duration(500+n*7919%2000) * time.Millisecond)
			return nil
		})
		var refused atomic.Int64
		arrive(3000, 60, func(i int) {
			if g.Load(t.Context(), []string{strconv.Itoa(i)})[0].Err != nil {
				refused.Add(1)
			}
		})
		require.Zero(t, refused.Load())
	})
}

func running(t *testing.T, g *Gate) *Gate {
	go g.Run(t.Context())
	return g
}

func TestOneTenantsFailuresRefuseFewOfAnothersReads(t *testing.T) {
	for _, form := range []string{"%[1]s:%[2]d", "%[2]d@%[1]s", "%[2]d-%[1]s-%[2]d"} {
		synctest.Test(t, func(t *testing.T) {
			var broken atomic.Bool
			healthy := sync.Map{}
			g := running(t, open(nil, 0, func(_ context.Context, id string) error {
				if _, ok := healthy.Load(id); broken.Load() && !ok {
					return errBroken
				}
				return nil
			}))
			random, reads, refused := rand.New(rand.NewPCG(1, 1)), 0, 0
			for i := range 6000 {
				broken.Store(i >= 100)
				time.Sleep(10 * time.Millisecond)
				if random.IntN(25) > 0 {
					g.Load(t.Context(), []string{fmt.Sprintf(form, "big", i)})
					continue
				}
				id := fmt.Sprintf(form, "small", i)
				healthy.Store(id, true)
				if reads++; g.Load(t.Context(), []string{id})[0].Err != nil {
					refused++
				}
			}
			require.Less(t, refused, reads/20, form)
		})
	}
}

func TestASourceThatIsDownGetsFewOfItsReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		g := running(t, open(nil, 0, func(_ context.Context, id string) error {
			if calls.Add(1) > 1 {
				return errBroken
			}
			return nil
		}))
		arrive(3000, 100, func(i int) { g.Load(t.Context(), []string{strconv.Itoa(i)}) })
		require.Less(t, calls.Load(), int64(failuresToRefuse+2*30))
		require.Equal(t, status.SourceDown, g.State().State)
	})
}

func TestAReadOfManyIDsIsSplitIntoCallsThatTheSourceTakes(t *testing.T) {
	var calls atomic.Int64
	g := open(nil, 0, serving)
	g.cfg.BulkSize, g.cfg.Source = 20, load.Func(func(_ context.Context, ids []string) (results []load.Result) {
		calls.Add(1)
		for _, id := range ids {
			results = append(results, load.Result{Value: []byte(id)})
		}
		return results
	})
	ids := testenv.IDs("c", 50)
	require.True(t, slices.EqualFunc(ids, g.Load(t.Context(), ids), func(id string, r load.Result) bool { return id == string(r.Value) }))
	require.EqualValues(t, 3, calls.Load())
}
