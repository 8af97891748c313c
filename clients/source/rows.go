package source

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

const (
	// maxListedKeys bounds a listing's memory. A shift shows between neighbouring pages.
	maxListedKeys = 100_000
	// maxLoneRows bounds that of a reply with one page. Past it, only neighbouring rows are compared.
	maxLoneRows = 1000
)

// row takes one row of the current page.
func (p *pass) row(row *jsonpick.Scanner) error {
	page, layout := &p.page, &p.rule.Layout
	page.rows++
	if layout.LastRow != 0 {
		p.lastRow = append(p.lastRow[:0], row.Slots[layout.LastRow]...)
	}
	if len(layout.Filtered) > 0 && p.filter.differs(layout.Filtered, row) {
		return fmt.Errorf("the rows differ at %s, so the source seems to ignore the filter on the id; correct the filter, or add match: none if such rows belong",
			layout.Picker.Pointer(p.filter.slot))
	}
	if !p.keys.active {
		if !p.rule.raw && !p.rule.listing && p.keys.sentTwice(row.Slots[0], p.ids) {
			return fmt.Errorf("a row with the same %s came twice; add row_key to count it once, or row_key: none to count both", p.keys.pointer)
		}
		return p.sink.Row(row)
	}
	digest, repeat, err := p.keys.add(row, page.number, p.ids)
	if err != nil {
		return err
	}
	page.varied = page.varied || (page.rows > 1 && digest[0]*uint64(page.rows-1) != page.digest)
	page.digest += digest[0]
	switch {
	case repeat:
		if page.repeats++; layout.LastRow != 0 && bytes.Equal(p.lastRow, p.asked.position) {
			page.seam++
		}
		if !p.rule.listing || p.rule.RowKey != "" { // An id that is listed twice does no harm.
			return nil
		}
	case p.expectEnd == stated && !p.keys.unique:
		return p.keys.hold(row.Slots[0])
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

// rowKeys tells rows apart, by row_key or else by the id that they seem to carry.
type rowKeys struct {
	rule   *endpoint
	active bool // there may be a second page, or the file has a row_key

	started bool
	pointer jsonpick.Pointer // of the id
	// unique is set while equal keys are taken for the same row. whole makes the
	// whole row the key, for an id that may well be that of something else.
	unique, whole bool

	seen      *keySet
	previous  uint64 // the digest of the row before, in a reply of one page
	recurs    bool   // two rows of one page share a key, and are not one row sent twice
	allowance reduce.Allowance

	held      [][]byte
	heldBytes int
}

var (
	ownID   = regexp.MustCompile(`^(?i:[_@]?id|uuid|guid|gid|sid|objectid|pk)$`)
	otherID = regexp.MustCompile(`(?:[_-](?i:id|uuid|guid)|[a-z](?:I[dD]|Uuid|UUID|Guid))$`)
)

var rowSeed = maphash.MakeSeed()

// choose looks in the first row for its id. An id that was asked for is that of the row's owner.
func (k *rowKeys) choose(row []byte, asked []string) {
	k.started, k.pointer = true, k.rule.RowKey
	if k.unique = k.pointer != ""; k.unique || k.rule.NoRowKey {
		return
	}
	var within jsonpick.Pointer
	if node := jsonpick.Find(row, "/node"); len(node) > 0 && node[0] == '{' {
		within, row = "/node", node
	}
	k.whole = true
	k.unique = k.rule.listing && row[0] != '{'
	for key, value := range jsonpick.Members(row) {
		if id, err := reduce.IDOf(value); err != nil || slices.Contains(asked, string(id)) {
			continue
		}
		if ownID.Match(key) {
			k.pointer, k.unique, k.whole = within.Child(string(key)), true, false
			return
		}
		if !k.unique && otherID.Match(key) {
			k.pointer, k.unique = within.Child(string(key)), true
		}
	}
}

// add returns the digest of a row's key, and whether the row came before:
// its key on an earlier page, or all of it on this one.
func (k *rowKeys) add(row *jsonpick.Scanner, page int, asked []string) (digest reduce.Digest, repeat bool, err error) {
	key := row.Slots[0]
	if !k.started {
		k.choose(key, asked)
	}
	switch {
	case k.rule.RowKey != "":
		if key = row.Slots[k.rule.Layout.RowKey]; jsonpick.Blank(key) {
			return digest, false, fmt.Errorf("a row has nothing at %s; row_key must point to a value in every row", k.pointer)
		}
	case k.unique && !k.whole:
		if slot := k.rule.Layout.ID; slot != 0 && k.pointer == "/id" {
			key = row.Slots[slot]
		} else {
			key = jsonpick.Find(key, k.pointer)
		}
		if jsonpick.Blank(key) {
			return reduce.DigestOf(row.Slots[0]), false, nil
		}
	}
	if digest = reduce.DigestOf(jsonpick.Text(key)); !k.unique {
		return digest, false, nil
	}
	entry := keyEntry{digest, int32(page), uint32(maphash.Bytes(rowSeed, row.Slots[0]))}
	switch first := k.seen.add(entry); {
	case first.page == entry.page && (first != entry || k.whole || k.rule.listing):
		k.recurs = true
		return digest, false, nil
	case first.page != 0 || k.rule.listing:
		return digest, first.page != 0, nil
	}
	if err := k.allowance.Take(); err != nil {
		return digest, false, fmt.Errorf("the rows' key %w; row_key: none keeps no keys", err)
	}
	return digest, false, nil
}

// sentTwice reports whether a reply of one page has had this very row before, and
// the row has its own id. It costs a single digest, as most loads take this path.
func (k *rowKeys) sentTwice(row []byte, asked []string) bool {
	digest := maphash.Bytes(rowSeed, row)
	again := digest == k.previous || (k.seen.count < maxLoneRows && k.seen.add(keyEntry{digest: reduce.Digest{digest}, page: 1}).page != 0)
	if k.previous = digest; again && !k.started {
		k.choose(row, asked)
	}
	return again && k.unique && !k.whole
}

// endPage gives up a key that recurred within one page, since it is no key.
func (k *rowKeys) endPage() error {
	if k.rule.listing && k.seen.count > maxListedKeys {
		k.seen.reset()
	}
	switch {
	case k.recurs && k.rule.RowKey != "":
		return fmt.Errorf("two rows of one page have the same %s; row_key must tell every row apart", k.pointer)
	case k.recurs:
		k.unique = false
	}
	return nil
}

// hold keeps a copy of a row without an id, until its page is known to be new.
func (k *rowKeys) hold(row []byte) error {
	if k.heldBytes += len(row); k.heldBytes > jsonpick.MaxHeld {
		return errors.New("the page after what seemed the last is too large to compare with it; add row_key")
	}
	k.held = append(k.held, bytes.Clone(row))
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
