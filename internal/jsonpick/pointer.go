// Package jsonpick checks JSON and finds values in it, in one pass and without
// allocating. It holds JSON to RFC 8259, except that it leaves the check for
// UTF-8 to whoever uses a string.
//
// A key that a pointer passes through and that appears twice in its object is
// an error: decoders disagree on which of the two counts.
package jsonpick

import (
	"errors"
	"regexp"
	"strings"
)

// Pointer is a JSON Pointer (RFC 6901). The empty one is the whole document.
type Pointer string

var (
	pointerSyntax = regexp.MustCompile(`^(/([^~/]|~[01])*)*$`)
	escaper       = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper     = strings.NewReplacer("~1", "/", "~0", "~")
)

// ParsePointer checks the syntax of a pointer.
func ParsePointer(s string) (Pointer, error) {
	if !pointerSyntax.MatchString(s) {
		return "", errors.New(`not a JSON Pointer; start each step with "/", as in /order/total, and write ~1 for a "/" and ~0 for a "~" in a key`)
	}
	return Pointer(s), nil
}

// Steps returns the keys and array indexes that p passes through.
func (p Pointer) Steps() []string {
	steps := strings.Split(string(p), "/")[1:]
	for i, step := range steps {
		steps[i] = unescaper.Replace(step)
	}
	return steps
}

// Child returns the pointer to one key below p.
func (p Pointer) Child(key string) Pointer {
	return p + "/" + Pointer(escaper.Replace(key))
}

// String names the pointer in a message.
func (p Pointer) String() string {
	if p == "" {
		return "the top level"
	}
	return string(p)
}
