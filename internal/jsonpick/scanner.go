package jsonpick

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Scanner checks one document after another and finds a Picker's pointers in
// each. It is fastest when their keys come in the same order, as in rows.
type Scanner struct {
	// Slots holds each pointer's part of the latest document, empty where it
	// has none. They share the document's memory.
	Slots [][]byte

	picker *Picker
	shapes [][]lead // by slot: what the latest object there looked like
	twice  int      // the slot of a repeated key
}

// lead is the text between one value of an object and the next, such as
// `,"price":`. Where the same bytes recur at the same place, they need neither
// checking nor looking up again.
type lead struct {
	words, masks [2]uint64 // the first leadWords bytes
	size         int       // 0 for a lead that is not remembered
	child        *step
	text         [48]byte
}

const (
	leadWords = 16
	maxLeads  = 256 // of one object
)

// NewScanner returns a Scanner, which is not safe for concurrent use.
func (p *Picker) NewScanner() *Scanner {
	return &Scanner{Slots: make([][]byte, p.Slots()), picker: p, shapes: make([][]lead, p.Slots())}
}

// Scan fills the slots from a document that is known to be valid, and returns Twice.
func (s *Scanner) Scan(doc []byte) error {
	if end := s.scan(append(doc[:len(doc):len(doc)], ' '), 0); end < 0 {
		return errors.New("not valid JSON")
	}
	return s.Twice()
}

// Twice reports a key that appeared twice. The slots are filled all the same.
func (s *Scanner) Twice() error {
	if s.twice == 0 {
		return nil
	}
	return s.twiceError()
}

func (s *Scanner) twiceError() error { return errTwice(s.picker.Pointer(s.twice)) }

func errTwice(p Pointer) error { return fmt.Errorf("%s appears twice in one object", p) }

// scan is skipValue that also fills the slots.
func (s *Scanner) scan(b []byte, i int) int {
	for slot := 1; slot < len(s.Slots); slot++ {
		s.Slots[slot] = s.Slots[slot][:0]
	}
	s.twice = 0
	end := s.value(&s.picker.root, b, i, 0)
	if end >= 0 {
		s.Slots[0] = b[i:end]
	}
	return end
}

func (s *Scanner) value(at *step, b []byte, i, depth int) int {
	switch {
	case len(at.children) == 0 || i >= len(b):
	case b[i] == '{':
		return s.object(at, b, i, depth)
	case b[i] == '[':
		return s.array(at, b, i, depth)
	}
	return skipValue(b, i, depth)
}

func (s *Scanner) object(at *step, b []byte, i, depth int) int {
	shape := s.shapes[at.slot]
	for n := 0; ; n++ {
		var child *step
		if n < len(shape) && shape[n].recurs(b, i) {
			i, child = i+shape[n].size, shape[n].child
		} else {
			start, key, closed := nextMember(b, i, '{', n == 0)
			if closed || start < 0 {
				return start
			}
			child = at.byKey(Unquote(key))
			shape, i = s.remember(at, n, b[i:start], child), start
		}
		var end int
		switch {
		case uint(i) >= uint(len(b)):
			return short
		case b[i] == '"':
			if end = plainText(b, i+1); uint(end) < uint(len(b)) && b[end] == '"' {
				end++
			} else {
				end = skipString(b, i)
			}
		case b[i]-'0' <= 9:
			end = skipNumber(b, i)
		case child != nil:
			i = skipSpace(b, i)
			end = s.value(child, b, i, depth+1)
		default:
			end = skipValue(b, skipSpace(b, i), depth+1)
		}
		if end < 0 {
			return end
		}
		if child != nil {
			if len(s.Slots[child.slot]) != 0 {
				s.twice = child.slot
			}
			s.Slots[child.slot] = b[i:end]
		}
		i = end
	}
}

func (l *lead) recurs(b []byte, i int) bool {
	if l.size > leadWords || i+leadWords > len(b) {
		return l.size > 0 && i+l.size <= len(b) && string(b[i:i+l.size]) == string(l.text[:l.size])
	}
	b = b[i : i+leadWords]
	return binary.LittleEndian.Uint64(b)&l.masks[0] == l.words[0] && binary.LittleEndian.Uint64(b[8:])&l.masks[1] == l.words[1]
}

// remember keeps the n-th lead of the object at a step, and returns them all.
func (s *Scanner) remember(at *step, n int, text []byte, child *step) []lead {
	if n >= maxLeads {
		return s.shapes[at.slot]
	}
	if n == len(s.shapes[at.slot]) {
		s.shapes[at.slot] = append(s.shapes[at.slot], lead{})
	}
	l := &s.shapes[at.slot][n]
	if len(text) > len(l.text) {
		*l = lead{words: [2]uint64{1}} // Nothing masked by zero is 1.
		return s.shapes[at.slot]
	}
	l.size, l.child = copy(l.text[:], text), child
	for w := range l.words {
		l.masks[w] = 1<<(8*uint(max(l.size-8*w, 0))) - 1
		l.words[w] = binary.LittleEndian.Uint64(l.text[8*w:]) & l.masks[w]
	}
	return s.shapes[at.slot]
}

func (s *Scanner) array(at *step, b []byte, i, depth int) int {
	for n := 0; ; n++ {
		start, _, closed := nextMember(b, i, '[', n == 0)
		if closed || start < 0 {
			return start
		}
		child := at.byIndex(n)
		if child == nil {
			i = skipValue(b, start, depth+1)
		} else if i = s.value(child, b, start, depth+1); i >= 0 {
			s.Slots[child.slot] = b[start:i]
		}
		if i < 0 {
			return i
		}
	}
}
