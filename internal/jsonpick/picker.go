package jsonpick

import (
	"slices"
	"strconv"
)

// Picker is a set of pointers whose values a Scanner finds in one pass. Once
// they are added, it is safe for concurrent use.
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

// Add registers a pointer and returns the slot in which a Scanner leaves its value.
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

// Slots counts the slots. Slot 0 is the whole document.
func (p *Picker) Slots() int {
	return max(1, len(p.pointers))
}

// Pointer returns the pointer of a slot.
func (p *Picker) Pointer(slot int) Pointer {
	return p.pointers[slot]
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
