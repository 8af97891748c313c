package cache

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Registry lists every kind of entry in an estate. Keep it in one package that
// owners and consumers both import, so that they cannot disagree on a key or a
// type. The zero value is ready.
type Registry struct {
	// AppIDPrefix, if set, must start the service of every namespace, and each
	// must have a Version.
	AppIDPrefix string

	mu       sync.Mutex
	declared []declaration
	faults   []error
}

type declaration struct {
	Namespace
	// route is empty but for a Route. Routes may share a namespace.
	route string
}

// Err returns the faults of the declarations so far. Every constructor that
// takes a declaration returns them too, so they stop a service's start.
func (r *Registry) Err() error {
	if r == nil {
		return errors.New("cache: the kind was never declared; get it from Declare or DeclareRoute")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.faults...)
}

func (r *Registry) add(d declaration, faults ...error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	faults = append(faults, d.Validate())
	if d.Version != 0 || r.AppIDPrefix != "" {
		faults = append(faults, d.CheckAppID(r.AppIDPrefix))
	}
	if slices.ContainsFunc(r.declared, d.overlaps) {
		faults = append(faults, fmt.Errorf("cache: %s is declared twice; share the first declaration", d.Join(d.Name, d.route+"*")))
	}
	r.declared, r.faults = append(r.declared, d), append(r.faults, faults...)
}

func (d declaration) overlaps(other declaration) bool {
	return d.sameKind(other) && d.Version == other.Version
}

func (d declaration) sameKind(other declaration) bool {
	return d.Service == other.Service && d.Name == other.Name && (d.route == other.route || d.route == "" || other.route == "")
}

// otherVersions returns the namespaces that hold the same things as d in another form.
func (r *Registry) otherVersions(d declaration) (others []Namespace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.declared {
		if d.sameKind(other) && d.Version != other.Version {
			others = append(others, other.Namespace)
		}
	}
	return others
}

// Kind is a declared namespace whose entries are the JSON of a T.
type Kind[T any] struct {
	registry *Registry
	ns       Namespace
}

// Declare adds a namespace to r. Several versions of one may be declared side
// by side, and a write through the owner of any invalidates them all.
func Declare[T any](r *Registry, ns Namespace) Kind[T] {
	r.add(declaration{Namespace: ns})
	return Kind[T]{r, ns}
}

// Namespace returns what was declared.
func (k Kind[T]) Namespace() Namespace { return k.ns }

// Key returns id's key, or an ErrBadID. It is for ids that the program made.
func (k Kind[T]) Key(id string) (string, error) { return k.ns.Key(id) }

// KeyIfCacheable is Key for ids that come from data. An id that forms no key is
// no error: it is read from its source every time, and has nothing to invalidate.
func (k Kind[T]) KeyIfCacheable(id string) (key string, ok bool) {
	key, err := k.ns.Key(id)
	return key, err == nil
}

// Pattern matches the kind's entries and nothing else, as a consumer's ACL should.
func (k Kind[T]) Pattern() string { return k.ns.Join(k.ns.Name, "*") }
