package jsonpick

import (
	"fmt"
	"slices"
	"strconv"
)

// Picker finds the values of several pointers in one pass. Once its pointers
// are added, it is safe for concurrent use.
type Picker struct {
	root     step
	pointers []Pointer // by slot; the steps on the way to a pointer have slots too
}

type step struct {
	key      string
	index    int // key as an array index, or -1
	slot     int
	children []*step
}

// Add registers a pointer and returns the slot in which Pick leaves its value.
func (p *Picker) Add(pointer Pointer) int {
	if p.pointers == nil {
		p.pointers = []Pointer{""}
	}
	at := &p.root
	for _, key := range pointer.Steps() {
		i := slices.IndexFunc(at.children, func(c *step) bool { return c.key == key })
		if i < 0 {
			index, err := strconv.Atoi(key)
			if err != nil || strconv.Itoa(index) != key {
				index = -1
			}
			i = len(at.children)
			at.children = append(at.children, &step{key: key, index: index, slot: len(p.pointers)})
			p.pointers = append(p.pointers, p.pointers[at.slot].Child(key))
		}
		at = at.children[i]
	}
	return at.slot
}

// Slots returns the memory that Pick fills.
func (p *Picker) Slots() [][]byte {
	return make([][]byte, max(1, len(p.pointers)))
}

// Pointer returns the pointer of a slot.
func (p *Picker) Pointer(slot int) Pointer {
	return p.pointers[slot]
}

// Pick sets each slot to its part of doc, or to nil where doc has none. The
// slots are filled even when it reports a key that appears twice.
func (p *Picker) Pick(doc []byte, slots [][]byte) error {
	for i := range slots {
		slots[i] = nil
	}
	slots[0] = doc
	if len(p.root.children) == 0 {
		return nil
	}
	w := walk{doc: doc, slots: slots}
	w.into(&p.root, 0)
	if w.twice != 0 {
		return fmt.Errorf("%s appears twice in one object", p.pointers[w.twice])
	}
	return nil
}

type walk struct {
	doc   []byte
	slots [][]byte
	twice int // the slot of a repeated key
}

// into visits the children of s in the value at i, and returns the value's end.
func (w *walk) into(s *step, i int) int {
	b := w.doc
	if len(s.children) == 0 || (b[i] != '{' && b[i] != '[') {
		return skipValue(b, i)
	}
	object := b[i] == '{'
	i = skipGap(b, i+1)
	for index := 0; b[i] != '}' && b[i] != ']'; index++ {
		var child *step
		if object {
			end := skipString(b, i)
			child, i = s.byKey(Unquote(b[i:end])), skipGap(b, end)
		} else {
			child = s.byIndex(index)
		}
		if child == nil {
			i = skipGap(b, skipValue(b, i))
			continue
		}
		end := w.into(child, i)
		if w.slots[child.slot] != nil {
			w.twice = child.slot
		}
		w.slots[child.slot] = b[i:end]
		i = skipGap(b, end)
	}
	return i + 1
}

func (s *step) byKey(key []byte) *step {
	for _, c := range s.children {
		if c.key == string(key) {
			return c
		}
	}
	return nil
}

func (s *step) byIndex(index int) *step {
	for _, c := range s.children {
		if c.index == index {
			return c
		}
	}
	return nil
}
