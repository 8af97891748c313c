package cache_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

var errSourceFailed = errors.New("the source failed")

func TestEveryOutcomeIsCountedAndLogged(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		for range 2 {
			require.Equal(t, "widgets", s.category(s.ctx, "1"))
			require.ErrorIs(t, failure(s.items.Get(s.ctx, "9")), cache.ErrNotFound)
		}
		s.category(cache.WithNoCache(s.ctx), "1")
		require.ErrorIs(t, failure(s.items.Get(s.ctx, "no key")), cache.ErrNotFound)

		held, release := s.db.hold("2")
		go func() { _, _ = s.items.Get(s.ctx, "2") }()
		<-held
		go func() {
			for s.Stats().Joined == 0 && s.ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			release()
		}()
		s.category(s.ctx, "2")

		require.Equal(t, []string{"1", "9", "1", "no key", "2"}, s.db.loaded())
		require.Equal(t, cache.Stats{Hits: 1, NegativeHits: 1, Misses: 4, Bypasses: 1, Joined: 1, Skipped: 1}, s.Stats())
		for _, outcome := range []string{"hit", "negative-hit", "miss", "bypass", "joined", "skipped"} {
			require.Regexp(t, "level=DEBUG msg=cache outcome="+outcome+` key="?`+itemPrefix, s.log.String())
		}
		require.Equal(t, load.Absent, s.stored(itemPrefix+"9"))
	})
}

func TestEveryEntryHasItsTTL(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		s.category(s.ctx, "1")
		_, _ = s.items.Get(s.ctx, "9")
		must(s.pages.Get(s.ctx, nil))
		classed := must(cache.NewOwner(s.another(shopService), itemKind, s.db.source(), cache.Policy{Class: cache.Reference}))
		must(classed.Get(s.ctx, "2"))

		lives := map[string]float64{itemPrefix + "1": 60, itemPrefix + "9": 30, itemPrefix + "2": 1800, listPrefix + "all": 60, shopService + "_req_v1-items": 10}
		require.Len(t, s.s.Keys("*"), len(lives))
		for key, life := range lives {
			require.LessOrEqual(t, s.life(key), life*1.1, key)
			require.Greater(t, s.life(key), life*0.9-5, key)
		}
	})
}

func TestAnotherSpellingCannotPoisonAnEntry(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		s.db.put("A b", "odd")
		for range 2 {
			require.ErrorIs(t, failure(s.items.Get(cache.WithNoCache(s.ctx), " 1")), cache.ErrNotFound)
			require.Equal(t, "odd", s.category(s.ctx, "A b"))
		}
		require.Empty(t, s.s.Keys("*"))
		require.Equal(t, []string{" 1", "A b", " 1", "A b"}, s.db.loaded())
		require.Equal(t, "widgets", s.category(s.ctx, "1"))
	})
}

func TestNoRungStoresAFailure(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		s.db.onLoad(func(context.Context, string) error { return errSourceFailed })
		require.ErrorIs(t, failure(s.items.Get(s.ctx, "1")), errSourceFailed)
		require.ErrorIs(t, failure(s.pages.Get(s.ctx, nil)), errSourceFailed)

		s.db.onLoad(func(context.Context, string) error { panic("oops") })
		require.ErrorContains(t, failure(s.items.GetMany(s.ctx, []string{"2", "3"})), "panic: oops")

		// A part that is missing does not prove a list or a composite absent.
		s.db.onLoad(func(context.Context, string) error { return cache.ErrNotFound })
		require.ErrorIs(t, failure(s.pages.Get(cache.WithNoCache(s.ctx), nil)), cache.ErrNotFound)
		require.Empty(t, s.s.Keys("*"))
	})
}

func TestAnEntryOfAnotherShapeIsAMiss(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		for _, entry := range []string{"{", "null", "7", `{"Category": "half", "Tags": 3}`} {
			s.s.Client.Set(s.ctx, itemPrefix+"2", entry, time.Hour)
			require.Equal(t, map[string]item{"2": {"2", "gadgets", nil}}, must(s.items.GetMany(s.ctx, []string{"2"})), entry)
			s.s.Client.Set(s.ctx, itemPrefix+"2", entry, time.Hour)
			require.Equal(t, "gadgets", s.category(s.ctx, "2"), entry)
			require.Contains(t, s.stored(itemPrefix+"2"), "gadgets")
		}
	})
}

func TestACallerCannotChangeAnothersValue(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		ctx := cache.WithMemo(s.ctx)
		for range 3 {
			found := must(s.items.Get(ctx, "1"))
			require.Equal(t, []string{"new"}, found.Tags)
			found.Tags[0] = "changed"
		}
		require.Equal(t, []string{"new"}, s.db.rows["1"].Tags)
	})
}

func TestValuesThatCannotBeStoredAreStillAnswered(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		values := map[string]string{"large": strings.Repeat("x", load.MaxValueBytes), "sentinel": "not_present"}
		texts := must(cache.NewOwner(s.Cache, cache.Declare[string](new(cache.Registry), shopSpace("text")),
			cache.Source[string]{Load: func(_ context.Context, id string) (string, error) { return values[id], nil }}, cache.Policy{}))
		for range 2 {
			require.Equal(t, values, must(texts.GetMany(s.ctx, []string{"large", "sentinel"})))
		}
		require.Empty(t, s.s.Keys("*"))
		require.Equal(t, 1, strings.Count(s.log.String(), "too large to cache"))
	})
}

