package cache

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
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
	// requestIDs allows what a Route builds: MixedCase, "=" and more room.
	requestIDs
)

func (r IDRule) maxLen() int {
	switch r {
	case LowerCase:
		return 64
	case requestIDs:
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
		case i > 0 && (c == '.' || c == '_' || c == '-' || c == ':' && r != LowerCase || c == '=' && r == requestIDs):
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

// Namespace is one kind of entry, which one service owns.
type Namespace struct {
	// Service is the owner. Every key starts with it, which is what ACLs match.
	Service string
	// Name is the kind of entry, such as "user".
	Name string
	// Version picks the form of the keys: 0 for service_name_id, or n for
	// service:vn:name:id.
	Version int
	IDs     IDRule
}

// Validate checks that the namespace's keys cannot be mistaken for another's.
func (n Namespace) Validate() error {
	for _, part := range []string{n.Service, n.Name} {
		if !isName(part) {
			return fmt.Errorf("cache: %q cannot be part of a key; use 1 to 64 letters, digits, dots and hyphens", part)
		}
	}
	if n.Name == "lease" {
		return errors.New(`cache: the name "lease" is taken by the cache's own keys; choose another`)
	}
	if n.Version < 0 {
		return fmt.Errorf("cache: Version %d is negative; use 0 for keys without a version", n.Version)
	}
	return nil
}

func isName(s string) bool {
	return len(s) <= 64 && MixedCase.Allows(s) && !strings.ContainsAny(s, "_:")
}

// Join makes a key of the service's from parts, in the namespace's form.
func (n Namespace) Join(parts ...string) string {
	if n.Version == 0 {
		return n.Service + "_" + strings.Join(parts, "_")
	}
	return n.Service + ":v" + strconv.Itoa(n.Version) + ":" + strings.Join(parts, ":")
}

// Key returns id's key, or an ErrBadID.
func (n Namespace) Key(id string) (string, error) {
	if err := n.IDs.Check(id); err != nil {
		return "", err
	}
	return n.Join(n.Name, id), nil
}
