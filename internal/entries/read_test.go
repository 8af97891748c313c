package entries_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

func isJSON(_ int, entry []byte) bool { return json.Valid(entry) }

func answering(r load.Result) load.Func {
	return func(context.Context, []string) []load.Result { return []load.Result{r} }
}

func (e rawEntries) read(ctx context.Context, value string) string {
	r := e.Read(ctx, "a", answering(load.Result{Value: []byte(value)}), isJSON)
	require.NoError(e.t, r.Err)
	return string(r.Value)
}

// startRead begins a read of "a" and returns once it is loading. finish lets
// the load answer value, and returns the read's result.
func (e rawEntries) startRead(ctx context.Context, value string) (finish func() load.Result) {
	loading, release, done := make(chan struct{}), make(chan struct{}), make(chan load.Result, 1)
	began := sync.OnceFunc(func() { close(loading) })
	go func() {
		done <- e.Read(ctx, "a", load.Func(func(ctx context.Context, _ []string) []load.Result {
			began()
			<-release
			return []load.Result{{Value: []byte(value), Err: ctx.Err()}}
		}), isJSON)
	}()
	select {
	case <-loading:
	case <-time.After(testenv.Patience):
		e.t.Fatal("the read started no load of its own")
	}
	return func() load.Result {
		close(release)
		return <-done
	}
}

func TestAColdEntryCostsOneLoadAcrossProcesses(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		var loads atomic.Int64
		source := func(context.Context, []string) []load.Result {
			loads.Add(1)
			time.Sleep(30 * time.Millisecond)
			return []load.Result{{Value: []byte("1")}}
		}
		var wg sync.WaitGroup
		for _, process := range []rawEntries{e, openRaw(e.t, e.s), openRaw(e.t, e.s)} {
			for range 30 {
				wg.Go(func() { assert.Equal(e.t, "1", string(process.Read(e.ctx, "a", load.Func(source), isJSON).Value)) })
			}
		}
		wg.Wait()
		require.EqualValues(e.t, 1, loads.Load())
	})
}

func TestAReaderOutwaitsAHolderThatDied(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e.acquire(false)
		other := openRaw(e.t, e.s, func(c *entries.Config) { c.LeaseWait = 20 * time.Millisecond })
		require.Equal(e.t, "1", other.read(e.ctx, "1"))
		require.Equal(e.t, "1", e.stored())
	})
}

func TestAReadNeverJoinsALoadUnderAnOlderLease(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		finishOld := e.startRead(e.ctx, "1")
		_, err := openRaw(e.t, e.s).End(onlyA, 0, 0)
		require.NoError(e.t, err)
		finishNew := e.startRead(e.ctx, "2")
		require.Equal(e.t, "2", string(finishNew().Value))
		require.Equal(e.t, "1", string(finishOld().Value))
		require.Equal(e.t, "2", e.stored())
	})
}

func TestANoCacheReadJoinsNothingAndRepairsTheEntry(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		finishOld := e.startRead(e.ctx, "1")
		require.Equal(e.t, "2", e.read(load.WithNoCache(e.ctx), "2"))
		finishOld()
		require.Equal(e.t, "2", e.stored())

		worker := e.begin(true)
		finish := e.startRead(load.WithNoCache(e.ctx), "4")
		e.fill(worker, "3")
		finish()
		require.Equal(e.t, "4", e.stored(), "also when a worker's earlier load lands first")
	})
}

func TestOneReaderLeavingFailsNoOther(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		first, leave := context.WithCancel(e.ctx)
		finish := e.startRead(first, "1")
		second := make(chan load.Result)
		go func() { second <- e.Read(e.ctx, "a", answering(load.Result{Value: []byte("2")}), isJSON) }()
		testenv.Await(e.t, "the second reader to join", func() bool { return e.Stats().Joined == 1 })
		leave()
		finish()
		require.Equal(e.t, load.Result{Value: []byte("1")}, <-second)
	})
}

