package source

import "github.com/recalc/recalc/internal/reduce"

// keySet remembers the page on which each key came first. Digests are hashes
// already, so it is a plain table: a map would double the cost of a row.
type keySet struct {
	table []keyEntry // its length is a power of two, and it is at most half full
	count int
}

type keyEntry struct {
	digest reduce.Digest
	page   int32  // 0 for a free entry
	row    uint32 // a digest of the whole row
}

// add returns the entry that first had the key, whose page is 0 if the key is new.
func (s *keySet) add(key keyEntry) (first keyEntry) {
	if 2*s.count >= len(s.table) {
		old := s.table
		s.table = make([]keyEntry, max(2*len(old), 64))
		for _, entry := range old {
			if entry.page != 0 {
				*s.find(entry.digest) = entry
			}
		}
	}
	entry := s.find(key.digest)
	if entry.page != 0 {
		return *entry
	}
	*entry = key
	s.count++
	return keyEntry{}
}

func (s *keySet) find(digest reduce.Digest) *keyEntry {
	mask := uint64(len(s.table) - 1)
	for i := digest[0] & mask; ; i = (i + 1) & mask {
		if entry := &s.table[i]; entry.page == 0 || entry.digest == digest {
			return entry
		}
	}
}

// reset empties the set. It keeps the table unless that is large, or was mostly unused.
func (s *keySet) reset() {
	if len(s.table) > min(1<<16, 16*s.count+1024) {
		s.table = nil
	} else if s.count > 0 {
		clear(s.table)
	}
	s.count = 0
}
