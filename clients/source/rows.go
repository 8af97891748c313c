package source

import (
	"bytes"
	"fmt"

	"github.com/recalc/recalc/internal/jsonpick"
)

// row takes one row of the current page.
func (p *pass) row(row *jsonpick.Scanner) error {
	page, layout, keys := &p.page, &p.rule.Layout, &p.keys
	page.rows++
	if layout.LastRow != 0 {
		p.lastRow = append(p.lastRow[:0], row.Slots[layout.LastRow]...)
	}
	if len(layout.Filtered) > 0 && p.filter.differs(layout.Filtered, row) {
		return fmt.Errorf("the rows differ at %s, so the source seems to ignore the filter on the id; correct the filter, or add match: none if such rows belong",
			layout.Picker.Pointer(p.filter.slot))
	}
	if !keys.chosen {
		keys.choose(row.Slots[0], p.ids)
	}
	if !keys.paged {
		if keys.kind == ownID {
			if err := keys.log.add(keys.digestOfStart(row.Slots[0])); err != nil {
				return err
			}
		}
		return p.sink.Row(row)
	}
	digest, repeat, err := keys.add(row, page.number)
	if err != nil {
		return err
	}
	page.varied = page.varied || (page.rows > 1 && digest*uint64(page.rows-1) != page.digest)
	page.digest += digest
	if layout.LastRow != 0 && (repeat || !keys.unique()) && bytes.Equal(p.lastRow, p.asked.position) {
		page.atCursor++
	}
	switch {
	case repeat:
		if page.repeats++; !p.rule.listing || p.rule.RowKey != "" { // An id that is listed twice does no harm.
			return nil
		}
	case p.expectEnd == stated && !keys.unique():
		return keys.hold(row.Slots[0])
	}
	return p.sink.Row(row)
}

// releaseHeld passes on the rows that were held back in case their page was a repeat.
func (p *pass) releaseHeld() error {
	for _, row := range p.keys.held {
		_ = p.stream.Scan(row) // It was valid before, and the sink hears of a key that appears twice.
		if err := p.sink.Row(p.stream.Scanner); err != nil {
			return err
		}
	}
	p.keys.held, p.keys.heldBytes = nil, 0
	return nil
}

// filterCheck sees rows of several owners in the reply for one id. One owner
// under another name than the id may be the source's own way to write it.
type filterCheck struct {
	slot  int
	owner []byte
}

func (f *filterCheck) differs(candidates []int, row *jsonpick.Scanner) bool {
	if f.slot == 0 {
		for _, slot := range candidates {
			if value := row.Slots[slot]; !jsonpick.Blank(value) && value[0] != '{' && value[0] != '[' {
				f.slot, f.owner = slot, bytes.Clone(value)
				break
			}
		}
		return false
	}
	value := row.Slots[f.slot]
	return !bytes.Equal(value, f.owner) && !jsonpick.Blank(value) && !bytes.EqualFold(jsonpick.Text(value), jsonpick.Text(f.owner))
}