func TestAnAbsenceIsStoredAndAFailureIsNot(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		broken := errors.New("broken")
		require.ErrorIs(e.t, e.Read(e.ctx, "a", answering(load.Result{Err: broken}), isJSON).Err, broken)
		panics := func(context.Context, []string) []load.Result { panic("oops") }
		require.ErrorContains(e.t, e.Read(e.ctx, "b", load.Func(panics), isJSON).Err, "panic: oops")
		require.Empty(e.t, e.s.Keys("*"))
		e.Changed(onlyA)

		require.Zero(e.t, e.Read(e.ctx, "a", answering(load.Result{}), isJSON))
		require.Zero(e.t, e.Read(e.ctx, "a", load.Func(panics), isJSON))
		require.Equal(e.t, `"not_present"`, e.stored())
		require.InDelta(e.t, 25, e.ttl(rawEntry).Seconds(), 8)
		require.Equal(e.t, entries.Stats{Misses: 3, NegativeHits: 1}, e.Stats())
	})
}

func TestAnUnreadableEntryIsReplaced(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		for _, garbage := range []string{"{cut off", ""} {
			e.s.Client.Set(e.ctx, rawEntry, garbage, 0)
			require.Equal(e.t, "1", e.read(e.ctx, "1"))
			require.Equal(e.t, "1", e.stored())
		}
		e.s.Client.Del(e.ctx, rawEntry)
		e.s.Client.LPush(e.ctx, rawEntry, "a list")
		e.s.Client.LPush(e.ctx, rawLease, "another")
		require.Equal(e.t, "2", e.read(e.ctx, "2"))
		require.Equal(e.t, "2", e.stored())
	})
}

func TestReadManyLoadsOnlyWhatIsMissing(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e.read(e.ctx, `"cached"`)
		var asked []string
		results := e.ReadMany(e.ctx, []string{"b", "a", " a", "b"}, load.Func(func(_ context.Context, ids []string) (rs []load.Result) {
			asked = append(asked, ids...)
			for _, id := range ids {
				rs = append(rs, load.Result{Value: []byte(`"` + id + `"`)})
			}
			return rs
		}), isJSON)
		require.ElementsMatch(e.t, []string{"b", " a"}, asked)
		for i, want := range []string{`"b"`, `"cached"`, `" a"`, `"b"`} {
			require.Equal(e.t, want, string(results[i].Value))
		}
		require.Len(e.t, e.s.Keys("*"), 2, "another spelling is served uncached")
	})
}

func TestTooManyLoadsAreRefused(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e = openRaw(e.t, e.s, func(c *entries.Config) { c.MaxLoads = 1 })
		finish := e.startRead(e.ctx, "1")
		require.ErrorIs(e.t, e.Read(e.ctx, "b", answering(load.Result{}), isJSON).Err, load.ErrOverloaded)
		finish()
		require.Zero(e.t, e.Read(e.ctx, "b", answering(load.Result{}), isJSON))
	})
}

func TestWithoutALeaseAReadAnswersAndStoresNothing(t *testing.T) {
	t.Parallel()
	s, link := testenv.InMemory(t).Linked(t)
	e := openRaw(t, s)
	link.Refuse()
	finish := e.startRead(e.ctx, "1")
	link.Heal()
	require.Equal(t, "1", string(finish().Value))
	require.Empty(t, s.Keys("*"))
	require.Equal(t, entries.Stats{Skipped: 1}, e.Stats())
}

func TestWithoutALeaseAReadJoinsNoOldLoad(t *testing.T) {
	t.Parallel()
	s, link := testenv.InMemory(t).Linked(t)
	e := openRaw(t, s)
	link.Refuse()
	finishOld := e.startRead(e.ctx, "1")
	time.Sleep(time.Second)
	require.Equal(t, "2", string(e.startRead(e.ctx, "2")().Value))
	require.Equal(t, "1", string(finishOld().Value))
}
