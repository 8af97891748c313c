package reduce

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
)

var (
	errMixed         = errors.New("is a time in some rows and a number in others")
	errNotComparable = errors.New("is not a number, a date such as 2026-12-05, or a time such as 2026-12-05T09:00:00Z")
	errGroups        = fmt.Errorf("makes over %d groups, or over %d KB of their names; group by something coarser, or keep the top few",
		MaxGroups, load.MaxValueBytes>>10)
	errTopGroups = errors.New("makes more groups than one load can hold; group by something coarser")
)

// cell accumulates one field, or one group of it.
type cell struct {
	count   int64
	sum     total
	best    decimal
	time    *instant // takes the place of best, for times
	seen    map[Digest]struct{}
	groups  map[string]*cell
	matched bool // some row met the field's conditions
}

// instant is a time, with the JSON that it was read from.
type instant struct {
	at      time.Time
	written []byte
}

// add is all that a sum or an average with no other key does with a row.
func (c *cell) add(value []byte) error {
	if jsonpick.Blank(value) {
		return nil
	}
	d, err := parseDecimal(jsonpick.Text(value))
	c.count++
	c.sum.add(d)
	return err
}

// foldField adds the picked row to c. With an error it returns the slot at fault.
func (r *Reducer) foldField(f *fieldPlan, t *tally, c *cell) (int, error) {
	for i := range f.tests {
		test := &f.tests[i]
		var ok bool
		var err error
		if test.only != nil {
			ok, err = test.only.has(r.slots[test.slot], r.scratch[:], t.spelled[test.spelled:])
		} else {
			ok, err = f.Where[i].matches(r.slots[test.slot], &r.reading, t.spelled[test.spelled:])
		}
		if !ok {
			return test.slot, err
		}
	}
	c.matched = true
	if f.by != 0 {
		key, err := textOf(r.slots[f.by], r.scratch[:])
		if err != nil {
			return f.by, err
		}
		if group := c.groups[string(key)]; group != nil {
			c = group
		} else if c, err = r.addGroup(f, c, key); err != nil {
			return f.by, err
		}
	}
	value := r.slots[f.of]
	if jsonpick.Blank(value) || f.times != 0 && jsonpick.Blank(r.slots[f.times]) {
		return 0, nil
	}
	c.count++
	switch {
	case f.adds:
	case f.Op == Count:
		return 0, nil
	case f.Op == Distinct:
		return f.of, r.see(c, value)
	case f.times == 0 && startsWithDate(value[1:]):
		return f.of, c.keepTime(f.Op, value)
	}
	d, err := parseDecimal(jsonpick.Text(value))
	if err != nil {
		if !f.adds && f.times == 0 && errors.Is(err, errNotNumber) {
			err = errNotComparable
		}
		return f.of, err
	}
	if f.times != 0 {
		factor, err := parseDecimal(jsonpick.Text(r.slots[f.times]))
		if err != nil {
			return f.times, err
		}
		d = d.multiply(factor)
	}
	switch {
	case f.adds:
		c.sum.add(d)
	case c.time != nil:
		return f.of, errMixed
	case c.count == 1, f.Op == Min && d.compare(c.best) < 0, f.Op == Max && d.compare(c.best) > 0:
		c.best = d
	}
	return 0, nil
}

// keepTime keeps the earliest or the latest time. Of two spellings of one instant
// it keeps the first in byte order, so that the order of the rows does not matter.
func (c *cell) keepTime(op Op, value []byte) error {
	text := jsonpick.Text(value)
	if !startsWithDate(text) {
		return errNotComparable
	}
	at, err := parseTime(text)
	switch {
	case err != nil:
		return err
	case c.count == 1:
		c.time = new(instant)
	case c.time == nil:
		return errMixed
	case at.Equal(c.time.at):
		if bytes.Compare(value, c.time.written) >= 0 {
			return nil
		}
	case at.After(c.time.at) != (op == Max):
		return nil
	}
	c.time.at, c.time.written = at, append(c.time.written[:0], value...)
	return nil
}

// addGroup makes the cell for a new key within c.
func (r *Reducer) addGroup(f *fieldPlan, c *cell, key []byte) (*cell, error) {
	// In a cell of groups, count is the size of their keys.
	if c.count += int64(len(key)); len(c.groups) >= MaxGroups || c.count > load.MaxValueBytes {
		if f.Top == 0 {
			return nil, errGroups
		}
		// Only the top few are stored, so the limit is memory, counted in digests.
		for range 8 + len(key)/16 {
			if err := r.distinct.Take(); errors.Is(err, ErrCrowded) {
				return nil, err
			} else if err != nil {
				return nil, errTopGroups
			}
		}
	}
	if c.groups == nil {
		c.groups = map[string]*cell{}
	}
	group := new(cell)
	c.groups[string(key)] = group
	return group, nil
}

func (r *Reducer) see(c *cell, value []byte) error {
	text, err := textOf(value, r.scratch[:])
	if err != nil {
		return err
	}
	if c.seen == nil {
		c.seen = map[Digest]struct{}{}
	}
	before := len(c.seen)
	if c.seen[DigestOf(text)] = struct{}{}; len(c.seen) == before {
		return nil
	}
	return r.distinct.Take()
}
