package source

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
)

// signs is what a reply's envelope and headers say about the rows. Each text
// names where a sign was found: a pointer or a header.
type signs struct {
	failed, incomplete string
	more               string // a flag says that pages follow
	last               bool   // a flag says that none do
	seemsLast          bool   // one does that could mean something else, such as "done"
	next               string // a link or cursor is offered
	nextIsURL          bool
	noNext             bool // the place for one is there, and empty
	total, pages, size count
	openRange          bool   // a Content-Range has no total
	list               string // where rows is no array, the longest one that there is
	longest            int    // its length
}

// count is a number in a reply.
type count struct {
	name string // "" if there is none
	rows int
	// firm is set if it surely counts all pages. A plain "count" may count only its own.
	firm bool
}

func (c *count) raise(other count) {
	if c.name == "" || other.rows > c.rows || (other.rows == c.rows && other.firm) {
		*c = other
	}
}

func (s *signs) suggestion() string {
	switch {
	case s.next[0] != '/':
		return addRule
	case s.nextIsURL:
		return fmt.Sprintf("use paging: {next: %s}", s.next)
	}
	return fmt.Sprintf("use paging: {cursor: {param: NAME, from: %s}}", s.next)
}

// inspect fills in the page's signs, and fails a page that reports its own failure.
func (p *page) inspect(e *endpoint) error {
	w := envelopeWalk{page: p, rule: e, record: !p.array && hasContent(jsonpick.Find(p.envelope, e.Rows))}
	w.object(p.envelope, 0, true, true)
	if listed := p.list != "" && (w.namedTotal || p.size.name != ""); w.record && !listed {
		p.total = count{} // In a single record, "total" is more likely a price than a count.
	}
	p.readHeaders()
	if e.Total != "" {
		p.total = count{}
		if n, ok := wholeNumber(jsonpick.Find(p.envelope, e.Total)); ok {
			p.total = count{string(e.Total), n, true}
		}
	}
	switch {
	case p.failed != "":
		return fmt.Errorf("the source reports a failure at %s, under status %d", p.failed, p.status)
	case p.incomplete != "":
		return fmt.Errorf("the reply is partial: the source says so at %s", p.incomplete)
	}
	return nil
}

func (p *page) readHeaders() {
	for name, values := range p.header {
		role := headerRoles[name]
		if role == 0 {
			continue
		}
		value := []byte(values[0])
		if role == contentRange {
			if strings.HasPrefix(values[0], "bytes") {
				continue
			}
			role, value = firmTotal, value[bytes.LastIndexByte(value, '/')+1:]
			p.openRange = string(value) == "*"
		}
		switch n, err := strconv.Atoi(string(value)); {
		case role == nextPage && len(value) > 0 && string(value) != "null":
			p.next = name
		case err != nil:
		case role == firmTotal:
			p.total.raise(count{name, n, true})
		case role == pageCount:
			p.pages.raise(count{name, n, true})
		}
	}
	p.openRange = p.openRange || p.status == http.StatusPartialContent
}

// envelopeWalk looks through the objects of an envelope. It enters no array but
// a list of links, since other arrays hold records.
type envelopeWalk struct {
	*page
	rule       *endpoint
	record     bool // one value stands in place of the rows
	namedTotal bool
	path       [maxSignDepth][]byte
}

const maxSignDepth = 8

// object notes the signs in one object. onPath is set for those that hold the
// rows, and near for those and their paging sections, where plain words count too.
func (w *envelopeWalk) object(object []byte, depth int, onPath, near bool) {
	if depth == maxSignDepth {
		return
	}
	index := 0
	for key, value := range jsonpick.Members(object) {
		if object[0] == '[' {
			key = strconv.AppendInt(nil, int64(index), 10)
			index++
		}
		w.path[depth] = key
		if onPath && depth < len(w.rule.steps) && string(key) == w.rule.steps[depth] {
			holdsRows := depth+1 < len(w.rule.steps)
			w.object(value, depth+1, holdsRows, holdsRows)
			continue
		}
		word := wordOf(key)
		if word.anywhere || (near && (depth > 0 || !w.ownField(word.role, value))) {
			w.note(word, value, depth, onPath, near)
		}
		switch {
		case value[0] == '{':
			w.object(value, depth+1, false, near && (word.role == section || word.role == pageCount || object[0] == '['))
		case value[0] == '[' && !w.array:
			if n := length(value); w.list == "" || n > w.longest {
				w.list, w.longest = w.pointer(depth), n
			}
		}
	}
}

// ownField reports whether a plain word is just a field of a reply that is one
// record, such as a task's "done" or a book's "pages".
func (w *envelopeWalk) ownField(role role, value []byte) bool {
	if !w.record || len(w.rule.steps) > 0 {
		return false
	}
	switch role {
	case failure, success, total, firmTotal, pageSize, section:
		return false
	}
	return role != nextPage || !isURL(value)
}

