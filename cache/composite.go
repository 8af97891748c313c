package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
)

// Composite is the third rung: a whole answer, joined from parts that other
// services own. Nothing tells it when those change, so its TTL is short.
type Composite[T any] struct {
	reader  *reader[T]
	route   Route[T]
	build   func(context.Context, Params) (T, error)
	backlog backlog
}

// NewComposite caches build's answers to route for ttl, which is a second to a
// minute; 0 means 10 s. No error of build is stored, not even ErrNotFound.
//
// An answer is shared by all who send the same parameters, so it must not depend
// on who is asking. build must read its parts under the context that it is
// given, which is how no-cache reaches them.
func NewComposite[T any](c *Cache, route Route[T], build func(context.Context, Params) (T, error), ttl time.Duration) (*Composite[T], error) {
	if build == nil {
		return nil, errors.New("cache: a composite needs a function that builds it")
	}
	ttl, err := compositeTTLs.pick(ttl)
	if err != nil {
		return nil, fmt.Errorf("cache: route %s: %w", route.d.route, err)
	}
	codec, err := load.NewCodec[T]()
	if err != nil {
		return nil, err
	}
	p := &Composite[T]{route: route, build: build, backlog: backlog{rung: compositeRung}}
	if err := c.own(route.registry, route.d, &p.backlog, ttl, entries.Config{}); err != nil {
		return nil, err
	}
	p.reader = &reader[T]{p.backlog.versions[0], codec}
	return p, nil
}

// Get answers a request. One that forms no key, because of an undeclared
// parameter or a value that is no id, is built every time.
func (p *Composite[T]) Get(ctx context.Context, params Params) (T, error) {
	id, _ := p.route.id(params) // "" is never cached
	params = maps.Clone(params) // the load may outlive this call
	return p.reader.get(ctx, id, load.Func(func(ctx context.Context, _ []string) []load.Result {
		return []load.Result{p.reader.codec.Encode(p.build(ctx, params))}
	}))
}

// Invalidate deletes the answer to a request, in the manner of Owner.Invalidate.
// Call it after a write to a part that this service owns, and after that part's
// own Invalidate: the store gets them in that order.
func (p *Composite[T]) Invalidate(ctx context.Context, params Params) {
	if id, err := p.route.id(params); err == nil {
		p.backlog.add(ctx, []string{id}, deletion)
	}
}

// Stats returns this composite's counts.
func (p *Composite[T]) Stats() Stats { return p.reader.entries.Stats() }
