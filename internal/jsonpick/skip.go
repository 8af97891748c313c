package jsonpick

import (
	"encoding/binary"
	"math/bits"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 1000

// The functions here check the JSON that starts at b[i] and return the offset
// after it. A negative result is one of these instead.
const (
	short     = -1 // b ended first
	tooDeep   = -2
	malformed = -3 // less the offset of the byte at fault
)

// faultAt blames b[i], unless b ends before it.
func faultAt(b []byte, i int) int {
	if i >= len(b) {
		return short
	}
	return malformed - i
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

func skipValue(b []byte, i, depth int) int {
	if i >= len(b) {
		return short
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return skipContainer(b, i, depth)
	case 't':
		return skipWord(b, i, "true")
	case 'f':
		return skipWord(b, i, "false")
	case 'n':
		return skipWord(b, i, "null")
	}
	return skipNumber(b, i)
}

func skipContainer(b []byte, i, depth int) int {
	if depth >= MaxDepth {
		return tooDeep
	}
	for open, first := b[i], true; ; first = false {
		// Most JSON has no white space and no escapes, and passes without a call.
		end := len(b)
		if open == '{' && i+1 < len(b) && (first || b[i] == ',') && b[i+1] == '"' {
			end = plainText(b, i+2)
		}
		var closed bool
		if end+2 < len(b) && b[end] == '"' && b[end+1] == ':' && b[end+2] > ' ' {
			i = end + 2
		} else if i, _, closed = nextMember(b, i, open, first); closed || i < 0 {
			return i
		}
		if b[i] == '"' {
			if end = plainText(b, i+1); end < len(b) && b[end] == '"' {
				i = end + 1
				continue
			}
		}
		if i = skipValue(b, i, depth+1); i < 0 {
			return i
		}
	}
}

// nextMember passes what lies before a container's next value: the opening
// bracket if first, or else a comma, and in an object the key, which it returns
// with its quotes. If there is no further value it passes the closing bracket.
func nextMember(b []byte, i int, open byte, first bool) (next int, key []byte, closed bool) {
	if first {
		i++
	}
	if i = skipSpace(b, i); i >= len(b) {
		return short, nil, false
	}
	switch {
	case b[i] == open+2: // "]" and "}" each lie two after their opening bracket.
		return i + 1, nil, true
	case first:
	case b[i] == ',':
		i = skipSpace(b, i+1)
	default:
		return malformed - i, nil, false
	}
	if open == '{' {
		if i >= len(b) || b[i] != '"' {
			return faultAt(b, i), nil, false
		}
		end := skipString(b, i)
		if end < 0 {
			return end, nil, false
		}
		if key, i = b[i:end], skipSpace(b, end); i >= len(b) || b[i] != ':' {
			return faultAt(b, i), nil, false
		}
		i = skipSpace(b, i+1)
	}
	if i >= len(b) {
		return short, nil, false
	}
	return i, key, false
}

// plainText passes bytes up to a quote, a backslash or a control character,
// eight at a time. It may stop sooner near the end of b.
func plainText(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(b); i += 8 {
		// Flipping one bit moves the quote, alone, in among the control characters.
		// The lowest bit of found marks the first byte of either kind.
		word := binary.LittleEndian.Uint64(b[i : i+8])
		if found := (((word ^ ones*2) - ones*0x21) | ((word ^ ones*'\\') - ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

func skipString(b []byte, i int) int {
	for i++; ; {
		if i = plainText(b, i); i >= len(b) {
			return short
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = skipEscape(b, i+1); i < 0 {
				return i
			}
		case c < ' ':
			return malformed - i
		default:
			i++
		}
	}
}

func skipEscape(b []byte, i int) int {
	if i >= len(b) {
		return short
	}
	switch b[i] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for j := i + 1; j < i+5; j++ {
			if j >= len(b) || (b[j]-'0' > 9 && b[j]|0x20-'a' > 5) {
				return faultAt(b, j)
			}
		}
		return i + 5
	}
	return malformed - i
}

func skipWord(b []byte, i int, word string) int {
	if len(b)-i < len(word) {
		return short
	}
	if string(b[i:i+len(word)]) != word {
		return malformed - i
	}
	return i + len(word)
}

// skipNumber needs to see the byte after the number, or more digits could follow.
func skipNumber(b []byte, i int) int {
	if b[i] == '-' {
		i++
	}
	end := skipDigits(b, i)
	if end == i || end >= len(b) {
		return faultAt(b, end)
	}
	if b[i] == '0' && end > i+1 {
		return malformed - i
	}
	if b[end] == '.' {
		i = end + 1
		if end = skipDigits(b, i); end == i || end >= len(b) {
			return faultAt(b, end)
		}
	}
	if b[end]|0x20 == 'e' {
		if i = end + 1; i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		if end = skipDigits(b, i); end == i || end >= len(b) {
			return faultAt(b, end)
		}
	}
	return end
}

func skipDigits(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	return i
}
