package reduce

import (
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
)

// Condition is a test of the value at one pointer. The value must pass every part.
type Condition struct {
	Pointer jsonpick.Pointer
	// OneOf lists what the value may be, and Not what it may not. Either may be nil.
	OneOf, Not *Set
	// Bounds are never met by a value that is missing, null or "".
	Bounds []Bound
}

// reading is what the conditions of one load share.
type reading struct {
	now     time.Time
	scratch [64]byte
}

// Holds reports whether value, the JSON at Pointer, meets the condition. It is
// empty where there is nothing at Pointer. The error is the end of a sentence
// about the value, such as "is an object or an array".
func (c *Condition) Holds(value []byte) (bool, error) {
	return c.matches(value, &reading{now: time.Now()}, make([]string, c.numbers()))
}

// onlySet returns OneOf if that is the whole condition, and otherwise nil.
func (c *Condition) onlySet() *Set {
	if c.Not != nil || len(c.Bounds) > 0 {
		return nil
	}
	return c.OneOf
}

// numbers counts the numbers that the condition lists.
func (c *Condition) numbers() (n int) {
	for _, set := range []*Set{c.OneOf, c.Not} {
		if set != nil {
			n += len(set.numbers)
		}
	}
	return n
}

// matches is Holds. For each listed number, spelled keeps how earlier rows wrote it.
func (c *Condition) matches(value []byte, r *reading, spelled []string) (bool, error) {
	if c.OneOf != nil {
		if has, err := c.OneOf.has(value, r.scratch[:], spelled); !has {
			return false, err
		}
		spelled = spelled[len(c.OneOf.numbers):]
	}
	if c.Not != nil {
		if has, err := c.Not.has(value, r.scratch[:], spelled); has || err != nil {
			return false, err
		}
	}
	for i := range c.Bounds {
		if ok, err := c.Bounds[i].admits(value, r.now); !ok {
			return false, err
		}
	}
	return true, nil
}
