package cache_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/testenv"
)

const pageKey = shopService + "_req_v1-items"

func TestAWriteWipesEveryShapeAndTheOldCategory(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		must(s.lists.All(s.ctx))
		for _, category := range []string{"widgets", "gadgets", "empty"} {
			must(s.lists.InCategory(s.ctx, category))
		}
		require.Len(t, s.s.Keys(listPrefix+"*"), 4)
		s.db.put("1", "empty")
		s.lists.Invalidate(s.ctx, "widgets", "empty")
		s.flush()
		require.Empty(t, s.s.Keys("*"))
	})
}

func TestAnEmptyListIsAValueAndNoCategoryNamesAll(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		for range 2 {
			require.Equal(t, []item{}, must(s.lists.InCategory(s.ctx, "all")))
			require.Len(t, must(s.lists.All(s.ctx)), 2)
		}
		require.Equal(t, "[]", s.stored(listPrefix+"category.all"))
		require.Equal(t, []string{"in all", "all"}, s.db.loaded())
	})
}

func TestFreeTextIsNeverCached(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		s.db.put("3", "Home & Garden")
		require.Len(t, must(s.lists.InCategory(s.ctx, "Home & Garden")), 1)
		s.lists.Invalidate(s.ctx, "Home & Garden", "")
		s.flush()

		echo := must(cache.NewComposite(s.another(shopService), pageRoute, func(_ context.Context, p cache.Params) ([]item, error) {
			return []item{{ID: p["search"] + p["sort"]}}, nil
		}, 0))
		for want, params := range map[string]cache.Params{"shoes": {"search": "shoes"}, "hats": {"search": "hats"}, "by price": {"sort": "by price"}} {
			require.Equal(t, want, must(echo.Get(s.ctx, params))[0].ID)
		}
		require.Empty(t, s.s.Keys("*"))
	})
}

func TestAWipeSurvivesAFailingListOfCategories(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		must(s.lists.All(s.ctx))
		must(s.lists.InCategory(s.ctx, "gadgets"))
		s.db.onLoad(func(context.Context, string) error { panic("oops") })
		s.lists.Invalidate(s.ctx, "widgets", "widgets")
		require.ErrorContains(t, s.Flush(s.ctx), "oops")
		require.Equal(t, []string{listPrefix + "category.gadgets"}, s.s.Keys("*"))
		s.db.onLoad(nil)
		testenv.Await(t, "the wipe ends", func() bool { return len(s.s.Keys("*")) == 0 })
	})
}

func TestACompositeIsDeletedAfterItsParts(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		must(s.pages.Get(s.ctx, nil))
		held, release := s.db.hold("categories")
		defer release()
		s.db.put("3", "widgets")
		s.lists.Invalidate(s.ctx, "", "widgets")
		s.pages.Invalidate(s.ctx, nil)
		<-held
		require.Len(t, must(s.pages.Get(s.ctx, nil)), 3, "the writer sees its write meanwhile")
		require.NotEmpty(t, s.stored(pageKey))
		release()
		s.flush()
		require.Empty(t, s.stored(pageKey))
	})
}

func TestNoCacheRepairsACompositeAndItsParts(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		must(s.pages.Get(s.ctx, nil))
		s.db.put("3", "unannounced")
		require.Len(t, must(s.pages.Get(s.ctx, nil)), 2)
		require.Len(t, must(s.pages.Get(cache.WithNoCache(s.ctx), nil)), 3)
		require.Contains(t, s.stored(pageKey), "unannounced")
		require.Contains(t, s.stored(listPrefix+"all"), "unannounced")
	})
}
