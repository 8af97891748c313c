// Package products is a service on every rung. It owns products and their lists,
// joins them with users in a composite, and reads what recalc derives from them.
package products

import (
	"context"
	"errors"
	"net/http"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/examples/estate/kinds"
	"github.com/recalc/recalc/examples/estate/web"
)

var expanded = cache.Params{"expandOwner": "true"}

// Service is the products service. Its Outbox must be run.
type Service struct {
	http.Handler
	Outbox *Outbox

	table    *table
	products *cache.Owner[kinds.Product]
	lists    *cache.List[kinds.Product]
	catalog  *cache.Composite[[]kinds.OwnedProduct]
	users    *cache.Consumer[kinds.User]
	stats    *cache.Consumer[recalc.CategoryStats]
}

// New returns the service. It asks the users service at usersURL on a miss.
func New(c *cache.Cache, usersURL string, operator *recalc.Client) (*Service, error) {
	askUsers, err := cache.OverHTTP[kinds.User](cache.Endpoint{URL: usersURL + "/v1/users/{id}"})
	if err != nil {
		return nil, err
	}
	t := newTable()
	s := &Service{table: t, Outbox: newOutbox(operator)}
	var errs [5]error
	s.products, errs[0] = cache.NewOwner(c, kinds.Products, cache.Source[kinds.Product]{Load: t.byID}, cache.Policy{})
	s.lists, errs[1] = cache.NewList(c, kinds.ProductLists,
		cache.ListSource[kinds.Product]{All: t.all, InCategory: t.inCategory, Categories: t.categories}, cache.ListPolicy{})
	s.catalog, errs[2] = cache.NewComposite(c, kinds.Catalog, s.buildCatalog, 0)
	s.users, errs[3] = cache.NewConsumer(c, kinds.Users, askUsers)
	s.stats, errs[4] = cache.NewConsumer(c, kinds.CategoryStats, askRecalc(operator))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/products", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("expandOwner") == "true" {
			web.Handler(s.getCatalog)(w, r)
		} else {
			web.Handler(s.list)(w, r)
		}
	})
	mux.Handle("GET /v1/products/{id}", web.Handler(s.get))
	mux.Handle("PUT /v1/products/{id}", web.Handler(s.put))
	mux.Handle("GET /v1/products/{id}/owner", web.Handler(s.getOwner))
	mux.Handle("GET /v1/categories/{id}/stats", web.Handler(s.getStats))
	s.Handler = cache.Middleware(mux)
	return s, errors.Join(errs[:]...)
}

func askRecalc(operator *recalc.Client) cache.Source[recalc.CategoryStats] {
	return cache.Source[recalc.CategoryStats]{Load: func(ctx context.Context, id string) (recalc.CategoryStats, error) {
		stats, err := operator.CategoryStats(ctx, id)
		if refusal, ok := errors.AsType[*recalc.Error](err); ok && refusal.Status == http.StatusNotFound {
			err = cache.ErrNotFound
		}
		return stats, err
	}}
}

func (s *Service) get(r *http.Request) (kinds.Product, error) {
	return s.products.Get(r.Context(), r.PathValue("id"))
}

func (s *Service) list(r *http.Request) ([]kinds.Product, error) {
	switch query := r.URL.Query(); {
	case query.Has("search"):
		return s.table.search(query.Get("search")), nil // free text is never cached
	case query.Has("category"):
		return s.lists.InCategory(r.Context(), query.Get("category"))
	}
	return s.lists.All(r.Context())
}

func (s *Service) getOwner(r *http.Request) (kinds.User, error) {
	p, err := s.get(r)
	if err != nil {
		return kinds.User{}, err
	}
	return s.users.Get(r.Context(), p.OwnerID)
}

func (s *Service) getStats(r *http.Request) (recalc.CategoryStats, error) {
	return s.stats.Get(r.Context(), r.PathValue("id"))
}

func (s *Service) getCatalog(r *http.Request) ([]kinds.OwnedProduct, error) {
	return s.catalog.Get(r.Context(), expanded)
}

func (s *Service) buildCatalog(ctx context.Context, _ cache.Params) ([]kinds.OwnedProduct, error) {
	all, err := s.lists.All(ctx)
	if err != nil {
		return nil, err
	}
	ownerIDs := make([]string, len(all))
	for i, p := range all {
		ownerIDs[i] = p.OwnerID
	}
	owners, err := s.users.GetMany(ctx, ownerIDs)
	catalog := make([]kinds.OwnedProduct, len(all))
	for i, p := range all {
		catalog[i].Product = p
		if owner, found := owners[p.OwnerID]; found {
			catalog[i].Owner = &owner
		}
	}
	return catalog, err
}

// put commits and then tells each rung, lowest first. None of them can fail it or delay it.
func (s *Service) put(r *http.Request) (kinds.Product, error) {
	p, err := web.Body[kinds.Product](r)
	if err != nil {
		return p, err
	}
	p.ID = r.PathValue("id")
	old := s.table.put(p)

	s.products.Invalidate(r.Context(), p.ID)
	s.lists.Invalidate(r.Context(), old.Category, p.Category)
	s.catalog.Invalidate(r.Context(), expanded)
	s.Outbox.add(old.Category, p.Category)
	return p, nil
}
