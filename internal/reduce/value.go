package reduce

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
)

// ComputedAt names the member that ends every value but a raw one.
const ComputedAt = "computedAt"

// ErrNoArray means that rows are needed, and the reply has something else in their place.
var ErrNoArray = errors.New("the reply has no array")

var errTooLarge = fmt.Errorf("the value is over %d KB; store less of the reply, or fewer groups", load.MaxValueBytes>>10)

// Whole takes, for a raw shape, a reply that is not a list of rows.
func (r *Reducer) Whole(scanned *jsonpick.Scanner) error {
	t, value := &r.tallies[0], scanned.Slots[0]
	switch {
	case !r.plan.shape.Raw || r.byID != nil:
		return ErrNoArray
	case t.rows > 0:
		return errors.New("the reply has several pages, which can be joined only if rows points to an array")
	case string(value) == load.Absent:
		return errors.New(`the value is "not_present", which readers would take for an absence`)
	}
	t.whole = true
	return r.Row(scanned)
}

func (t *tally) appendRaw(row []byte) error {
	if t.whole && t.rows > 1 {
		return errors.New("the reply's pages differ in shape")
	}
	if !utf8.Valid(row) {
		return fmt.Errorf("the reply %w", errNotText)
	}
	if t.rows > 1 {
		t.raw = append(t.raw, ',')
	} else if !t.whole {
		t.raw = append(t.raw, '[')
	}
	// Doubling, where append would grow by a quarter, copies each byte twice at most.
	if cap(t.raw)-len(t.raw) <= len(row) {
		t.raw = slices.Grow(t.raw, max(len(t.raw), len(row)+2))
	}
	if t.raw = jsonpick.AppendCompact(t.raw, row); len(t.raw) > load.MaxValueBytes {
		return errTooLarge
	}
	return nil
}

// Value returns the compact JSON of the i-th id, or nil if it is absent. Call
// it once, and only when every row has been read.
func (r *Reducer) Value(i int, now time.Time) ([]byte, error) {
	d, t := &r.plan.shape, &r.tallies[i]
	if t.err != nil || (t.rows == 0 && !d.EmptyZero) {
		return nil, t.err
	}
	if err := t.checkPointers(r.plan); err != nil {
		return nil, err
	}
	var b []byte
	switch {
	case !d.Raw:
		b = d.appendFields(make([]byte, 0, 160), t, now)
	case t.whole:
		b = t.raw
	case t.rows == 0:
		b = []byte("[]")
	default:
		b = append(t.raw, ']')
	}
	if len(b) > load.MaxValueBytes {
		return nil, errTooLarge
	}
	if r.room != nil {
		b = slices.Clone(b)
	}
	return b, nil
}

func (d *Shape) appendFields(b []byte, t *tally, now time.Time) []byte {
	b = appendString(appendKey(append(b, '{'), d.IDField), t.id)
	for i := range d.Fields {
		f, c := &d.Fields[i], &t.cells[i]
		if b = appendKey(b, f.Name); f.By == "" {
			b = c.appendTo(b, f)
			continue
		}
		if f.Top > 0 {
			b = c.appendTop(b, f)
			continue
		}
		b = append(b, '{')
		for _, key := range slices.Sorted(maps.Keys(c.groups)) {
			b = c.groups[key].appendTo(appendKey(b, key), f)
		}
		b = append(b, '}')
	}
	b = append(appendKey(b, ComputedAt), '"')
	return append(now.UTC().AppendFormat(b, "2006-01-02T15:04:05.000Z"), `"}`...)
}

// appendKey starts a member of the object that b has open.
func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(appendString(b, key), ':')
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // It reports only that it replaced invalid UTF-8.
	return b
}

func (c *cell) appendTo(b []byte, f *Field) []byte {
	number, divisor, places := c.best, int64(1), f.Round
	switch {
	case f.Op == Count:
		return strconv.AppendInt(b, c.count, 10)
	case f.Op == Distinct:
		return strconv.AppendInt(b, int64(len(c.seen)), 10)
	case f.Op == Sum:
		number = c.sum.value()
	case c.count == 0:
		return append(b, "null"...)
	case c.time != nil:
		return append(b, c.time.written...)
	case f.Op == Avg:
		if number, divisor = c.sum.value(), c.count; places < 0 {
			places = number.places() + meanDigits
		}
	}
	if places >= 0 {
		number = number.divide(divisor, places)
	}
	return number.appendTo(b)
}
