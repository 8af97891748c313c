package cache

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/keys"
)

// Params are the parameters of one request, by name.
type Params map[string]string

// Route is a declared kind of request whose answer is a T.
type Route[T any] struct {
	registry *Registry
	d        declaration
	params   []string // in the order of the key
}

// DeclareRoute adds a route, such as "v1-products", to r, with the names of the
// parameters that may be part of its keys. Leave out any that holds free text.
// Routes may share a namespace, which by convention is named "req". Its rule
// for ids applies to the parameters' values.
func DeclareRoute[T any](r *Registry, ns Namespace, route string, params ...string) Route[T] {
	params = slices.SortedFunc(slices.Values(params), func(a, b string) int {
		return strings.Compare(strings.ToLower(a), strings.ToLower(b))
	})
	var faults []error
	for _, name := range append([]string{route}, params...) {
		if !keys.IsName(name) {
			faults = append(faults, fmt.Errorf("cache: %q cannot name a route or a parameter; use 1 to 64 letters, digits, dots and hyphens", name))
		}
	}
	if len(slices.CompactFunc(slices.Clone(params), strings.EqualFold)) < len(params) {
		faults = append(faults, fmt.Errorf("cache: two parameters of route %s would share a key; give them names that differ by more than case", route))
	}
	d := declaration{ns, route}
	r.add(d, faults...)
	return Route[T]{r, d, params}
}

// Key returns the key of a request, such as
// products-service_req_v1-products_expandowner=true, or an ErrBadID if it has
// an undeclared parameter or a value that is no id.
func (r Route[T]) Key(params Params) (string, error) {
	id, err := r.id(params)
	if err != nil {
		return "", err
	}
	return requestNamespace(r.d.Namespace).Key(id)
}

var escapeValue = strings.NewReplacer("%", "%25", "=", "%3D").Replace

// id is one-to-one: no escaped value holds "=" and no name holds "_", so each "="
// ends a name, and that name starts after the "_" before it.
func (r Route[T]) id(params Params) (string, error) {
	id, used := r.d.route, 0
	for _, name := range r.params {
		if value, given := params[name]; given {
			if err := r.d.IDs.Check(value); err != nil {
				return "", fmt.Errorf("parameter %s: %w", name, err)
			}
			id, used = id+"_"+strings.ToLower(name)+"="+escapeValue(r.d.IDs.InKey(value)), used+1
		}
	}
	if used < len(params) {
		return "", fmt.Errorf("%w: the keys of route %s take only the parameters %q", ErrBadID, r.d.route, r.params)
	}
	return id, nil
}

func requestNamespace(ns Namespace) Namespace {
	ns.IDs = keys.Requests
	return ns
}
