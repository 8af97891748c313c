package recalc_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

var settingsKey = keys.Sibling(testenv.QueueKey, "settings")

func (r *replica) get(id string) int {
	r.f.t.Helper()
	version, err := r.Get(r.f.ctx, id)
	require.NoError(r.f.t, err)
	return version
}

// joined waits until the store knows of the replica, which is the only one so far.
func (r *replica) joined() *replica {
	r.f.t.Helper()
	testenv.Await(r.f.t, "the replica to join", func() bool { return r.status().Workers > 0 })
	return r
}

// following starts a replica that drains nothing.
func (f *fixture) following() *replica {
	r := f.idle()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.Follow(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(r.stop)
	return r
}

func (f *fixture) generation() string {
	return f.s.Queue.Client.HGet(f.ctx, settingsKey, "generation").Val()
}

// awaitBeats waits until a replica has signed the record n more times.
func (f *fixture) awaitBeats(n int) {
	f.t.Helper()
	signs := func() (text string) {
		for field, at := range f.s.Queue.Client.HGetAll(f.ctx, settingsKey).Val() {
			if strings.HasPrefix(field, "live:") {
				text = max(text, at)
			}
		}
		return text
	}
	for range n {
		last := signs()
		testenv.Await(f.t, "a sign of life", func() bool { return signs() > last })
	}
}

func TestRefreshMakesEveryOlderEntryAMissOnce(t *testing.T) {
	each(t, func(f *fixture) {
		f.change("value", "many")
		f.lacking("absent")
		r, other := f.start().joined(), f.following()
		ids := []string{"value", "many", "absent"}
		_, err := r.GetMany(f.ctx, ids)
		require.NoError(f.t, err)
		f.change(ids...)
		f.follow(nil)

		require.NoError(f.t, r.Refresh(f.ctx, ""))
		require.Equal(f.t, 1, f.stored("value"), "without a sweep, a direct reader has the TTL")
		testenv.Await(f.t, "the other replica to follow", func() bool { return other.get("value") == 2 })
		for range 2 {
			values, err := r.GetMany(f.ctx, ids)
			require.NoError(f.t, err)
			require.Equal(f.t, map[string]int{"value": 2, "many": 2, "absent": 1}, values)
		}
		require.Equal(f.t, 2*len(ids), f.callsOf(ids...))

		// A program that knows no generations stores an old value beside a good mark.
		f.s.Client.Set(f.ctx, testenv.EntryKey("value"), "1", time.Minute)
		require.Equal(f.t, 2, r.get("value"))
	})
}

func TestALoadBelongsToTheGenerationInWhichItBegan(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.start().joined()
		require.NoError(f.t, r.Refresh(f.ctx, "first"))
		release := f.hold()
		r.post("worked")
		f.change("read")
		var readers sync.WaitGroup
		readers.Go(func() { _, _ = r.Get(f.ctx, "read") })
		f.awaitCalls(2, "worked", "read")

		f.change("worked", "read")
		require.NoError(f.t, r.Refresh(f.ctx, "second"))
		var late int
		readers.Go(func() { late, _ = r.Get(f.ctx, "read") })
		testenv.Await(f.t, "the later reader's miss", func() bool { return r.Stats().Misses == 2 })
		release()
		readers.Wait()
		r.awaitState("worked", status.Idle)
		require.Equal(f.t, 1, f.stored("worked"))
		require.Equal(f.t, []int{2, 2}, []int{late, r.get("worked")})
	})
}

func TestADefinitionCountsFromWhenTheLastOtherHasGone(t *testing.T) {
	t.Parallel()
	for name, oldStays := range map[string]bool{"a rollout": false, "a rollback": true} {
		t.Run(name, func(t *testing.T) {
			onReal(t, func(f *fixture) {
				f.list("listed")
				f.change("read")
				// The one that leaves only serves the API.
				var r, api *replica
				for i, stays := range []bool{oldStays, !oldStays} {
					if f.cfg.Revision = strconv.Itoa(i); stays {
						r = f.start().joined()
					} else {
						api = f.following()
						f.awaitBeats(1)
					}
				}
				testenv.Await(f.t, "two definitions", func() bool { return r.warning("mixed_definitions") != "" })
				require.Equal(f.t, []int{1, 1}, []int{api.get("read"), api.get("listed")})
				require.Empty(f.t, f.generation())

				f.change("read", "listed")
				api.stop()
				took := testenv.Await(f.t, "the other's value to go", func() bool { return r.get("read") == 2 })
				require.Less(f.t, took, 10*time.Second)
				f.awaitFresh("listed")
				require.Empty(f.t, r.warning("mixed_definitions"))
			})
		})
	}
}

