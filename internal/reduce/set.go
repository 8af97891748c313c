package reduce

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
)

var (
	errTwoSpellings = errors.New("spells one number in two ways, which are different texts; put quotes around each spelling that is meant")
	errOtherTruth   = errors.New(`writes true or false in another way than the file; use the source's spelling, such as 1, "yes" or true`)
)

// Set is a list of plain values.
//
// It tells values apart as by and distinct do: text exactly, and JSON numbers by
// their value. A listed number also matches text that only adds zeros after the
// point, as prices do. Where that would make two texts of one load equal, such
// as the versions "1.1" and "1.10", the row is an error.
type Set struct {
	texts   map[string]bool
	numbers map[string]int // from a number's one spelling to its place among them
	// quoted has the one spelling of each text that is a number, for rows that hold it as one.
	quoted map[string]bool
	null   bool
	// booleans has whichever of true and false is listed, and truths whichever
	// is listed in any spelling.
	booleans, truths truth
}

// NewSet returns an empty Set.
func NewSet() *Set {
	return &Set{texts: map[string]bool{}, numbers: map[string]int{}, quoted: map[string]bool{}}
}

// AddNull adds null, which stands for a missing value too.
func (s *Set) AddNull() { s.null = true }

// AddText adds a text, true or false.
func (s *Set) AddText(text string) {
	s.texts[text] = true
	if s.truths |= truthOf([]byte(text)); text == "true" || text == "false" {
		s.booleans |= truthOf([]byte(text))
	}
	if short := trimZeros([]byte(text)); len(short) < len(text) {
		s.quoted[string(short)] = true
	}
}

// AddNumber adds a number. Other text is added as it is.
func (s *Set) AddNumber(text string) {
	number, err := parseDecimal([]byte(text))
	if err != nil {
		s.AddText(text)
		return
	}
	spelling := number.appendTo(nil)
	if _, listed := s.numbers[string(spelling)]; !listed {
		s.numbers[string(spelling)] = len(s.numbers)
	}
	if s.truths |= truthOf(spelling); strings.ContainsAny(text, "eE") {
		s.texts[text] = true // such as the code 1e3
	}
}

func (s *Set) has(value, scratch []byte, spelled []string) (bool, error) {
	if len(value) == 0 || value[0] == 'n' {
		return s.null, nil
	}
	text, err := textOf(value, scratch)
	switch {
	case err != nil && len(s.texts)+len(s.numbers) == 0: // Any value is other than null.
		return false, nil
	case err != nil:
		return false, err
	case s.texts[string(text)], len(s.quoted) > 0 && value[0] != '"' && s.quoted[string(text)]:
		return true, nil
	}
	if len(s.numbers) > 0 {
		if i, listed := s.numbers[string(trimZeros(text))]; listed {
			if spelled[i] == "" {
				spelled[i] = string(text)
			} else if spelled[i] != string(text) {
				return false, errTwoSpellings
			}
			return true, nil
		}
	}
	// Counting none of the rows that say 1 for true would be a wrong value, in silence.
	listed := s.booleans
	if value[0] == 't' || value[0] == 'f' {
		listed = s.truths
	}
	if listed != 0 && listed&truthOf(text) != 0 {
		return false, errOtherTruth
	}
	return false, nil
}

// comparison returns a listed text that reads like a comparison, such as ">5", or "".
func (s *Set) comparison() string {
	for _, text := range slices.Sorted(maps.Keys(s.texts)) {
		if strings.IndexAny(text, "<>!=≤≥") == 0 {
			return text
		}
	}
	return ""
}

// trimZeros drops the zeros that end a fraction, and then a bare point.
func trimZeros(text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] != '0' || bytes.IndexByte(text, '.') < 0 {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

// truth is a set of the two truth values.
type truth uint8

const (
	yes truth = 1 << iota
	no
)

// truthOf reads the usual ways to write true and false.
func truthOf(text []byte) truth {
	var lower [len("false")]byte
	if len(text) > len(lower) {
		return 0
	}
	for i, c := range text {
		if lower[i] = c; 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1":
		return yes
	case "false", "f", "no", "n", "off", "0":
		return no
	}
	return 0
}
