package api

// The built-in aggregate has two routes of its own, which take any valid token.

// anyToken is the access of those routes.
const anyToken access = "any"

const maxCategoriesPerRequest = 100

func (s *Server) readCategoryRoute() *route {
	return &route{name: "GET /v1/category-stats/{id}", access: anyToken, limit: &s.limits.reads, serve: s.read}
}

func (s *Server) enqueueCategoriesRoute() *route {
	return &route{name: "POST /v1/recalculations", access: anyToken, serve: s.enqueue("categoryIds", maxCategoriesPerRequest)}
}

// readsAnySpelling reports whether a read of an id that breaks x's rule goes to
// the source, uncached, where other aggregates refuse it.
func (s *Server) readsAnySpelling(x *exchange) bool { return x.name == s.cfg.BuiltIn }