func TestAProcessThatOnlyReadsServesNoOlderGeneration(t *testing.T) {
	each(t, func(f *fixture) {
		require.Zero(f.t, f.idle().get("a"))
		f.change("a")
		require.NoError(f.t, f.idle().Refresh(f.ctx, ""))
		require.Equal(f.t, 1, f.idle().get("a"))
	})
}

func TestAnOldValueFromASnapshotIsNotServed(t *testing.T) {
	t.Parallel()
	// stale saves the server while it has a's first value, and then has the second stored.
	stale := func(f *fixture, r *replica, server *testenv.Node) {
		r.post("a")
		f.awaitFresh("a")
		r.awaitState("a", status.Idle)
		server.Do("save")
		r.post("a")
		f.awaitFresh("a")
		r.awaitState("a", status.Idle)
	}
	standalone := testenv.On(testenv.Standalone)
	t.Run("while replicas run", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, testenv.Real(t, standalone))
		r := f.start().joined()
		stale(f, r, f.s.Nodes()[0])
		f.s.Restart()
		testenv.Await(t, "a cached read", func() bool {
			require.Equal(t, 2, r.get("a"))
			return r.Stats().Hits > 0
		})
	})
	t.Run("while none runs", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, testenv.Real(t, standalone))
		r := f.start().joined()
		stale(f, r, f.s.Nodes()[0])
		r.stop()
		f.s.Restart()
		require.Equal(t, 1, f.stored("a"))
		f.s.Client.Del(f.ctx, keys.Sibling(testenv.QueueKey, "workers")) // or the saved report would pass for the new replica's
		require.Equal(t, 2, f.start().joined().get("a"))
	})
	t.Run("under an ACL without INFO", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, testenv.Real(t, standalone, testenv.Restricted(testenv.KeyPrefix)))
		server := f.s.Nodes()[0]
		server.Do("acl", "setuser", testenv.RestrictedUser, "-info")
		r := f.idle(func(c *store.Config) { c.ReplicaAcks = store.NoAcks }).run().joined()
		stale(f, r, server)
		f.awaitBeats(2)
		server.Restart()
		testenv.Await(t, "a cached read", func() bool {
			require.Equal(t, 2, r.get("a"))
			return r.Stats().Hits > 0
		})
	})
}

func TestEitherServerEmptiedWhileNoReplicaRunsStartsOver(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Real(t, testenv.On(testenv.DurableQueue)))
	f.list("a")
	r := f.start().joined()
	require.Nil(t, r.status().Pass, "a new store has lost nothing")
	for _, emptied := range []*testenv.Server{f.s, f.s.Queue} {
		r.stop()
		emptied.DoAll("flushall")
		f.change("a")
		r = f.start()
		f.awaitFresh("a")
		r.awaitNoPass()
	}
}

func TestAFailoverThatLostNothingStartsNothing(t *testing.T) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	primary, standby := s.Nodes()[0], testenv.Real(t, testenv.On(testenv.Standalone)).Nodes()[0]
	standby.Follow(primary)
	f := newFixture(t, s)
	r := f.start().joined()
	f.awaitBeats(2)
	r.post("a")
	f.awaitFresh("a")
	primary.Do("wait", 1, 5000)

	// As in a planned swap, the old primary takes a few more beats, which are lost.
	standby.Do("replicaof", "no", "one")
	time.Sleep(1200 * time.Millisecond)
	link.Retarget(standby.Addr)
	primary.Kill()
	signed := standby.Client.HGetAll(f.ctx, testenv.KeyPrefix+"recalc_heartbeat").Val()
	testenv.Await(t, "beats on the new primary", func() bool {
		before, _ := strconv.Atoi(signed["count"])
		count, _ := standby.Client.HGet(f.ctx, testenv.KeyPrefix+"recalc_heartbeat", "count").Int()
		return count >= before+3
	})
	require.Empty(t, standby.Client.HGet(f.ctx, settingsKey, "generation").Val())
	require.Equal(t, 1, r.get("a"))
	require.Equal(t, 1, f.callsOf("a"))
}

func TestAPauseAndOverridesOutlastAnEmptiedStore(t *testing.T) {
	onReal(t, func(f *fixture) {
		r, other := f.start().joined(), f.start()
		require.NoError(f.t, r.Pause(f.ctx))
		_, err := r.Override(f.ctx, status.Settings{Rate: new(7.0)})
		require.NoError(f.t, err)
		f.awaitBeats(3)

		for _, primary := range f.s.Queue.Primaries() {
			primary.Do("flushall")
		}
		r.post("a")
		testenv.Await(f.t, "the pause to be back", func() bool { return f.idle().status().Paused })
		tuning, err := f.idle().Tuning(f.ctx)
		require.NoError(f.t, err)
		require.Equal(f.t, status.Settings{Rate: new(7.0)}, tuning.Overrides)
		f.awaitBeats(1)
		require.Zero(f.t, f.callsOf("a"))

		require.NoError(f.t, other.Resume(f.ctx))
		f.awaitFresh("a")
		f.awaitBeats(2)
		require.False(f.t, r.status().Paused, "what an operator lifts stays lifted")
	})
}