func isURL(value []byte) bool {
	return bytes.IndexByte(value, '?') >= 0 || bytes.Contains(jsonpick.Text(value), []byte("://"))
}

func (w *envelopeWalk) noteFlag(more, last bool, word word, depth int) {
	switch {
	case more:
		w.more = w.pointer(depth)
	case last && word.anywhere:
		w.last = true
	case last:
		w.seemsLast = true
	}
}

func (w *envelopeWalk) pointer(depth int) string {
	var p jsonpick.Pointer
	for _, key := range w.path[:depth+1] {
		p = p.Child(string(key[:min(len(key), 64)]))
	}
	return string(p)
}

// note takes a sign of more rows from anywhere, but one of the end only from
// near: elsewhere it may speak of another list.
func (w *envelopeWalk) note(word word, value []byte, depth int, onPath, near bool) {
	if !near {
		defer func(before signs) { w.last, w.noNext, w.pages.firm = before.last, before.noNext, before.pages.firm }(w.signs)
	}
	switch role, text := word.role, jsonpick.Text(value); role {
	case failure:
		if onPath && hasContent(value) {
			w.failed = w.pointer(depth)
		}
	case success:
		if onPath && string(value) == "false" {
			w.failed = w.pointer(depth)
		}
	case outcome:
		if onPath && (bytes.EqualFold(text, []byte("error")) || bytes.EqualFold(text, []byte("fail"))) {
			w.failed = w.pointer(depth)
		}
	case incomplete:
		if string(text) == "true" {
			w.incomplete = w.pointer(depth)
		}
	case hasMore:
		w.noteFlag(string(text) == "true" || string(text) == "1", string(text) == "false" || string(text) == "0", word, depth)
	case isLast, lastPage:
		w.noteFlag(string(text) == "false", string(text) == "true", word, depth)
		if n, ok := wholeNumber(value); ok && role == lastPage {
			if w.rule.Paging.Style == definition.PagingPage {
				n += 1 - w.rule.Paging.Start
			}
			w.pages.raise(count{w.pointer(depth), n, true})
		}
	case nextPage, cursor:
		w.noteNext(value, depth, role)
	case offset:
		if value[0] == '"' && len(text) > 0 && text[0]|0x20-'a' < 26 {
			w.noteNext(value, depth, cursor)
		}
	case section:
		w.noteLinks(value, depth)
	case total, firmTotal, pageCount, pageSize:
		w.noteCount(role, value, depth)
	}
}

func (w *envelopeWalk) noteNext(value []byte, depth int, role role) {
	if href := jsonpick.Find(value, "/href"); href != nil {
		value = href
	}
	switch {
	case role == cursor && value[0] == '{':
		w.object(value, depth+1, false, true)
	case hasContent(value):
		if role == nextPage || w.next == "" {
			w.next, w.nextIsURL = w.pointer(depth), isURL(value)
		}
	case role == nextPage:
		w.noNext = true
	}
}

// noteLinks reads links that come as [{"rel": "next", "href": …}].
func (w *envelopeWalk) noteLinks(links []byte, depth int) {
	if links[0] != '[' {
		return
	}
	for _, link := range jsonpick.Members(links) {
		rel := jsonpick.Find(link, "/rel")
		if rel == nil {
			rel = jsonpick.Find(link, "/relation")
		}
		if string(rel) == `"next"` {
			w.next = cmp.Or(w.next, "a link in "+w.pointer(depth))
		}
	}
}

func (w *envelopeWalk) noteCount(role role, value []byte, depth int) {
	n, ok := wholeNumber(value)
	if value[0] == '{' { // as Elasticsearch has it, which may stop counting
		if n, ok = wholeNumber(jsonpick.Find(value, "/value")); string(jsonpick.Find(value, "/relation")) == `"gte"` {
			n++
		}
	}
	switch {
	case !ok:
	case role == pageSize:
		w.size = count{name: w.pointer(depth), rows: n}
	case role == pageCount:
		w.pages.raise(count{w.pointer(depth), n, true})
	case !w.rule.NoTotal:
		w.namedTotal = w.namedTotal || role == firmTotal
		w.total.raise(count{w.pointer(depth), n, role == firmTotal || n > w.rows})
	}
}

// hasContent reports whether a value is more than a way of writing "none".
func hasContent(value []byte) bool {
	if jsonpick.Blank(value) {
		return false
	}
	if value[0] == '{' || value[0] == '[' {
		return len(bytes.TrimSpace(value[1:len(value)-1])) > 0
	}
	text := string(jsonpick.Text(value))
	return text != "false" && text != "0"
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
