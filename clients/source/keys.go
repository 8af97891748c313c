package source

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// maxListedKeys bounds a listing's memory. A shift shows between neighbouring pages.
const maxListedKeys = 100_000

// keyKind says how surely a member tells rows apart, and so what shows a repeat.
type keyKind int

const (
	noKey    keyKind = iota // rows may truly recur
	maybeKey                // it is no id, or no field reads it: a page starts with the rows that ended the one before
	someID                  // it may be the id of something else, as order_id may: a later page has the same row
	ownID                   // a later page has the same key, or one page has the same row twice
)

// rowKeys tells rows apart, by row_key or else by the id that they seem to carry.
type rowKeys struct {
	rule  *endpoint
	paged bool // there may be a second page, or the file has a row_key

	chosen  bool
	kind    keyKind
	pointer jsonpick.Pointer // of the key
	start   int              // how many bytes of a row are sure to hold its id, or 0

	seen      *keySet
	log       *digestLog
	recurs    bool // two rows of one page share a key, and are not one row sent twice
	allowance reduce.Allowance

	held      [][]byte
	heldBytes int
}

var (
	someIDName = regexp.MustCompile(`(?:(?:^|[_-])(?i:id|uuid|guid|key)|[a-z](?:I[dD]|Uuid|UUID|Guid|Key))$`)
	rowSeed    = maphash.MakeSeed()
)

// unique reports whether equal keys are taken for the same row.
func (k *rowKeys) unique() bool { return k.kind >= someID }

// choose looks in the first row for its key. An id that was asked for is that of the row's owner.
func (k *rowKeys) choose(row []byte, asked []string) {
	k.chosen, k.pointer = true, k.rule.RowKey
	switch {
	case k.pointer != "":
		k.kind = ownID
		return
	case k.rule.NoRowKey, !k.paged && (k.rule.raw || k.rule.listing):
		return
	case k.rule.Paging.LastRow != "", k.rule.listing && row[0] != '{':
		k.kind, k.pointer = someID, k.rule.Paging.LastRow
	}
	k.chooseIn(row, row, "", asked)
}

// chooseIn takes the surest key among the members of the row, or of the node that a GraphQL edge holds.
func (k *rowKeys) chooseIn(row, object []byte, at jsonpick.Pointer, asked []string) {
	index := 0
	for name, value := range jsonpick.Members(object) {
		if index++; name == nil {
			name = strconv.AppendInt(nil, int64(index-1), 10)
		}
		if at == "" && string(name) == "node" && value[0] == '{' {
			k.chooseIn(row, value, "/node", asked)
		} else if kind := k.kindOf(at, name); kind > k.kind {
			if value[0] == '{' && k.paged && k.kind == noKey && !k.rule.Layout.Picks(at.Child(string(name))) {
				k.kind = maybeKey // The id may be inside.
			} else if id, err := reduce.IDOf(value); err == nil && !slices.Contains(asked, string(id)) {
				// value is a part of row, so their capacities tell where it ends.
				k.kind, k.pointer, k.start = kind, at.Child(string(name)), cap(row)-cap(value)+len(value)+idGrowth
			}
		}
		if k.kind == ownID {
			break
		}
	}
	if k.rule.startsRecur.Load() {
		k.start = 0
	}
}

// idGrowth is how many bytes later than in the first row an id is expected to end.
const idGrowth = 16

func (k *rowKeys) kindOf(at jsonpick.Pointer, name []byte) keyKind {
	switch {
	case isAnyOf(name, "id", "_id", "@id", "uuid", "guid", "gid", "sid", "objectid", "pk"):
		return ownID
	case !k.paged || k.unique():
	case someIDName.Match(name):
		return someID
	case k.kind == noKey && (k.rule.listing || !k.rule.Layout.Picks(at.Child(string(name)))):
		return maybeKey
	}
	return noKey
}

// digestOfStart stands for a row of a reply with one page, as most are. Rows that
// start alike need not be the same, but the start costs less to hash.
func (k *rowKeys) digestOfStart(row []byte) uint64 {
	if k.start != 0 && k.start < len(row) {
		row = row[:k.start]
	}
	return maphash.Bytes(rowSeed, row)
}

// add returns the digest of a row's key, and whether the row came before:
// its key on an earlier page, or all of it on this one.
func (k *rowKeys) add(row *jsonpick.Scanner, page int) (digest uint64, repeat bool, err error) {
	key := row.Slots[0]
	whole := maphash.Bytes(rowSeed, key)
	if k.kind == noKey {
		return whole, false, nil
	}
	if err := k.log.add(whole); err != nil || k.kind == maybeKey {
		return whole, false, err
	}
	switch layout := &k.rule.Layout; {
	case k.kind == someID:
	case k.rule.RowKey != "":
		if key = row.Slots[layout.RowKey]; jsonpick.Blank(key) {
			return 0, false, fmt.Errorf("a row has nothing at %s; row_key must point to a value in every row", k.pointer)
		}
	case layout.ID != 0 && k.pointer == "/id":
		key = row.Slots[layout.ID]
	default:
		key = jsonpick.Find(key, k.pointer)
	}
	if jsonpick.Blank(key) {
		return whole, false, nil
	}
	entry := keyEntry{reduce.Digest{whole}, int32(page), uint32(whole)}
	if k.rule.RowKey != "" { // Its repeats are dropped and not refused, so 64 bits are too few.
		entry.digest = reduce.DigestOf(jsonpick.Text(key))
	} else if k.kind == ownID {
		entry.digest[0] = maphash.Bytes(rowSeed, jsonpick.Text(key))
	}
	switch first := k.seen.add(entry); {
	case first.page == entry.page && (first != entry || k.kind == someID || k.rule.listing):
		k.recurs = true
	case first.page != 0 || k.rule.listing:
		repeat = first.page != 0
	default:
		err = tooManyKeys(k.allowance.Take())
	}
	return entry.digest[0], repeat, err
}

func tooManyKeys(err error) error {
	if err != nil {
		return fmt.Errorf("the rows' key %w; row_key: none keeps no keys", err)
	}
	return nil
}

// endPage judges what shows only in a whole page. A key that recurred there is no longer trusted.
func (k *rowKeys) endPage() error {
	if k.rule.listing && k.seen.count > maxListedKeys {
		k.seen.reset()
	}
	switch {
	case k.recurs && k.rule.RowKey != "":
		return fmt.Errorf("two rows of one page have the same %s; row_key must tell every row apart", k.pointer)
	case k.recurs:
		k.kind = maybeKey
	case k.paged || !k.log.hasTwice(k.log.page):
	case k.start != 0:
		k.rule.startsRecur.Store(true) // From now on, whole rows are compared.
		return fmt.Errorf("%w: two rows start with the same %s", errShifted, k.pointer)
	default:
		return fmt.Errorf("a row with the same %s came twice; add row_key to count it once, or row_key: none to count both", k.pointer)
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
