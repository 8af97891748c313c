package jsonpick

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
)

// Unquote returns the text of a JSON string. It shares the memory of quoted
// unless there are escapes. Half a surrogate pair becomes U+FFFD.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // Valid JSON can fail only as described above.
	return text
}

// Blank reports whether a picked value is missing, null or "".
func Blank(value []byte) bool {
	return len(value) == 0 || value[0] == 'n' || (value[0] == '"' && len(value) == 2)
}

// Members yields the keys and values of an object, or the values of an array
// with nil keys. Any other value has no members.
func Members(b []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if b[0] != '{' && b[0] != '[' {
			return
		}
		for i := skipGap(b, 1); b[i] != '}' && b[i] != ']'; {
			var key []byte
			if b[0] == '{' {
				end := skipString(b, i)
				key, i = Unquote(b[i:end]), skipGap(b, end)
			}
			end := skipValue(b, i)
			if !yield(key, b[i:end]) {
				return
			}
			i = skipGap(b, end)
		}
	}
}

var (
	gap       = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}
	endsAtom  = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, '}': true, ']': true}
	depthStep = [256]int8{'{': 1, '[': 1, '}': -1, ']': -1}
)

// skipGap passes the white space and punctuation between two tokens.
func skipGap(b []byte, i int) int {
	for gap[b[i]] {
		i++
	}
	return i
}

// skipString returns the offset after the string that opens at i.
func skipString(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; i+8 <= len(b); {
		// The lowest bit set in found marks the first quote or backslash of these eight bytes.
		word := binary.LittleEndian.Uint64(b[i:])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs
		if found == 0 {
			i += 8
			continue
		}
		if i += bits.TrailingZeros64(found) / 8; b[i] == '"' {
			return i + 1
		}
		i += 2
	}
	for ; b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// skipValue returns the offset after the value that starts at i.
func skipValue(b []byte, i int) int {
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{', '[':
		for depth := 0; ; {
			if b[i] == '"' {
				i = skipString(b, i)
				continue
			}
			depth += int(depthStep[b[i]])
			if i++; depth == 0 {
				return i
			}
		}
	}
	for i < len(b) && !endsAtom[b[i]] {
		i++
	}
	return i
}
