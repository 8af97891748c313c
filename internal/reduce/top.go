package reduce

import (
	"cmp"
	"slices"
	"strings"
)

// ranked is a group with what it is ranked by: a time, or amount / divisor.
type ranked struct {
	key string
	*cell
	kind            rankKind
	amount, divisor decimal
}

type rankKind int

// Groups of a later kind come first.
const (
	rankedNull rankKind = iota
	rankedNumber
	rankedTime
)

func (c *cell) rank(key string, op Op) ranked {
	r := ranked{key: key, cell: c, kind: rankedNumber, amount: c.best, divisor: decimal{units: 1}}
	switch {
	case op == Count:
		r.amount = decimal{units: c.count}
	case op == Distinct:
		r.amount = decimal{units: int64(len(c.seen))}
	case op == Sum:
		r.amount = c.sum.value()
	case c.count == 0:
		r.kind = rankedNull
	case c.time != nil:
		r.kind = rankedTime
	case op == Avg:
		r.amount, r.divisor = c.sum.value(), decimal{units: c.count}
	}
	return r
}

// compare orders two groups by their exact values, before any rounding.
func (r ranked) compare(other ranked) int {
	switch {
	case r.kind != other.kind:
		return cmp.Compare(r.kind, other.kind)
	case r.kind == rankedTime:
		return r.time.at.Compare(other.time.at)
	}
	return r.amount.multiply(other.divisor).compare(other.amount.multiply(r.divisor))
}

// appendTop writes the field's largest groups. Equal ones come in order of their keys.
func (c *cell) appendTop(b []byte, f *Field) []byte {
	order := func(a, b ranked) int { return cmp.Or(b.compare(a), strings.Compare(a.key, b.key)) }
	var top []ranked
	for key, group := range c.groups {
		r := group.rank(key, f.Op)
		if place, _ := slices.BinarySearchFunc(top, r, order); place < f.Top {
			top = slices.Insert(top[:min(len(top), f.Top-1)], place, r)
		}
	}
	b = append(b, '[')
	for i, r := range top {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendString(append(b, `{"key":`...), r.key)
		b = append(r.appendTo(append(b, `,"value":`...), f), '}')
	}
	return append(b, ']')
}
