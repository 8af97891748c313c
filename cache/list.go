package cache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

// No category can name the unfiltered shape, not even one called "all".
const (
	allShape      = "all"
	categoryShape = "category."
)

// ListSource is where a List's items come from. All three functions are
// required, and what Source says of its own holds for them.
type ListSource[T any] struct {
	All        func(ctx context.Context) ([]T, error)
	InCategory func(ctx context.Context, category string) ([]T, error)
	// Categories names those that have items. It is called in the background after
	// writes, and must read the source itself, not the List.
	Categories func(ctx context.Context) ([]string, error)
}

// ListPolicy says how long lists live. Its fields are those of Policy.
type ListPolicy struct {
	TTL   time.Duration
	Class Class
}

// List is the second rung: a collection, whole and by category, all of which
// any write wipes. An empty list is a value like any other.
//
// There is no shape for a search: nothing could list its keys to wipe them.
type List[T any] struct {
	reader  *reader[[]T]
	source  ListSource[T]
	backlog backlog
}

// NewList makes c's service the owner of kind, which must be declared under its name.
func NewList[T any](c *Cache, kind Kind[[]T], source ListSource[T], policy ListPolicy) (*List[T], error) {
	if source.All == nil || source.InCategory == nil || source.Categories == nil {
		return nil, errors.New("cache: a ListSource needs All, InCategory and Categories")
	}
	ttl, err := policy.Class.pick(policy.TTL)
	if err != nil {
		return nil, fmt.Errorf("cache: %s: %w", kind.Pattern(), err)
	}
	codec, err := load.NewCodec[[]T]()
	if err != nil {
		return nil, err
	}
	if !kind.ns.IDs.Allows(allShape) {
		return nil, fmt.Errorf("cache: %s: a list's keys hold words, which the rule %s refuses; leave IDs unset", kind.Pattern(), kind.ns.IDs)
	}
	l := &List[T]{source: source}
	l.backlog.rung, l.backlog.rest = listRung, l.categoryShapes
	if err := c.own(kind.registry, declaration{Namespace: kind.ns}, &l.backlog, ttl, entries.Config{}); err != nil {
		return nil, err
	}
	l.reader = &reader[[]T]{l.backlog.versions[0], codec}
	return l, nil
}

// All returns every item.
func (l *List[T]) All(ctx context.Context) ([]T, error) {
	return l.reader.get(ctx, allShape, load.Fresh(load.Func(l.load)))
}

// InCategory returns one category's items. A name that the kind's rule for ids
// refuses goes to the source every time; Text allows "Home & Garden".
func (l *List[T]) InCategory(ctx context.Context, category string) ([]T, error) {
	return l.reader.get(ctx, categoryShape+category, load.Fresh(load.Func(l.load)))
}

// Invalidate wipes every shape, in the manner of Owner.Invalidate. from and to
// are the written item's category before and after, with "" for none. They are
// asked for because a category that has just been emptied can no longer be listed.
func (l *List[T]) Invalidate(ctx context.Context, from, to string) {
	l.backlog.add(ctx, []string{allShape, categoryShape + from, categoryShape + to}, deletion)
}

// Stats returns this list's counts.
func (l *List[T]) Stats() Stats { return l.reader.entries.Stats() }

func (l *List[T]) load(ctx context.Context, shapes []string) []load.Result {
	var items []T
	var err error
	if category, filtered := strings.CutPrefix(shapes[0], categoryShape); filtered {
		items, err = l.source.InCategory(ctx, category)
	} else {
		items, err = l.source.All(ctx)
	}
	if items == nil {
		items = []T{}
	}
	return []load.Result{l.reader.codec.Encode(items, err)}
}

func (l *List[T]) categoryShapes(ctx context.Context) ([]string, error) {
	categories, err := l.source.Categories(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the categories: %w", err)
	}
	shapes := make([]string, len(categories))
	for i, category := range categories {
		shapes[i] = categoryShape + category
	}
	return shapes, nil
}
