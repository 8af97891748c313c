// Package console words the service's replies for a person at a terminal.
//
// Whatever came from a server stays text: no id, name or error can move the
// cursor, add a line or a column, or turn a suggested command into another.
package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text escapes, as Go would, each character of s that a terminal does not simply show.
func Text(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return out.String()
}

// Word shows an id or a name, in quotes if any of it could not be seen without them.
func Word(s string) string {
	if s != "" && s == strings.TrimSpace(s) && s == Text(s) {
		return s
	}
	return strconv.Quote(s)
}

// plainArgument matches what means the same to bash and zsh without quotes.
var plainArgument = regexp.MustCompile(`^[\w.:@+/-][\w.:@+/=-]*$`)

// arg writes s as one argument of a command that may be pasted into bash or zsh.
func arg(s string) string {
	if strings.HasPrefix(s, "-") {
		return "-- " + quoted(s)
	}
	return quoted(s)
}

func quoted(s string) string {
	if plainArgument.MatchString(s) {
		return s
	}
	if s == Text(s) && !strings.Contains(s, "'") {
		return "'" + s + "'"
	}
	var out strings.Builder
	for _, b := range []byte(s) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' || b == '!' {
			fmt.Fprintf(&out, `\x%02x`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return "$'" + out.String() + "'"
}

// JSON writes v on one line, or indented. Numbers in raw JSON keep their digits.
func JSON[T any](w io.Writer, v T, indent bool) error {
	var plain, safe bytes.Buffer
	encoder := json.NewEncoder(&plain)
	if encoder.SetEscapeHTML(false); indent {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(v); err != nil {
		return err
	}
	// JSON lets C1 controls and direction marks stand unescaped, and only in strings.
	for _, r := range plain.String() {
		if r == '\n' || strconv.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
