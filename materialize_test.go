package recalc_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

const week = 7 * 24 * time.Hour

// listing is a source's list of ids, and how a reading of it ends.
type listing struct {
	mu    sync.Mutex
	ids   []string
	end   error
	reads int
}

func (l *listing) set(ids []string, end error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids, l.end = ids, end
}

func (l *listing) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reads
}

func (l *listing) each(_ context.Context, each func(string) error) error {
	l.mu.Lock()
	ids, end := l.ids, l.end
	l.reads++
	l.mu.Unlock()
	for _, id := range ids {
		if err := each(id); err != nil {
			return err
		}
	}
	return end
}

// list gives later replicas a sweep of ids, which all get a value.
func (f *fixture) list(ids ...string) *listing {
	l := &listing{ids: ids}
	f.change(ids...)
	f.cfg.ListEach = l.each
	return l
}

func (f *fixture) materialize(ids ...string) *listing {
	f.cfg.Materialize, f.cfg.LockTTL = true, 400*time.Millisecond
	return f.list(ids...)
}

// life is how long id's entry has left, which is negative if there is none.
func (f *fixture) life(id string) time.Duration {
	return f.s.Client.PTTL(f.ctx, testenv.EntryKey(id)).Val()
}

// lacking makes the source have no value for ids.
func (f *fixture) lacking(ids ...string) {
	f.follow(func(_ context.Context, id string) error {
		if slices.Contains(ids, id) {
			return recalc.ErrNotFound
		}
		return nil
	})
}

func (r *replica) awaitPass(what string, done func(*status.Pass) bool) {
	r.f.t.Helper()
	testenv.Await(r.f.t, what, func() bool { return done(r.status().Pass) })
}

func (r *replica) awaitNoPass() {
	r.f.t.Helper()
	r.awaitPass("the pass to end", func(p *status.Pass) bool { return p == nil })
}

func (r *replica) sweep() {
	r.f.t.Helper()
	require.NoError(r.f.t, r.Sweep(r.f.ctx))
	r.awaitNoPass()
}

// warning returns the message of a kind of warning, or "".
func (r *replica) warning(kind string) string {
	r.f.t.Helper()
	for _, w := range r.status().Warnings {
		if w.Kind == kind {
			return w.Message
		}
	}
	return ""
}

func TestOnlyListedAndPostedIDsAreKeptForAWeek(t *testing.T) {
	each(t, func(f *fixture) {
		ids := testenv.IDs("c", 30)
		f.materialize(append(ids, "empty")...)
		f.lacking("empty", "nobody", "ghost")
		r := f.idle()
		require.NoError(f.t, r.Pause(f.ctx))
		r.run().awaitPass("the first pass", func(p *status.Pass) bool { return p != nil && p.Total == 31 && !p.Listing })
		require.NoError(f.t, r.Resume(f.ctx))
		r.awaitNoPass()
		f.awaitFresh(ids...)
		require.Greater(f.t, f.life("c-7"), week)
		testenv.Await(f.t, "the absence", func() bool { return f.life("empty") > week })

		_, err := r.GetMany(f.ctx, []string{"stranger", "nobody"})
		require.NoError(f.t, err)
		r.post("new", "ghost")
		f.awaitFresh("new")
		r.awaitState("ghost", status.Idle)
		require.Greater(f.t, f.life("new"), week)
		require.InDelta(f.t, 300, f.life("stranger").Seconds(), 60)
		require.Less(f.t, max(f.life("nobody"), f.life("ghost")), time.Minute)
	})
}

func TestAMaterializedValueOutlastsAChangeASlowLoadAndADeadID(t *testing.T) {
	each(t, func(f *fixture) {
		f.materialize("a", "b")
		f.cfg.MaxStale, f.cfg.MaxAttempts, f.cfg.LockTTL = 50*time.Millisecond, 1, time.Second
		r := f.start()
		f.awaitFresh("a", "b")
		r.awaitNoPass()

		// The id changes again during a load that outlasts its lease.
		release := f.hold()
		r.post("a")
		f.awaitCalls(2, "a")
		r.post("a")
		require.NoError(f.t, r.Pause(f.ctx))
		time.Sleep(f.cfg.LockTTL * 3 / 2)
		require.Equal(f.t, 1, f.stored("a"))
		release()
		testenv.Await(f.t, "the slow load to be stored", func() bool { return f.stored("a") == 2 })
		require.Greater(f.t, f.life("a"), week)
		require.NoError(f.t, r.Resume(f.ctx))
		f.awaitFresh("a")

		f.follow(func(_ context.Context, id string) error {
			if id == "b" {
				return errors.New("broken")
			}
			return nil
		})
		r.post("b")
		r.awaitState("b", status.Dead)
		require.Equal(f.t, 1, f.stored("b"))
		require.Greater(f.t, f.life("b"), week)
	})
}

