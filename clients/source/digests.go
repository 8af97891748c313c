package source

import (
	"math/bits"
	"slices"

	"github.com/recalc/recalc/internal/reduce"
)

// digestsPerShare of them take about the memory that an Allowance counts as one.
const digestsPerShare = 8

// digestLog keeps a digest of each row of a page, and of the page before. They
// are compared once the page has ended, which is cheaper than row by row.
type digestLog struct {
	page, before []uint64
	table        []uint32
	allowed      int
	allowance    reduce.Allowance
}

func (l *digestLog) add(digest uint64) error {
	if l.page = append(l.page, digest); len(l.page) <= l.allowed {
		return nil
	}
	l.allowed += digestsPerShare
	return tooManyKeys(l.allowance.Take())
}

// hasTwice reports whether two of the digests are the same.
func (l *digestLog) hasTwice(digests []uint64) bool {
	size := 1 << bits.Len(uint(2*len(digests)))
	l.table = slices.Grow(l.table[:0], size)[:size]
	table, mask := l.table, uint64(size-1) // An entry is an index of digests plus 1, or 0 if it is free.
	clear(table)
	for i, digest := range digests {
		at := digest & mask
		for ; table[at] != 0; at = (at + 1) & mask {
			if digests[table[at]-1] == digest {
				return true
			}
		}
		table[at] = uint32(i + 1)
	}
	return false
}

// turn starts the next page. It reports whether this one started with the rows that
// ended the one before, which is no coincidence unless rows recur within a page.
func (l *digestLog) turn() (overlap bool) {
	page, before := l.page, l.before
	if len(page) == 0 {
		return false
	}
	l.page, l.before = before[:0], page
	from := slices.Index(before, page[0])
	return from >= 0 && slices.Equal(before[from:], page[:min(len(before)-from, len(page))]) && !l.hasTwice(before) && !l.hasTwice(page)
}

// reset empties the log. It keeps its memory unless that is large.
func (l *digestLog) reset() {
	l.allowance.Release()
	if l.allowed > 1<<16 {
		*l = digestLog{}
	}
	*l = digestLog{page: l.page[:0], before: l.before[:0], table: l.table}
}