func TestAPassKeepsItsPlaceAndEndsALapAfterTheLastCause(t *testing.T) {
	onReal(t, func(f *fixture) {
		ids := testenv.IDs("c", 7000) // more than a pass puts in the lane
		l := f.list(ids...)
		f.cfg.BatchSize = 500
		r := f.start()
		require.NoError(f.t, r.Pause(f.ctx))
		require.NoError(f.t, r.Sweep(f.ctx))
		testenv.Await(f.t, "a full lane", func() bool { return r.status().Background >= 5000 })
		require.Zero(f.t, r.status().Depth)
		r.stop()

		// The next replica goes on, without listing again or repeating the ids.
		r = f.start()
		require.NoError(f.t, r.Resume(f.ctx))
		r.awaitNoPass()
		require.Equal(f.t, 1, l.count())
		require.InDelta(f.t, len(ids), f.callsOf(ids...), 1000)

		// A cause that comes when the first ids are done has them done again.
		require.NoError(f.t, r.Sweep(f.ctx))
		var once sync.Once
		stopped, goOn := make(chan struct{}), make(chan struct{})
		f.follow(func(context.Context, string) error {
			once.Do(func() { close(stopped) })
			<-goOn
			return nil
		})
		<-stopped
		f.change(ids...)
		require.NoError(f.t, r.Refresh(f.ctx, "the database was restored"))
		r.awaitPass("the new reason", func(p *status.Pass) bool { return p.Reason == "the database was restored" })
		close(goOn)
		r.awaitNoPass()
		r.awaitState(ids[0], status.Idle)
		f.awaitFresh(ids...)
	})
}

func TestAFailingListingAndItsBadIDsShowInTheStatus(t *testing.T) {
	each(t, func(f *fixture) {
		l := f.list("a", "b")
		l.set([]string{"a", "no good"}, errors.New("the source answered 500"))
		r := f.start()
		require.NoError(f.t, r.Sweep(f.ctx))
		r.awaitPass("the error", func(p *status.Pass) bool { return p.LastError == "the source answered 500" })
		f.awaitFresh("a")

		l.set([]string{"a", "no good", "b"}, nil)
		r.awaitNoPass()
		f.awaitFresh("b")
		require.Equal(f.t, 1, f.callsOf("a"))
		require.Contains(f.t, r.warning("ids_left_out"), `"no good"`)
		require.Empty(f.t, f.s.Queue.Keys("*:roster*"))

		l.set([]string{"a"}, nil)
		r.sweep()
		require.Empty(f.t, r.warning("ids_left_out"))
	})
}

func TestAChangeReachesEveryLiveVersion(t *testing.T) {
	each(t, func(f *fixture) {
		f.cfg.Sole, f.cfg.Version = false, 1
		first := f.start().joined()
		f.cfg.Version = 2
		second := f.start().joined()
		require.NoError(f.t, second.Pause(f.ctx))
		f.change("a", "b", "c")
		require.Equal(f.t, []int{1, 1, 1}, []int{second.get("a"), second.get("b"), second.get("c")})

		first.post("a")
		require.LessOrEqual(f.t, second.story("a").Entry.TTLSeconds, f.cfg.MaxStale.Seconds())
		f.change("b")
		_, err := first.EnqueueBackground(f.ctx, "b")
		require.NoError(f.t, err)
		require.NoError(f.t, second.Resume(f.ctx))
		testenv.Await(f.t, "the other version's values", func() bool { return second.get("a") == 2 && second.get("b") == 2 })

		f.change("c")
		require.NoError(f.t, first.Refresh(f.ctx, ""))
		testenv.Await(f.t, "the other version to start over", func() bool { return second.get("c") == 2 })

		// While the store has lost the list, no change is passed on.
		versions := f.cfg.Service + ":v1:recalc:" + f.cfg.Name + ":versions"
		f.s.Client.Del(f.ctx, versions)
		first.post("c")
		_, err = second.Override(f.ctx, status.Settings{BatchDelay: new(0.01)}) // so that it announces itself now
		require.NoError(f.t, err)
		testenv.Await(f.t, "the other version to start over again", func() bool { return second.get("c") == 3 })

		// A version that has been away for long has missed changes.
		second.stop()
		f.s.Client.HSet(f.ctx, versions, "2", "gone")
		first.post("c")
		require.Zero(f.t, second.status().Depth)
		require.Equal(f.t, 4, f.start().joined().get("c"))
	})
}
