package source

import (
	"bytes"
	"encoding/json/jsontext"
	"regexp"
	"slices"
	"strconv"

	"github.com/recalc/recalc/internal/jsonpick"
)

// hasContent reports whether a value is more than a way of writing "none", such
// as null, false, 0, [] or {"code": 0, "message": ""}.
func hasContent(value []byte) bool {
	if jsonpick.Blank(value) {
		return false
	}
	switch value[0] {
	case '[':
		return length(value) > 0
	case '{':
		for _, member := range jsonpick.Members(value) {
			if member[0] == '{' || hasContent(member) {
				return true
			}
		}
		return false
	}
	text := jsonpick.Text(value)
	return !bytes.EqualFold(text, []byte("false")) && string(text) != "0"
}

var noMore = regexp.MustCompile(`(?i)^(no?|none|no[ _-]?more.*|-1)$`)

// saysMore reads a flag of more rows. Whatever is not a plain no is a yes.
func saysMore(flag []byte) bool {
	return hasContent(flag) && (flag[0] == 't' || !noMore.Match(jsonpick.Text(flag)))
}

// isFailure reports whether what stands under a name such as "error" is more than
// a way of writing that there is none, such as {"code": 0, "message": "OK"}.
func isFailure(value []byte) bool {
	if value[0] != '{' {
		return hasContent(value) && !noError.Match(jsonpick.Text(value))
	}
	for _, member := range jsonpick.Members(value) {
		if member[0] == '{' || isFailure(member) {
			return true
		}
	}
	return false
}

func startsWithLetter(text []byte) bool {
	return len(text) > 0 && (text[0]|0x20)-'a' < 26
}

func isAnyOf(text []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.EqualFold(text, []byte(word)) })
}

// wholeNumber reads a count, which some sources write as a string or as 25.0.
func wholeNumber(value []byte) (int, bool) {
	text := jsonpick.Text(value)
	if len(text) == 0 || text[0]-'0' > 9 {
		return 0, false
	}
	n, err := strconv.Atoi(string(bytes.TrimSuffix(text, []byte(".0"))))
	return n, err == nil
}

func length(array []byte) (n int) {
	for range jsonpick.Members(array) {
		n++
	}
	return n
}

// isList reports whether an object's keys are all indexes, as when PHP writes a
// list that does not start at 0.
func isList(object []byte) (list bool) {
	for key := range jsonpick.Members(object) {
		if _, err := strconv.ParseUint(string(key), 10, 64); err != nil {
			return false
		}
		list = true
	}
	return list
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // It reports only that it replaced invalid UTF-8.
	return quoted
}

func isURL(value []byte) bool {
	return len(value) > 0 && value[0] == '"' && (bytes.IndexByte(value, '?') >= 0 || bytes.Contains(jsonpick.Text(value), []byte("://")))
}

// target returns a link's address: its href, url or uri if it is an object that has one.
func target(link []byte) []byte {
	for _, key := range []jsonpick.Pointer{"/href", "/url", "/uri"} {
		if address := jsonpick.Find(link, key); address != nil {
			return address
		}
	}
	return link
}

// relNext returns the address of the next page in [{"rel": "next", "href": …}, …], or nil.
func relNext(links []byte) []byte {
	for key, link := range jsonpick.Members(links) {
		if key == nil && (string(jsonpick.Find(link, "/rel")) == `"next"` || string(jsonpick.Find(link, "/relation")) == `"next"`) && hasContent(target(link)) {
			return target(link)
		}
	}
	return nil
}
