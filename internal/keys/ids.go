package keys

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrBadID marks an id that cannot be part of a key.
var ErrBadID = errors.New("bad id")

// IDRule says which spellings of an id may form a key. Ids are checked and never
// rewritten: two spellings that shared a key could answer for each other.
//
// No key gets a brace, which would move a key to another slot of a cluster,
// or "." or ".." alone or between slashes, which would change a URL's path.
//
// The zero IDRule leaves the choice to whoever takes it, and acts as MixedCase.
type IDRule int

const (
	// MixedCase allows up to 128 letters, digits and ". _ - :", starting with a letter or digit.
	MixedCase IDRule = iota + 1
	// LowerCase allows up to 64 small letters, digits and ". _ -", starting with a letter or digit.
	LowerCase
	// Requests allows what a cache.Route builds: Text, with more room.
	Requests
	// Text allows up to 256 bytes of printable UTF-8 with no blank at either end.
	Text
	// Token allows up to 256 letters, digits and ". _ - : @ + =", in any position.
	Token
	// Integer allows a whole number with no plus sign or leading zero.
	Integer
	// UUID allows a UUID in lower case, with its hyphens.
	UUID
	// Hashed allows any id of up to 4,096 bytes, whose key holds only its hash.
	Hashed
)

const (
	digits       = "0123456789"
	smallLetters = "abcdefghijklmnopqrstuvwxyz"
	letters      = smallLetters + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// spelling is what an IDRule stands for.
type spelling struct {
	name     string
	maxBytes int
	fits     func(id string) bool // id is not empty
	advice   string
}

var mixedCase = spelling{"mixedcase", 128, word(letters+digits, "._-:"),
	"1 to 128 letters, digits and . _ - :, starting with a letter or digit"}

var spellings = [...]spelling{
	0:         mixedCase,
	MixedCase: mixedCase,
	LowerCase: {"lowercase", 64, word(smallLetters+digits, "._-"),
		"1 to 64 small letters, digits and . _ -, starting with a letter or digit"},
	Requests: {"requests", 1024, isText, "parameters of up to 1024 bytes in all"},
	Text: {"text", 256, isText,
		`1 to 256 bytes of printable UTF-8, with no brace, no blank at either end, and no "." or ".." alone or between slashes`},
	Token: {"token", 256, word(letters+digits+"._-:@+=", ""),
		`1 to 256 letters, digits and . _ - : @ + =, other than "." and ".."`},
	Integer: {"integer", 256, isInteger,
		"a whole number such as 1041 or -7, with no leading zero, plus sign or point"},
	UUID: {"uuid", 36, regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString,
		"a UUID in lower case with its hyphens, such as 123e4567-e89b-12d3-a456-426614174000"},
	Hashed: {"hashed", 4096, func(string) bool { return true }, "1 to 4096 bytes"},
}

// RuleNamed returns the rule whose String is name.
func RuleNamed(name string) (rule IDRule, ok bool) {
	for rule := MixedCase; rule.known(); rule++ {
		if rule.String() == name {
			return rule, true
		}
	}
	return 0, false
}

func (r IDRule) known() bool { return r >= 0 && int(r) < len(spellings) }

// String returns the rule's name, as a file of aggregates writes it.
func (r IDRule) String() string { return spellings[r].name }

// Allows reports whether id follows the rule.
func (r IDRule) Allows(id string) bool {
	s := &spellings[r]
	return id != "" && len(id) <= s.maxBytes && s.fits(id)
}

// Check returns an ErrBadID that states the rule, unless id follows it.
func (r IDRule) Check(id string) error {
	if r.Allows(id) {
		return nil
	}
	return fmt.Errorf("%w %.140q: use %s", ErrBadID, id, spellings[r].advice)
}

// word returns a test for ids made of the bytes in anywhere and, after the
// first, those in later.
func word(anywhere, later string) func(string) bool {
	var first, rest [256]bool
	for _, c := range []byte(anywhere) {
		first[c], rest[c] = true, true
	}
	for _, c := range []byte(later) {
		rest[c] = true
	}
	return func(id string) bool {
		for i := range len(id) {
			if !rest[id[i]] {
				return false
			}
		}
		return first[id[0]] && !isDots(id)
	}
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

func isText(id string) bool {
	for _, r := range id {
		// U+FFFD stands for bytes that are not UTF-8, here or wherever the id was decoded before.
		if r < ' ' || r == '{' || r == '}' || r > '~' && (r == utf8.RuneError || !unicode.IsGraphic(r)) {
			return false
		}
	}
	for segment := range strings.SplitSeq(id, "/") {
		if isDots(segment) {
			return false
		}
	}
	return strings.TrimSpace(id) == id
}

func isInteger(id string) bool {
	size := strings.TrimPrefix(id, "-")
	return id == "0" || size != "" && size[0] != '0' && strings.Trim(size, digits) == ""
}
