package keys

import (
	"errors"
	"fmt"
)

// ErrBadID marks an id that cannot be part of a key.
var ErrBadID = errors.New("bad id")

// IDRule says which spellings of an id may form a key. Ids are checked and never
// rewritten: two spellings that shared a key could answer for each other.
type IDRule int

const (
	// MixedCase allows up to 128 letters, digits and ". _ - :".
	MixedCase IDRule = iota
	// LowerCase allows up to 64 small letters, digits and ". _ -".
	LowerCase
	// Requests allows what a cache.Route builds: MixedCase, "=" and more room.
	Requests
)

func (r IDRule) maxLen() int {
	switch r {
	case LowerCase:
		return 64
	case Requests:
		return 1024
	}
	return 128
}

// Allows reports whether id follows the rule. Under both, an id starts with a
// letter or a digit.
func (r IDRule) Allows(id string) bool {
	if id == "" || len(id) > r.maxLen() {
		return false
	}
	for i := range len(id) {
		switch c := id[i]; {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9':
		case 'A' <= c && c <= 'Z' && r != LowerCase:
		case i > 0 && (c == '.' || c == '_' || c == '-' || c == ':' && r != LowerCase || c == '=' && r == Requests):
		default:
			return false
		}
	}
	return true
}

// Check returns an ErrBadID that states the rule, unless id follows it.
func (r IDRule) Check(id string) error {
	if r.Allows(id) {
		return nil
	}
	alphabet := "letters, digits and . _ - :"
	if r == LowerCase {
		alphabet = "small letters, digits and . _ -"
	}
	return fmt.Errorf("%w %.140q: use 1 to %d %s, starting with a letter or digit", ErrBadID, id, r.maxLen(), alphabet)
}
