package cache_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/cache/cachetest"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

func TestEveryWriteInvalidatesAndLogsTheCount(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		ended, cancel := context.WithCancel(s.ctx)
		cancel()
		for _, ctx := range []context.Context{s.ctx, cache.WithNoCache(s.ctx), ended} {
			s.category(s.ctx, "1")
			s.items.Invalidate(ctx, "forms no key", "1", "")
			s.flush()
			require.Empty(t, s.s.Keys("*"))
		}
		require.Contains(t, s.log.String(), "key="+itemPrefix+"1 keys=1 removed=1")
		s.items.Invalidate(s.ctx, "1")
		s.flush()
		require.Contains(t, s.log.String(), "removed=0")
	})
}

func TestACreationEndsACachedAbsence(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		require.ErrorIs(t, failure(s.items.Get(s.ctx, "3")), cache.ErrNotFound)
		s.db.put("3", "widgets")
		s.items.Invalidate(s.ctx, "3")
		require.Equal(t, "widgets", s.category(s.ctx, "3"))
	})
}

func TestAnotherProcesssSlowLoadCannotUndoAWrite(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		other := openShop(t, s.s, s.db)
		held, release := s.db.hold("1")
		var reading sync.WaitGroup
		reading.Go(func() { _, _ = other.items.Get(s.ctx, "1") })
		<-held
		s.db.put("1", "written")
		s.items.Invalidate(s.ctx, "1")
		s.flush()
		release()
		reading.Wait()
		require.EqualValues(t, 1, other.Stats().RefusedFills)
		require.Equal(t, "written", other.category(s.ctx, "1"))
	})
}

func TestAWriterNeitherWaitsNorReadsTheOldValue(t *testing.T) {
	s, link := linkedShop(t)
	s.category(s.ctx, "1")
	deletion := link.Hold("evalsha")
	s.db.put("1", "written")
	s.items.Invalidate(s.ctx, "1")
	deletion.AwaitCaught()
	require.Contains(t, s.stored(itemPrefix+"1"), "widgets")
	require.Equal(t, "written", s.category(s.ctx, "1"))
	deletion.Deliver()
}

func TestAnInvalidationOutlastsAnOutage(t *testing.T) {
	s, link := linkedShop(t)
	must(s.items.GetMany(s.ctx, []string{"1", "2"}))
	link.Refuse()
	s.items.Invalidate(s.ctx, "1")
	require.Error(t, s.Flush(s.ctx))
	s.items.Invalidate(s.ctx, "2")
	require.Len(t, s.s.Keys("*"), 2)
	link.Heal()
	testenv.Await(t, "the deletions land", func() bool { return len(s.s.Keys("*")) == 0 })
	require.Contains(t, s.log.String(), `level=WARN msg="an invalidation failed`)
}

func TestIdsThatKeepFailingHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	// Where slots apply, each id fails alone: here by ACL, as it would on a dead shard.
	server := testenv.Real(t, testenv.On(testenv.Standalone))
	server.DoAll("acl", "setuser", "partial", "on", ">secret", "~*_item_1*", "+@all")
	t.Cleanup(func() { server.DoAll("acl", "deluser", "partial") })
	s := openShop(t, server, newDatabase(), func(cfg *store.Config) {
		cfg.URL, cfg.Mode = "redis://partial:secret@"+server.Nodes()[0].Addr, store.Proxy
	})
	s.category(s.ctx, "1")
	s.items.Invalidate(s.ctx, append(testenv.IDs("denied", 1500), "1")...)
	require.ErrorIs(t, s.Flush(s.ctx), store.ErrDenied)
	require.Empty(t, s.s.Keys("*"))

	s.category(s.ctx, "1")
	require.ErrorContains(t, s.Close(), "1500 invalidations")
	require.NotEmpty(t, s.stored(itemPrefix+"1"), "what has been deleted is not deleted again")
}

func TestAReadAfterAWriteJoinsNoOlderLoadDuringAnOutage(t *testing.T) {
	s, link := linkedShop(t)
	link.Refuse()
	held, release := s.db.hold("1")
	defer release()
	go func() { _, _ = s.items.Get(s.ctx, "1") }()
	<-held
	s.db.put("1", "written")
	s.items.Invalidate(s.ctx, "1")
	ctx, cancel := context.WithTimeout(s.ctx, testenv.Patience)
	defer cancel()
	require.Equal(t, "written", s.category(ctx, "1"))
}

func TestTheBacklogOfAnOutageIsBounded(t *testing.T) {
	s, link := linkedShop(t)
	link.Refuse()
	s.items.Invalidate(s.ctx, "1")
	require.Error(t, s.Flush(s.ctx))
	s.items.Invalidate(s.ctx, testenv.IDs("id", 150_000)...)
	require.Contains(t, s.log.String(), `level=ERROR msg="too many invalidations`)
	require.ErrorContains(t, s.Close(), "100000 invalidations")
}

