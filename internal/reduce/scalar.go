package reduce

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"hash/maphash"
	"unicode/utf8"

	"github.com/recalc/recalc/internal/jsonpick"
)

var (
	errNotScalar = errors.New("is an object or an array; point to a value inside it")
	errNotText   = errors.New("is not valid UTF-8")
	errNoID      = errors.New("is not an id: a string or an integer")
)

// textOf returns what a picked value is grouped, counted and compared by: a
// string's text, a number's one spelling, true or false. It is empty for a
// blank value, and may use the memory of scratch.
func textOf(value, scratch []byte) ([]byte, error) {
	if jsonpick.Blank(value) {
		return nil, nil
	}
	switch value[0] {
	case '{', '[':
		return nil, errNotScalar
	case 't', 'f':
		return value, nil
	case '"':
		// Replacing broken characters would merge strings that differ.
		if bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
			return value[1 : len(value)-1], nil
		}
		text, err := jsontext.AppendUnquote(scratch[:0], value)
		if err != nil {
			return nil, errNotText
		}
		return text, nil
	}
	d, err := parseDecimal(value)
	if err != nil {
		return nil, err
	}
	return d.appendTo(scratch[:0]), nil
}

// IDOf returns the id in a picked value: a string, or an integer digit for digit.
func IDOf(value []byte) ([]byte, error) {
	switch {
	case jsonpick.Blank(value):
		return nil, errNoID
	case value[0] == '"':
		return textOf(value, nil)
	case value[0] > '9' || bytes.ContainsAny(value, ".eE"):
		return nil, errNoID
	}
	return value, nil
}

// Digest stands for a text in a set, so that long texts cost no more memory
// than short ones. Its 128 bits are keyed afresh in every process: among
// MaxDistinct texts, the chance that two share one is below 1 in 10^25.
type Digest [2]uint64

var digestSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// DigestOf returns the digest of text.
func DigestOf(text []byte) Digest {
	return Digest{maphash.Bytes(digestSeeds[0], text), maphash.Bytes(digestSeeds[1], text)}
}
