// Package spec describes what an aggregate asks of PostgreSQL: its queries and
// the tables to watch. It does no I/O, and links no driver.
package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// DefaultTimeout bounds a query whose Spec has no Timeout.
const DefaultTimeout = 15 * time.Second

// Spec is the PostgreSQL part of one aggregate.
type Spec struct {
	// URL is the database's address, with its password.
	URL string
	// Reread returns the address anew from the variables that make it up, so
	// that a new connection has the latest password. It may be nil.
	Reread func(env func(string) (string, bool)) string
	// Query computes the values. It is nil if another source does.
	Query *Query
	// IDColumn is the column of Query that says whose row it is.
	IDColumn string
	// Sweep lists every id. It may be nil.
	Sweep   *Query
	Watch   []Rule
	Timeout time.Duration
	// Place is where the watch is written, or else the database.
	Place Place
}

// NeedsOutbox reports whether the aggregate cannot do without the schema
// recalc. One that has a query and no watch uses it only if it is there.
func (s *Spec) NeedsOutbox() bool { return len(s.Watch) > 0 || s.Query == nil }

// UsesClock reports whether the values change with time alone. s may be nil.
func (s *Spec) UsesClock() bool { return s != nil && s.Query != nil && s.Query.Clock != "" }

// Fingerprint is the text of all that decides a value or its recomputation.
// It has no address, limit or line number.
func (s *Spec) Fingerprint() string {
	rules := make([]string, len(s.Watch))
	for i, r := range s.Watch {
		rules[i] = r.Identity()
	}
	slices.Sort(rules)
	return fmt.Sprintf("%q %q %q", s.Query.String(), s.IDColumn, rules)
}

// Effect is what a change of a table means for an aggregate.
type Effect int

const (
	// Keys recomputes the ids that the changed rows name.
	Keys Effect = iota
	// All starts over.
	All
	// None declares something that the query reads, and that is not watched.
	None
)

// Rule is one line of a watch.
type Rule struct {
	// Table is "name" or "schema.name", spelled as the catalogue spells it. Under
	// None it may also be a function, as "name()".
	Table  string
	Effect Effect
	// Column holds the id, or with a Lookup the key that leads to ids.
	Column string
	Lookup *Query
	Place  Place
}

// Identity is the same for two rules exactly if they capture and relay alike.
func (r Rule) Identity() string {
	return fmt.Sprintf("%q %d %q %q", r.Table, r.Effect, r.Column, r.Lookup.String())
}

// Function returns the name of the function that the rule declares, if it does.
func (r Rule) Function() (name string, ok bool) { return strings.CutSuffix(r.Table, "()") }

// Place is a line of a file. The zero Place is in a Go program.
type Place struct {
	File string
	Line int
}

// Prefix starts a message about the place.
func (p Place) Prefix() string {
	if p.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", cmp.Or(p.File, "line"), p.Line)
}
