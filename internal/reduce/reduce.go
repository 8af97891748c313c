package reduce

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
)

// Reducer folds the rows of one call, with all its pages, into a value for
// each id that was asked for. Its memory grows only with groups and distinct
// values.
type Reducer struct {
	plan    *Plan
	tallies []tally
	byID    map[string]*tally // for a bulk source
	latest  *tally            // of the row before, since rows tend to come grouped
	slots   [][]byte          // of the current row
	reading
	distinct Allowance
	room     *rawRoom // borrowed by a raw value that has the call to itself
}

// smallRaw is the size up to which a raw value simply grows.
const smallRaw = 4 << 10

// rawRoom holds a raw value while it grows, so that it is allocated once, at its final size.
type rawRoom [load.MaxValueBytes]byte

var rawRooms = sync.Pool{New: func() any { return new(rawRoom) }}

// tally is what is known of one id so far.
type tally struct {
	id       string
	rows     int
	err      error
	cells    []cell // by field
	had      []bool // by slot: some row had a value there, be it null
	slotsHad int
	spelled  []string // by number that a condition lists: how rows have written it
	raw      []byte   // the rows as an array that is still open, or the whole value
	whole    bool
}

// NewReducer starts the values of ids, which must differ from each other.
// Without Owners.Bulk there is only one.
func (p *Plan) NewReducer(ids []string) *Reducer {
	r := &Reducer{plan: p, tallies: make([]tally, len(ids))}
	if p.owner != 0 {
		r.byID = make(map[string]*tally, len(ids))
	}
	if p.usesClock {
		r.now = time.Now()
	}
	fields, slots := len(p.fields), p.slots
	cells, had := make([]cell, len(ids)*fields), make([]bool, len(ids)*slots)
	spelled := make([]string, len(ids)*p.numbers)
	for i, id := range ids {
		r.tallies[i] = tally{id: id, cells: cells[i*fields:][:fields], had: had[i*slots:][:slots], spelled: spelled[i*p.numbers:][:p.numbers]}
		if r.byID != nil {
			r.byID[id] = &r.tallies[i]
		}
	}
	return r
}

// Row takes one row, scanned with the plan's picker, and copies what it keeps.
// An error fails every id. In a bulk call, a bad row that names its id fails
// only that one, which Value reports.
func (r *Reducer) Row(scanned *jsonpick.Scanner) error {
	r.slots = scanned.Slots
	row, twice := r.slots[0], scanned.Twice()
	if r.byID == nil {
		if twice != nil {
			return twice
		}
		return r.fold(&r.tallies[0], row)
	}
	t, err := r.ownerOf(row, twice != nil)
	if err != nil || t.err != nil {
		return err
	}
	if t.err = twice; twice == nil {
		t.err = r.fold(t, row)
	}
	return nil
}

// ownerOf finds the id that a row of a bulk reply belongs to.
func (r *Reducer) ownerOf(row []byte, doubtful bool) (*tally, error) {
	pointer := r.plan.owners.Bulk
	if doubtful { // The repeated key may be the id's.
		var only jsonpick.Picker
		only.Add(pointer)
		if err := only.NewScanner().Scan(row); err != nil {
			return nil, err
		}
	}
	if r.latest != nil && spells(r.slots[r.plan.owner], r.latest.id) {
		return r.latest, nil
	}
	id, err := IDOf(r.slots[r.plan.owner])
	if err != nil {
		return nil, fmt.Errorf("%s %w; bulk.id must point to the id in every row", pointer, err)
	}
	if t := r.byID[string(id)]; t != nil {
		r.latest = t
		return t, nil
	}
	// Ignoring this row would store an absence for the id that the source took it for.
	var meant *tally
	for i := range r.tallies {
		if t := &r.tallies[i]; strings.EqualFold(strings.TrimLeft(t.id, "0"), strings.TrimLeft(string(id), "0")) {
			meant, t.err = t, fmt.Errorf("the source spells this id another way at %s; use its spelling", pointer)
		}
	}
	if meant == nil {
		return nil, fmt.Errorf("%s holds an id that was not asked for; check bulk.id, and that the source filters by {ids}", pointer)
	}
	return meant, nil
}

// spells reports whether value is id as a JSON string with no escapes.
func spells(value []byte, id string) bool {
	return len(value) == len(id)+2 && value[0] == '"' && string(value[1:len(value)-1]) == id && strings.IndexByte(id, '\\') < 0
}

func (r *Reducer) fold(t *tally, row []byte) error {
	p := r.plan
	if !p.scalar && row[0] != '{' && row[0] != '[' {
		return errors.New("a row is not an object; check rows")
	}
	if p.match != 0 {
		if id, err := IDOf(r.slots[p.match]); err != nil || string(id) != t.id {
			return fmt.Errorf("%s does not hold the id that was asked for; check that the source filters by it", p.owners.Match)
		}
	}
	t.rows++
	if p.shape.Raw {
		if r.byID == nil && r.room == nil && len(t.raw)+len(row) > smallRaw {
			r.room = rawRooms.Get().(*rawRoom)
			t.raw = append(r.room[:0], t.raw...)
		}
		return t.appendRaw(row)
	}
	if t.slotsHad < len(t.had) {
		t.noteSlots(r.slots[:p.slots])
	}
	for i := range p.fields {
		f := &p.fields[i]
		var err error
		slot := f.of
		switch {
		case f.everyRow:
			t.cells[i].count++
		case f.onlyAdds:
			err = t.cells[i].add(r.slots[slot])
		default:
			slot, err = r.foldField(f, t, &t.cells[i])
		}
		if err != nil {
			return fmt.Errorf("field %s: the value at %s %w", f.Name, p.picker.Pointer(slot), err)
		}
	}
	return nil
}

func (t *tally) noteSlots(slots [][]byte) {
	for slot, value := range slots {
		if len(value) > 0 && !t.had[slot] {
			t.had[slot] = true
			t.slotsHad++
		}
	}
}

// Close gives back the memory that the Reducer took from other loads.
func (r *Reducer) Close() {
	r.distinct.Release()
	if r.room != nil {
		rawRooms.Put(r.room)
		r.room = nil
	}
}

// checkPointers fails a field that points where no row had anything, which is
// what a misspelt or renamed key looks like.
func (t *tally) checkPointers(p *Plan) error {
	for _, f := range p.fields {
		if f.Optional || t.rows == 0 {
			continue
		}
		for _, slot := range f.slots {
			if !t.had[slot] {
				return fmt.Errorf("field %s: no row has %s; correct the pointer, or set optional: true", f.Name, p.picker.Pointer(slot))
			}
		}
	}
	return nil
}

// Notes returns what the author of the fields should know about the i-th id's
// value, although it is no error.
func (r *Reducer) Notes(i int) (notes []string) {
	t := &r.tallies[i]
	for n, f := range r.plan.fields {
		if len(f.Where) == 0 || t.rows == 0 || t.cells[n].matched {
			continue
		}
		note := fmt.Sprintf("field %s: where matched no row of %d", f.Name, t.rows)
		for _, c := range f.Where {
			if c.OneOf != nil && c.OneOf.comparison() != "" {
				note += fmt.Sprintf("; %s is tested for the very text %q, and a comparison is written {gt: VALUE}, or with gte, lt, lte or not", c.Pointer, c.OneOf.comparison())
			}
		}
		notes = append(notes, note)
	}
	return notes
}
