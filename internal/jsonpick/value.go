package jsonpick

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Valid reports whether doc is one JSON value, in UTF-8.
func Valid(doc []byte) bool {
	if n := len(doc); n > 0 && doc[n-1]-'0' <= 9 {
		doc = append(doc[:n:n], ' ') // a number ends only where something follows it
	}
	end := skipValue(doc, skipSpace(doc, 0), 0)
	return end >= 0 && skipSpace(doc, end) == len(doc) && utf8.Valid(doc)
}

// Unquote returns the text of a valid JSON string. It shares the memory of
// quoted unless there are escapes. Half a surrogate pair becomes U+FFFD.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // Valid JSON can fail only as described above.
	return text
}

// Text returns a string's text, and any other valid value as it is written.
func Text(value []byte) []byte {
	if len(value) > 0 && value[0] == '"' {
		return Unquote(value)
	}
	return value
}

// Blank reports whether a picked value is missing, null or "".
func Blank(value []byte) bool {
	return len(value) == 0 || value[0] == 'n' || (value[0] == '"' && len(value) == 2)
}

// AppendCompact appends a valid value without the white space between its tokens.
func AppendCompact(dst, value []byte) []byte {
	if surelyCompact(value) {
		return append(dst, value...)
	}
	from := 0
	for i := 0; i < len(value); {
		switch c := value[i]; {
		case c == '"':
			i = skipString(value, i)
		case c <= ' ':
			dst = append(dst, value[from:i]...)
			i = skipSpace(value, i)
			from = i
		default:
			i++
		}
	}
	return append(dst, value[from:]...)
}

var besideSpace = [256]bool{'{': true, '}': true, '[': true, ']': true, ',': true, ':': true, ' ': true}

// surelyCompact looks only at the spaces of a valid value, which is far quicker than
// following its strings. A space between tokens touches punctuation or another
// space, as one between two words does not. No string holds other white space.
func surelyCompact(value []byte) bool {
	for i := 0; ; i++ {
		n := bytes.IndexByte(value[i:], ' ')
		if n < 0 {
			return bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\t') < 0 && bytes.IndexByte(value, '\r') < 0
		}
		if i += n; i == 0 || i == len(value)-1 || besideSpace[value[i-1]] || besideSpace[value[i+1]] {
			return false
		}
	}
}

// Members yields the keys and values of a valid object, or the values of an
// array with nil keys. Any other value has no members.
func Members(b []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if len(b) == 0 || (b[0] != '{' && b[0] != '[') {
			return
		}
		for i := 0; ; {
			start, key, closed := nextMember(b, i, b[0], i == 0)
			if closed {
				return
			}
			if i = skipValue(b, start, 0); !yield(Text(key), b[start:i]) {
				return
			}
		}
	}
}

// Find returns the value at pointer in a valid document, or nil. Of a key that
// appears twice, it takes the first.
func Find(doc []byte, pointer Pointer) []byte {
	if pointer == "" {
		return doc
	}
	for step := range strings.SplitSeq(string(pointer[1:]), "/") {
		if strings.Contains(step, "~") {
			step = unescaper.Replace(step)
		}
		parent, index := doc, 0
		doc = nil
		for key, value := range Members(parent) {
			if (parent[0] == '{' && string(key) == step) || (parent[0] == '[' && strconv.Itoa(index) == step) {
				doc = value
				break
			}
			index++
		}
	}
	return doc
}
