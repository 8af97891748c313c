package products

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/examples/estate/kinds"
)

// table stands for a database.
type table struct {
	mu   sync.Mutex
	rows map[string]kinds.Product
}

func newTable() *table {
	return &table{rows: map[string]kinds.Product{
		"1": {ID: "1", Category: "widgets", Price: 9.99, Stock: 4, OwnerID: "1"},
		"2": {ID: "2", Category: "widgets", Price: 20, Stock: 1, OwnerID: "2"},
		"3": {ID: "3", Category: "gadgets", Price: 5, Stock: 12, OwnerID: "1"},
	}}
}

// put returns the row that it replaced, or the zero Product.
func (t *table) put(p kinds.Product) (old kinds.Product) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, t.rows[p.ID] = t.rows[p.ID], p
	return old
}

func (t *table) byID(_ context.Context, id string) (kinds.Product, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, found := t.rows[id]
	if !found {
		return p, cache.ErrNotFound
	}
	return p, nil
}

func (t *table) where(matches func(kinds.Product) bool) []kinds.Product {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := []kinds.Product{}
	for _, id := range slices.Sorted(maps.Keys(t.rows)) {
		if matches(t.rows[id]) {
			found = append(found, t.rows[id])
		}
	}
	return found
}

func (t *table) all(context.Context) ([]kinds.Product, error) {
	return t.where(func(kinds.Product) bool { return true }), nil
}

func (t *table) inCategory(_ context.Context, category string) ([]kinds.Product, error) {
	return t.where(func(p kinds.Product) bool { return p.Category == category }), nil
}

func (t *table) search(text string) []kinds.Product {
	return t.where(func(p kinds.Product) bool { return strings.Contains(p.Category, text) })
}

func (t *table) categories(ctx context.Context) (names []string, err error) {
	all, err := t.all(ctx)
	for _, p := range all {
		names = append(names, p.Category)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