func TestEveryValueIsRecomputedOnceATTLAndNotAllAtOnce(t *testing.T) {
	onReal(t, func(f *fixture) {
		ids := testenv.IDs("c", 40)
		f.materialize(ids...)
		f.cfg.TTL = 3 * time.Second
		var mu sync.Mutex
		loaded := map[string][]time.Time{}
		f.follow(func(_ context.Context, id string) error {
			mu.Lock()
			defer mu.Unlock()
			loaded[id] = append(loaded[id], time.Now())
			return nil
		})
		r := f.start()
		f.awaitFresh(ids...)
		r.awaitNoPass()
		f.change("c-3", "c-4", "c-5") // Only the last is posted.
		_, err := r.EnqueueLarge(f.ctx, "c-5")
		require.NoError(f.t, err)
		for _, id := range ids {
			f.awaitCalls(3, id)
		}
		r.stop()

		var third []time.Time
		delete(loaded, "c-5")
		for id, times := range loaded {
			// A busy machine may be late, but a pass in another order would be later.
			require.Less(f.t, times[2].Sub(times[1]), f.cfg.TTL*3/2, id)
			third = append(third, times[2])
		}
		require.Greater(f.t, slices.MaxFunc(third, time.Time.Compare).Sub(slices.MinFunc(third, time.Time.Compare)), f.cfg.TTL/3)
		f.awaitFresh(ids...)
		require.EqualValues(f.t, 2, r.Stats().Unannounced)
	})
}

func TestAPassThatCannotFinishInTimeIsReported(t *testing.T) {
	onReal(t, func(f *fixture) {
		f.materialize(testenv.IDs("c", 200)...)
		f.cfg.TTL, f.cfg.Rate = time.Minute, 2
		r := f.start()
		testenv.Await(f.t, "the warning", func() bool { return strings.Contains(r.warning("pass_too_slow"), "200 values") })
		_, err := r.Override(f.ctx, status.Settings{Rate: new(0.0)})
		require.NoError(f.t, err)
		r.awaitNoPass()
		require.Empty(f.t, r.warning("pass_too_slow"))
	})
}

func TestOnlyAWholeListingRemovesValues(t *testing.T) {
	each(t, func(f *fixture) {
		l := f.materialize("a", "b", "c")
		r := f.start()
		f.awaitFresh("a", "b", "c")
		r.awaitNoPass()
		kept := func(why string, ids ...string) {
			f.change(ids...)
			require.NoError(f.t, r.Sweep(f.ctx))
			f.awaitFresh(ids...)
			r.awaitPass(why, func(p *status.Pass) bool {
				return p == nil && why == "" || p != nil && strings.Contains(p.LastError, why)
			})
			for _, id := range ids {
				require.Greater(f.t, f.life(id), week, why)
			}
		}
		l.set([]string{"a"}, load.ErrIncomplete)
		kept("", "a", "b", "c")
		l.set([]string{"a"}, errors.New("page 2 failed"))
		kept("page 2 failed", "a", "b", "c")
		l.set(nil, nil)
		kept("came back empty", "a", "b", "c")

		f.lacking("b")
		l.set([]string{"a"}, nil)
		calls := f.callsOf("c")
		r.sweep()
		testenv.Await(f.t, "b and c to be on their way out", func() bool { return f.life("b") < time.Minute && f.life("c") < 10*time.Minute })
		require.True(f.t, r.story("b").Entry.Absent)
		require.Equal(f.t, calls+1, f.callsOf("c"))
		require.Greater(f.t, f.life("a"), week)

		// A source that really has become empty says so for each id.
		f.lacking("a")
		l.set(nil, nil)
		r.sweep()
		require.Less(f.t, f.life("a"), time.Minute)
	})
}

func TestWhatTheStoreLosesComesBack(t *testing.T) {
	onReal(t, func(f *fixture) {
		ids := testenv.IDs("c", 250)
		f.materialize(ids...)
		r := f.start()
		f.awaitFresh(ids...)
		r.awaitNoPass()

		require.NoError(f.t, f.s.Client.Del(f.ctx, testenv.EntryKey("c-123")).Err())
		f.awaitFresh("c-123")
		require.Equal(f.t, len(ids)+1, f.callsOf(ids...), "only the missing value is loaded")

		for _, primary := range f.s.Primaries() {
			primary.Do("flushall")
			f.awaitFresh(ids...)
			r.awaitNoPass()
		}
	})
}

func TestAStoreThatIsTooSmallIsNamedAndNotRefilledInALoop(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Real(t, testenv.On(testenv.Standalone), testenv.Configured("maxmemory-policy volatile-ttl")))
	ids := testenv.IDs("c", 1500)
	f.materialize(ids...)
	f.cfg.BulkSize = 50
	value := []byte(`"` + strings.Repeat("x", 4000) + `"`)
	a, err := recalc.NewRaw(f.config(), load.Func(func(_ context.Context, ids []string) []load.Result {
		f.locked(func() { f.calls["all"] += len(ids) })
		return slices.Repeat([]load.Result{{Value: value}}, len(ids))
	}))
	require.NoError(t, err)
	server := f.s.Nodes()[0]
	used, _ := strconv.Atoi(server.Info("memory", "used_memory"))
	server.Do("config", "set", "maxmemory-policy", "volatile-lru")
	server.Do("config", "set", "maxmemory", used+3<<20)
	r := (&replica{Typed: &recalc.Typed[int]{Aggregate: a}, f: f}).run()

	testenv.Await(t, "the warning", func() bool { return r.warning("store_too_small") != "" })
	before := f.callsOf("all")
	time.Sleep(3 * f.cfg.LockTTL)
	require.Less(t, f.callsOf("all")-before, len(ids)/2)

	server.Do("config", "set", "maxmemory", 0)
	testenv.Await(t, "every value", func() bool {
		return len(f.s.Keys(testenv.EntryKey("*"))) == len(ids) && r.warning("store_too_small") == ""
	})
}

func TestSwitchingMaterializeOffLeavesNoLongLivedValue(t *testing.T) {
	each(t, func(f *fixture) {
		ids := testenv.IDs("c", 20)
		f.materialize(ids...)
		old := f.start()
		f.awaitFresh(ids...)
		old.stop()

		f.cfg.Materialize, f.cfg.ListEach = false, nil
		r := f.start()
		r.awaitNoPass()
		for _, id := range ids {
			require.LessOrEqual(f.t, f.life(id), 5*time.Minute)
		}
		require.Empty(f.t, f.s.Queue.Keys("*:roster*"))
	})
}

func TestVerifyFindsWhatDiffersAndNotWhatIsChanging(t *testing.T) {
	each(t, func(f *fixture) {
		ids := testenv.IDs("c", 60)
		l := f.materialize(ids...)
		f.cfg.LockTTL, f.cfg.MaxStale = time.Minute, 300*time.Millisecond
		r := f.start()
		f.awaitFresh(ids...)
		r.awaitNoPass()
		f.s.AwaitCheck(f.t)
		require.NoError(f.t, r.Pause(f.ctx))
		r.post("c-1")
		f.change("c-2", "c-3")
		f.s.Client.Del(f.ctx, testenv.EntryKey("c-4"))
		l.set(ids[:59], nil)
		f.follow(func(_ context.Context, id string) error {
			switch id {
			case "c-59":
				return recalc.ErrNotFound
			case "c-6":
				return errors.New("broken")
			case "c-3": // Its request comes only after the first look.
				if f.callsOf(id) > 2 {
					_, err := r.Enqueue(f.ctx, id)
					return err
				}
			}
			return nil
		})

		v, err := r.Verify(f.ctx, 0, nil)
		require.NoError(f.t, err)
		require.Equal(f.t, status.Verification{
			Done: true, Checked: 60, Total: 60, Changing: 2,
			Wrong: []status.Difference{{ID: "c-2"}}, Missing: []string{"c-4"}, Orphaned: []string{"c-59"},
			Failed: []status.Difference{{ID: "c-6", Error: "broken"}},
		}, v)
		require.Equal(f.t, []int{1, 0, 1}, []int{f.stored("c-2"), f.stored("c-4"), f.stored("c-59")}, "the evidence is still there")

		v, err = r.Verify(f.ctx, 5, nil)
		require.NoError(f.t, err)
		require.Equal(f.t, 5, v.Checked)
	})
}
