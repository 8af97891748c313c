package merge

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCallersShareBatchesWithinTheWeightLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		ran, batches, running, most := map[int]int{}, 0, 0, 0
		g := New(10, func(items []int) {
			assert.LessOrEqual(t, len(items), 10)
			mu.Lock()
			batches, running = batches+1, running+1
			most = max(most, running)
			mu.Unlock()
			time.Sleep(10 * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			running--
			for _, item := range items {
				ran[item]++
			}
		})
		var wg sync.WaitGroup
		for i := range 500 {
			wg.Go(func() {
				g.Do(i, 1)
				mu.Lock()
				defer mu.Unlock()
				assert.Equal(t, 1, ran[i], "Do returns once its item has run, once")
			})
		}
		wg.Wait()
		assert.Equal(t, 1+50, batches)
		assert.Equal(t, MaxRuns, most)
	})
}

func TestOnAFarServerNoCallerWaitsForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 5 * time.Millisecond
		g := New(10, func([]int) { time.Sleep(roundTrip) })
		behindAnother := func() time.Duration {
			go g.Do(0, 1)
			synctest.Wait()
			began := time.Now()
			g.Do(0, 1)
			defer synctest.Wait()
			return time.Since(began)
		}
		assert.Equal(t, maxWait+roundTrip, behindAnother())
		for range slowRunsWhenFar {
			g.Do(0, 1)
		}
		assert.Equal(t, roundTrip, behindAnother())
	})
}
