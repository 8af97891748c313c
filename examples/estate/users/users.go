// Package users is a service that owns one entity.
package users

import (
	"context"
	"net/http"
	"sync"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/examples/estate/kinds"
	"github.com/recalc/recalc/examples/estate/web"
)

type service struct {
	cached *cache.Owner[kinds.User]

	mu   sync.Mutex
	rows map[string]kinds.User // stands for a database
}

// New returns the service's routes.
func New(c *cache.Cache) (_ http.Handler, err error) {
	s := &service{rows: map[string]kinds.User{"1": {ID: "1", Name: "Ada"}, "2": {ID: "2", Name: "Linus"}}}
	if s.cached, err = cache.NewOwner(c, kinds.Users, cache.Source[kinds.User]{Load: s.load}, cache.Policy{}); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /v1/users/{id}", web.Handler(s.get))
	mux.Handle("PUT /v1/users/{id}", web.Handler(s.put))
	return cache.Middleware(mux), nil
}

func (s *service) load(_ context.Context, id string) (kinds.User, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, found := s.rows[id]
	if !found {
		return user, cache.ErrNotFound
	}
	return user, nil
}

func (s *service) get(r *http.Request) (kinds.User, error) {
	return s.cached.Get(r.Context(), r.PathValue("id"))
}

// put invalidates a new user too, whose absence may be cached.
func (s *service) put(r *http.Request) (kinds.User, error) {
	user, err := web.Body[kinds.User](r)
	if err != nil {
		return user, err
	}
	user.ID = r.PathValue("id")
	s.mu.Lock()
	s.rows[user.ID] = user
	s.mu.Unlock()
	s.cached.Invalidate(r.Context(), user.ID)
	return user, nil
}
