// Package keys names every key in the store, and says which ids may be part of one.
package keys

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The names that follow a service's prefix in keys that hold no value.
const (
	Queue     = "queue"
	Queues    = "queues"
	Lease     = "lease"
	BatchLock = "batch-lock"
	Own       = "recalc"
)

// Reserved lists the names that no kind of entry may take.
var Reserved = []string{Queue, Queues, Lease, BatchLock, Own}

// Namespace is one kind of entry, which one service owns.
type Namespace struct {
	// Service is the owner. Every key starts with it, which is what ACLs match.
	Service string
	// Name is the kind of entry, such as "user".
	Name string
	// Version picks the form of the keys: 0 for service_name_id, or n for
	// service:vn:name:id.
	Version int
	// IDs is the rule for ids; the default is MixedCase.
	IDs IDRule
}

// Validate checks that the namespace's keys cannot be mistaken for another's.
func (n Namespace) Validate() error {
	for _, part := range []string{n.Service, n.Name} {
		if !IsName(part) {
			return fmt.Errorf("%q cannot be part of a key; use 1 to 64 letters, digits, dots and hyphens", part)
		}
	}
	if slices.Contains(Reserved, n.Name) {
		return fmt.Errorf("the name %q is taken by recalc's own keys; choose another", n.Name)
	}
	if !n.IDs.known() {
		return fmt.Errorf("IDs %d is no rule; use one such as cache.Text", int(n.IDs))
	}
	if n.Version < 0 {
		return fmt.Errorf("the Version %d is negative; use 0 for keys without a version", n.Version)
	}
	return nil
}

// IsName reports whether s can name a service or a kind of entry.
func IsName(s string) bool {
	return len(s) <= 64 && MixedCase.Allows(s) && !strings.ContainsAny(s, "_:")
}

// Join makes a key of the service's from parts, in the namespace's form.
func (n Namespace) Join(parts ...string) string {
	if n.Version == 0 {
		return n.Service + "_" + strings.Join(parts, "_")
	}
	return n.Service + ":v" + strconv.Itoa(n.Version) + ":" + strings.Join(parts, ":")
}

// AllVersions returns the namespace of the keys that every version of the service shares.
func (n Namespace) AllVersions() Namespace {
	return Namespace{Service: n.Service, Version: min(n.Version, 1)}
}

// Key returns id's key, or an ErrBadID.
func (n Namespace) Key(id string) (string, error) {
	if err := n.IDs.Check(id); err != nil {
		return "", err
	}
	return n.Join(n.Name, n.IDs.InKey(id)), nil
}

// Aggregate is what names an aggregate's keys.
type Aggregate struct {
	Namespace
	// Sole leaves the Name out of the keys of the queue and its lock.
	Sole bool
}

// Of names the aggregate's Queue or BatchLock.
func (a Aggregate) Of(kind string) string {
	if a.Sole {
		return a.Join(kind)
	}
	return a.Join(kind, a.Name)
}

// Sibling names a key that starts with key, so that the same ACL pattern
// covers it, and lies in key's cluster slot.
func Sibling(key, role string) string {
	if strings.Contains(key, "{") {
		return key + ":" + role
	}
	return key + ":" + role + "{" + key + "}"
}