func TestGetManyLoadsWhatIsMissingTogetherAndOnce(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		var calls [][]string
		bulk := must(cache.NewOwner(s.another(shopService), itemKind, cache.Source[item]{
			LoadMany: func(_ context.Context, ids []string) (map[string]item, error) {
				slices.Sort(ids)
				calls = append(calls, ids)
				return s.db.rows, nil
			},
		}, cache.Policy{}))
		must(bulk.Get(s.ctx, "1"))
		for range 2 {
			require.Equal(t, s.db.rows, must(bulk.GetMany(s.ctx, []string{"9", "2", "1", "2"})))
		}
		require.Equal(t, [][]string{{"1"}, {"2", "9"}}, calls)
		require.Empty(t, must(bulk.GetMany(s.ctx, nil)))
	})
}

func TestGetManyReturnsWhatItGotWithTheFailure(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		s.db.onLoad(func(_ context.Context, id string) error { return map[string]error{"2": errSourceFailed}[id] })
		found, err := s.items.GetMany(s.ctx, []string{"1", "2"})
		require.EqualError(t, err, `id "2": the source failed`)
		require.Len(t, found, 1)
		require.Equal(t, []string{itemPrefix + "1"}, s.s.Keys("*"))
	})
}

func TestAHitAndAHundredHitsEachCostOneRoundTrip(t *testing.T) {
	s, link := linkedShop(t)
	ids := testenv.IDs("id", 100)
	for _, id := range ids {
		s.db.put(id, "widgets")
	}
	must(s.items.GetMany(s.ctx, ids))
	consumer := must(cache.NewConsumer(s.another("reader"), itemKind, s.db.source()))

	for name, read := range map[string]func(){
		"owner, 1":      func() { must(s.items.Get(s.ctx, ids[0])) },
		"owner, 100":    func() { require.Len(t, must(s.items.GetMany(s.ctx, ids)), 100) },
		"consumer, 1":   func() { must(consumer.Get(s.ctx, ids[0])) },
		"consumer, 100": func() { require.Len(t, must(consumer.GetMany(s.ctx, ids)), 100) },
	} {
		gets, scripts := link.Count("get\r\n"), link.Count("eval") // MGET ends as GET does
		read()
		require.Equal(t, []int{1, 0}, []int{gets(), scripts()}, name)
	}
	require.Len(t, s.db.loaded(), 100)
}

func TestReadsOutliveASilentStore(t *testing.T) {
	s, link := linkedShop(t, testenv.Timeout(50*time.Millisecond))
	link.Blackhole()
	testenv.Await(t, "the store is marked down", func() bool {
		require.Equal(t, "widgets", s.category(s.ctx, "1"))
		return s.store.Down()
	})
	sent := link.Count(itemPrefix)
	require.Len(t, must(s.items.GetMany(s.ctx, []string{"1", "2"})), 2)
	require.Len(t, must(s.pages.Get(s.ctx, nil)), 2)
	require.Zero(t, sent())
}

func TestAMemoSparesRoundTripsAndHidesNoWrite(t *testing.T) {
	s, link := linkedShop(t)
	s.category(s.ctx, "1")
	trips := link.Count(itemPrefix)
	testenv.Await(t, "a repeat within the memo's life", func() bool {
		ctx, before := cache.WithMemo(s.ctx), trips()
		s.category(ctx, "1")
		s.category(ctx, "1")
		must(s.items.GetMany(ctx, []string{"1"}))
		return trips() == before+1
	})

	ctx := cache.WithMemo(s.ctx)
	s.category(ctx, "1")
	s.db.put("1", "written")
	s.items.Invalidate(ctx, "1")
	require.Equal(t, "written", s.category(ctx, "1"))

	s.db.put("1", "fresh")
	require.Equal(t, "fresh", s.category(cache.WithNoCache(ctx), "1"))
	require.Equal(t, "fresh", s.category(ctx, "1"))

	s.db.put("1", "elsewhere")
	s.items.Invalidate(s.ctx, "1")
	testenv.Await(t, "the memo forgets", func() bool { return s.category(ctx, "1") == "elsewhere" })
}

func TestAMemoFeedsNoLoad(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		ctx := cache.WithMemo(s.ctx)
		must(s.lists.All(ctx))
		s.db.put("3", "widgets")
		s.lists.Invalidate(s.ctx, "", "widgets") // by another request
		s.flush()
		require.Len(t, must(s.pages.Get(ctx, nil)), 3)
	})
}

func TestAMemoIsBounded(t *testing.T) {
	s, link := linkedShop(t)
	for name, c := range map[string]struct{ ids, size int }{"many": {1025, 1}, "large": {6, 200 << 10}} {
		ctx, ids := cache.WithMemo(s.ctx), testenv.IDs(name, c.ids)
		for _, id := range ids {
			s.db.put(id, strings.Repeat("x", c.size))
		}
		must(s.items.GetMany(s.ctx, ids))
		must(s.items.GetMany(ctx, ids))
		trips := link.Count(itemPrefix)
		s.category(ctx, ids[len(ids)-1])
		require.Equal(t, 1, trips(), name)
	}
}
