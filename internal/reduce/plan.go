// Package reduce turns rows of JSON into one value for each id. It does no I/O,
// and knows neither where the rows come from nor how the fields were written.
//
// Arithmetic is exact: no number passes through a float. A row that cannot be
// read as its field says fails its id, and is never guessed at or left out.
// Errors name pointers, never a row's content.
package reduce

import (
	"slices"

	"github.com/recalc/recalc/internal/jsonpick"
)

// Limits on one value.
const (
	MaxGroups   = 10_000    // of one field
	MaxDistinct = 5_000_000 // values held for one call's distinct fields
	MaxDigits   = 400       // written in a number, and the size of its exponent
)

// Shape is what an id's value is made of.
type Shape struct {
	IDField   string
	Raw       bool // the rows are stored as they are, and there are no Fields
	Fields    []Field
	EmptyZero bool // an id without rows has a value, not an absence
}

// UsesClock reports whether a value can change with time alone, as under now-30d.
func (s *Shape) UsesClock() bool {
	for _, f := range s.Fields {
		for _, c := range f.Where {
			if slices.ContainsFunc(c.Bounds, func(b Bound) bool { return b.kind == clockBound }) {
				return true
			}
		}
	}
	return false
}

// Op is what a field computes.
type Op string

// The ops.
const (
	Count    Op = "count"
	Sum      Op = "sum"
	Avg      Op = "avg"
	Min      Op = "min"
	Max      Op = "max"
	Distinct Op = "distinct"
)

// Field is one member of a value.
type Field struct {
	Name     string
	Op       Op
	Of       jsonpick.Pointer // empty is the row itself
	Times    jsonpick.Pointer // what Of is multiplied by, if anything
	By       jsonpick.Pointer // empty is no grouping
	Top      int              // how many of the largest groups to list; 0 is an object of them all
	Round    int              // decimal places; negative is no rounding
	Optional bool             // its pointers may be missing from every row
	Where    []Condition      // a row counts only if it meets them all
}

// Owners says where a row names the id that it belongs to. Either may be empty.
type Owners struct {
	// Bulk is set when one call brings the rows of many ids, and sorts them.
	Bulk jsonpick.Pointer
	// Match must hold the id that was asked for.
	Match jsonpick.Pointer
}

// Plan is a Shape whose pointers are resolved to the slots of one picker. It is
// safe for concurrent use.
type Plan struct {
	shape     Shape
	owners    Owners
	picker    *jsonpick.Picker
	fields    []fieldPlan
	slots     int  // of the picker, to which others may add later
	owner     int  // the slot of owners.Bulk, or 0
	match     int  // the slot of owners.Match, or 0
	scalar    bool // rows may be plain values
	numbers   int  // listed by all conditions together
	usesClock bool
}

type fieldPlan struct {
	*Field
	of, times, by int    // slots; times and by are 0 if the field has none
	slots         []int  // every slot that it reads
	adds          bool   // sum or avg
	onlyAdds      bool   // it adds, with no times, by or where
	everyRow      bool   // it counts each row, and rows are objects or arrays
	tests         []test // one for each condition
}

// test is where a condition finds its value, and its part of a tally's spelled.
type test struct {
	slot, spelled int
	only          *Set // the condition's OneOf, if it has no other part
}

// NewPlan adds the pointers that it needs to picker, with which the rows must
// then be scanned.
func NewPlan(shape Shape, owners Owners, picker *jsonpick.Picker) *Plan {
	p := &Plan{shape: shape, owners: owners, picker: picker, match: picker.Add(owners.Match), owner: picker.Add(owners.Bulk)}
	for i := range shape.Fields {
		f := fieldPlan{Field: &shape.Fields[i]}
		f.of, f.times, f.by = picker.Add(f.Of), picker.Add(f.Times), picker.Add(f.By)
		f.slots = []int{f.of, f.times, f.by}
		f.adds = f.Op == Sum || f.Op == Avg
		for _, c := range f.Where {
			slot := picker.Add(c.Pointer)
			f.tests, f.slots = append(f.tests, test{slot, p.numbers, c.onlySet()}), append(f.slots, slot)
			p.numbers += c.numbers()
		}
		f.onlyAdds = f.adds && f.times == 0 && f.by == 0 && len(f.tests) == 0
		p.fields = append(p.fields, f)
	}
	p.usesClock = shape.UsesClock()
	p.slots = picker.Slots()
	p.scalar = shape.Raw || p.slots == 1
	for i, f := range p.fields {
		p.fields[i].everyRow = !p.scalar && f.Op == Count && f.of == 0 && f.by == 0 && len(f.tests) == 0
	}
	return p
}