func TestCloseSendsWhatIsWaiting(t *testing.T) {
	s, link := linkedShop(t)
	ids := testenv.IDs("id", 2500)
	must(s.items.GetMany(s.ctx, append(ids, "1")))
	link.Delay(20 * time.Millisecond)
	s.items.Invalidate(s.ctx, ids...)
	require.NoError(t, s.Close())
	require.Equal(t, []string{itemPrefix + "1"}, s.s.Keys("*"))

	s.items.Invalidate(s.ctx, "1") // by a request that outlived the shutdown
	require.Empty(t, s.s.Keys("*"))
}

func TestCloseDoesNotWaitOutAnOutage(t *testing.T) {
	s, link := linkedShop(t, testenv.Timeout(50*time.Millisecond))
	link.Blackhole()
	s.items.Invalidate(s.ctx, "1", "2")
	s.lists.Invalidate(s.ctx, "a", "b")
	s.pages.Invalidate(s.ctx, nil)
	require.ErrorContains(t, s.Close(), "2 invalidations of "+itemPrefix+"* are lost")
	require.NoError(t, s.store.Close())
}

func TestAWriteInvalidatesEveryDeclaredVersion(t *testing.T) {
	memory, db, r := cachetest.New(t), newDatabase(), new(cache.Registry)
	var owners []*cache.Owner[item]
	kinds := []cache.Kind[item]{
		cache.Declare[item](r, cache.Namespace{Service: "app", Name: "item", Version: 1}),
		cache.Declare[item](r, cache.Namespace{Service: "app", Name: "item", Version: 2}),
	}
	for _, kind := range kinds {
		owners = append(owners, must(cache.NewOwner(memory.Cache("app"), kind, db.source(), cache.Policy{})))
	}
	for _, writer := range owners {
		for _, reader := range owners {
			must(reader.Get(t.Context(), "1"))
		}
		require.Equal(t, []string{"app:v1:item:1", "app:v2:item:1"}, memory.Keys())
		writer.Invalidate(t.Context(), "1")
		require.Empty(t, memory.Keys())
	}
}

func TestABurstOfWritesCostsOneLoad(t *testing.T) {
	memory, db := cachetest.New(t), newDatabase()
	items := must(cache.NewOwner(memory.Cache(shopService), itemKind, db.source(), cache.Policy{}))
	must(items.Get(t.Context(), "1"))
	items.Expire(t.Context(), "1")
	_, first := memory.Entry(itemPrefix + "1")
	require.InDelta(t, 1.5, first.Seconds(), 0.5)

	for step := range 9 {
		memory.Advance(100 * time.Millisecond)
		db.put("1", "written")
		items.Expire(t.Context(), "1")
		_, left := memory.Entry(itemPrefix + "1")
		require.Equal(t, first-time.Duration(step+1)*100*time.Millisecond, left)
		require.Equal(t, "widgets", must(items.Get(t.Context(), "1")).Category)
	}
	memory.Advance(1100 * time.Millisecond)
	require.Equal(t, "written", must(items.Get(t.Context(), "1")).Category)
	require.Len(t, db.loaded(), 2)
}

func TestADeletionBeatsAnExpiryThatWaitsWithIt(t *testing.T) {
	memory := cachetest.New(t)
	items := must(cache.NewOwner(memory.Cache(shopService), itemKind, newDatabase().source(), cache.Policy{}))
	must(items.GetMany(t.Context(), []string{"1", "2"}))
	memory.Down()
	items.Expire(t.Context(), "1")
	items.Invalidate(t.Context(), "1", "2")
	items.Expire(t.Context(), "2")
	memory.Up()
	require.Empty(t, memory.Keys())
}

func TestExpireAroundExpiresHoweverTheWriteEnds(t *testing.T) {
	memory := cachetest.New(t)
	items := must(cache.NewOwner(memory.Cache(shopService), itemKind, newDatabase().source(), cache.Policy{ExpireJitter: cache.NoJitter}))
	affected := func(ctx context.Context) ([]string, error) {
		require.True(t, load.NoCache(ctx))
		return []string{"1"}, nil
	}
	life := func() time.Duration {
		_, left := memory.Entry(itemPrefix + "1")
		return left
	}
	around := func(outcome func() error) error {
		memory.Advance(time.Hour)
		must(items.Get(t.Context(), "1"))
		return items.ExpireAround(t.Context(), affected, func(context.Context) error {
			require.Greater(t, life(), time.Second, "the expiry follows the write")
			return outcome()
		})
	}
	require.NoError(t, around(func() error { return nil }))
	require.Equal(t, time.Second, life())
	require.ErrorIs(t, around(func() error { return context.DeadlineExceeded }), context.DeadlineExceeded)
	require.Equal(t, time.Second, life())
	require.Panics(t, func() { _ = around(func() error { panic("oops") }) })
	require.Equal(t, time.Second, life())

	affected = func(context.Context) ([]string, error) { return nil, errSourceFailed }
	require.ErrorIs(t, around(func() error { panic("written") }), errSourceFailed)
}
