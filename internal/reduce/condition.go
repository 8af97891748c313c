package reduce

import "github.com/recalc/recalc/internal/jsonpick"

// Condition is a test of the value at one pointer.
type Condition struct {
	Pointer jsonpick.Pointer
	// OneOf lists what the value may be.
	OneOf Set
}

// Holds reports whether value, the JSON at Pointer, meets the condition. It is
// empty where there is nothing at Pointer. The error is the end of a sentence
// about the value, such as "is an object or an array".
func (c *Condition) Holds(value []byte) (bool, error) {
	return c.matches(value, nil)
}

func (c *Condition) matches(value, scratch []byte) (bool, error) {
	return c.OneOf.has(value, scratch)
}

// Set is a list of plain values. The zero Set is empty.
type Set struct {
	texts   map[string]bool
	numbers []decimal // these match numeric strings too, such as "1.50"
	null    bool      // matches null and missing
}

// AddNull adds null, which stands for a missing value too.
func (c *Set) AddNull() { c.null = true }

// AddText adds a text, true or false.
func (c *Set) AddText(text string) {
	if c.texts == nil {
		c.texts = map[string]bool{}
	}
	c.texts[text] = true
}

// AddNumber adds a number in all its spellings. Other text is added as it is.
func (c *Set) AddNumber(text string) {
	c.AddText(text)
	if number, err := parseDecimal([]byte(text)); err == nil {
		c.numbers = append(c.numbers, number)
	}
}

func (c *Set) has(value, scratch []byte) (bool, error) {
	if len(value) == 0 || value[0] == 'n' {
		return c.null, nil
	}
	text, err := textOf(value, scratch)
	if err != nil || c.texts[string(text)] {
		return err == nil, err
	}
	if len(c.numbers) == 0 {
		return false, nil
	}
	if d, err := parseDecimal(text); err == nil {
		for _, number := range c.numbers {
			if d.compare(number) == 0 {
				return true, nil
			}
		}
	}
	return false, nil
}
