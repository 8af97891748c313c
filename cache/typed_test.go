package cache_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

// The ACL topology lets tests use this service's keys.
const shopService = "products-sync-service"

const (
	itemPrefix = shopService + "_item_"
	listPrefix = shopService + "_itemList_"
)

type item struct {
	ID, Category string
	Tags         []string
}

var (
	shopRegistry cache.Registry
	itemKind     = cache.Declare[item](&shopRegistry, shopSpace("item"))
	listKind     = cache.Declare[[]item](&shopRegistry, shopSpace("itemList"))
	pageRoute    = cache.DeclareRoute[[]item](&shopRegistry, shopSpace("req"), "v1-items", "sort", "expandOwner")
)

func shopSpace(name string) cache.Namespace {
	return cache.Namespace{Service: shopService, Name: name, IDs: cache.LowerCase}
}

// database is a source of items that counts its loads.
type database struct {
	mu    sync.Mutex
	rows  map[string]item
	loads []string
	// before, if set, runs after a load has read its row, and may fail it.
	before func(ctx context.Context, what string) error
}

func newDatabase() *database {
	return &database{rows: map[string]item{"1": {"1", "widgets", []string{"new"}}, "2": {"2", "gadgets", nil}}}
}

func (d *database) put(id, category string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rows[id] = item{ID: id, Category: category}
}

func (d *database) onLoad(f func(ctx context.Context, what string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.before = f
}

func (d *database) loaded() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]string{}, d.loads...)
}

func (d *database) query(ctx context.Context, what string, matches func(item) bool) (found []item, err error) {
	d.mu.Lock()
	for _, row := range d.rows {
		if matches(row) {
			found = append(found, row)
		}
	}
	d.loads = append(d.loads, what)
	before := d.before
	d.mu.Unlock()
	if before != nil {
		err = before(ctx, what)
	}
	return found, err
}

func (d *database) load(ctx context.Context, id string) (item, error) {
	found, err := d.query(ctx, id, func(i item) bool { return i.ID == id })
	if err != nil {
		return item{}, err
	} else if found == nil {
		return item{}, cache.ErrNotFound
	}
	return found[0], nil
}

func (d *database) source() cache.Source[item] { return cache.Source[item]{Load: d.load} }

func (d *database) listSource() cache.ListSource[item] {
	anything := func(item) bool { return true }
	return cache.ListSource[item]{
		All: func(ctx context.Context) ([]item, error) { return d.query(ctx, "all", anything) },
		InCategory: func(ctx context.Context, category string) ([]item, error) {
			return d.query(ctx, "in "+category, func(i item) bool { return i.Category == category })
		},
		Categories: func(ctx context.Context) (names []string, err error) {
			all, err := d.query(ctx, "categories", anything)
			for _, i := range all {
				names = append(names, i.Category)
			}
			return names, err
		},
	}
}

// hold keeps back the next load of what, once it has read the database.
func (d *database) hold(what string) (held <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	d.onLoad(func(_ context.Context, loading string) error {
		if loading == what {
			d.onLoad(nil)
			close(arrived)
			<-released
		}
		return nil
	})
	return arrived, sync.OnceFunc(func() { close(released) })
}

// shop is one process of a service that stands on every rung.
type shop struct {
	*cache.Cache
	t     *testing.T
	ctx   context.Context
	s     *testenv.Server
	store *store.Store
	db    *database
	log   *testenv.Buffer
	items *cache.Owner[item]
	lists *cache.List[item]
	pages *cache.Composite[[]item]
}

func eachShop(t *testing.T, test func(t *testing.T, s shop)) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) { test(t, openShop(t, s, newDatabase())) })
}

// linkedShop reaches a real server through a link that can fail or count.
func linkedShop(t *testing.T, changes ...func(*store.Config)) (shop, *testenv.Link) {
	t.Parallel()
	s, link := testenv.Real(t, testenv.On(testenv.Standalone)).Linked(t)
	return openShop(t, s, newDatabase(), changes...), link
}

func openShop(t *testing.T, server *testenv.Server, db *database, changes ...func(*store.Config)) shop {
	s := shop{t: t, ctx: t.Context(), s: server, store: server.Open(t, changes...), db: db, log: &testenv.Buffer{}}
	s.Cache = s.another(shopService)
	s.items = must(cache.NewOwner(s.Cache, itemKind, db.source(), cache.Policy{}))
	s.lists = must(cache.NewList(s.Cache, listKind, db.listSource(), cache.ListPolicy{}))
	s.pages = must(cache.NewComposite(s.Cache, pageRoute, func(ctx context.Context, _ cache.Params) ([]item, error) { return s.lists.All(ctx) }, 0))
	return s
}

// another returns an empty cache on the same connection and log.
func (s shop) another(service string) *cache.Cache {
	log := slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c := must(cache.New(cache.Config{Service: service, Store: s.store, Logger: log}))
	s.t.Cleanup(func() { c.Close() })
	return c
}

func (s shop) category(ctx context.Context, id string) string {
	s.t.Helper()
	found, err := s.items.Get(ctx, id)
	require.NoError(s.t, err)
	return found.Category
}

func (s shop) flush() {
	s.t.Helper()
	require.NoError(s.t, s.Flush(s.ctx))
}

func (s shop) stored(key string) string { return s.s.Client.Get(s.ctx, key).Val() }
func (s shop) life(key string) float64  { return s.s.Client.PTTL(s.ctx, key).Val().Seconds() }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }
