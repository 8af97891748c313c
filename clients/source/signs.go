package source

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
)

// signs are guesses at what a reply says about its rows, from the names in its
// headers and around the rows. They may refuse a reply, or cause one more call.
type signs struct {
	failed, partial    sign
	more               sign // a flag or a tally says that rows follow
	next               sign // a link or a cursor is offered
	end                ending
	total, pages, size sign
	statuses, messages []sign
	list               sign // where rows is no array, the longest that there is
}

// sign is a value, and the pointer or header at which it was found.
type sign struct {
	at     string // "" if there is none
	value  []byte
	number int
	// firm marks a total whose name says that it counts all pages. A bare "count" may count one.
	firm bool
}

func (s sign) found() bool { return s.at != "" }

func (s *sign) raise(other sign) {
	if !s.found() || other.number > s.number || (other.number == s.number && other.firm) {
		*s = other
	}
}

// ending is how clearly a page says that it is the last.
type ending int

const (
	silent ending = iota
	hinted        // "done": true or "next": null, which could mean something else
	stated        // "has_more": false
)

// scope is how surely an object's members speak of the rows.
type scope int

const (
	record scope = iota // a thing with fields of its own: only plain names of several words count
	aside               // any other object: only reports of failure, or of more rows, count too
	near                // it holds the rows, or is a section on paging: everything counts
)

// reader finds the signs of one page. It enters no array off the way to the
// rows but a list of links, since other arrays hold records.
type reader struct {
	*page
	rule *endpoint
	path [8][]byte
}

func (p *page) readSigns(e *endpoint) {
	r := reader{page: p, rule: e}
	if p.whole && e.Rows == "" {
		r.topOfRecord()
	} else {
		r.object(p.envelope, 0, near, true)
	}
	for name, values := range p.header {
		r.header(name, values[0])
	}
	if e.NoTotal || e.Total != "" {
		p.total = sign{}
	}
	if n, ok := wholeNumber(p.at(e.Total)); ok {
		p.total = sign{at: string(e.Total), number: n, firm: true}
	}
}

// topOfRecord reads a reply that is stored as it is. It may be a record with a
// "total" or a "status" of its own, or else a list, or a report of failure.
func (r *reader) topOfRecord() {
	for key, value := range jsonpick.Members(r.envelope) {
		r.path[0] = key
		m, in := meaningOf(key, ""), record
		aboutList := (m.has(section|limit|total) || m == count || (m.has(next) && isURL(value))) && !m.has(fault|failed)
		if m.plain() && (aboutList || m == good || (m.has(fault) && !m.has(count|total))) {
			in = near
		}
		r.member(m, value, 0, in)
	}
	if !r.list.found() || (!r.total.firm && !r.size.found()) {
		r.total = sign{}
	}
}

// object reads an object, or an array on the way to the rows.
func (r *reader) object(object []byte, depth int, in scope, onPath bool) {
	if depth == len(r.path) {
		return
	}
	var succeeded, asked sign
	index, hasID := 0, jsonpick.Find(object, "/id") != nil
	if hasID && in == aside {
		in = record
	}
	for key, value := range jsonpick.Members(object) {
		m := meaningOf(key, r.rule.rowsName)
		if object[0] == '[' {
			key, m = strconv.AppendInt(nil, int64(index), 10), section
			index++
		}
		r.path[depth] = key
		switch steps := r.rule.steps; {
		case !onPath || depth >= len(steps) || string(key) != steps[depth]:
			if hasID && !m.plain() {
				m = unknown
			}
			r.member(m, value, depth, in)
		case depth+1 < len(steps):
			r.object(value, depth+1, near, true)
		case r.whole:
			r.object(value, depth+1, record, false)
		}
		if n, ok := wholeNumber(value); ok && m.has(good) {
			succeeded = sign{at: r.pointer(depth), number: n}
		} else if ok && m.has(total) {
			asked.number = n
		}
	}
	if succeeded.found() && in != record && succeeded.number < asked.number && !r.rule.explains(succeeded.at) {
		r.partial = succeeded
	}
}

func (r *reader) member(m meaning, value []byte, depth int, in scope) {
	if m.telling() {
		r.note(m, sign{at: r.pointer(depth), value: value}, in)
	} else if in == near && r.empty() && isAnyOf(jsonpick.Text(value), "error", "err", "fail", "failed", "failure") {
		r.note(fault, sign{at: r.pointer(depth), value: value}, in) // Here the value says what its name does not.
	}
	switch {
	// A section that counts successes, such as of shards, counts no rows.
	case value[0] == '{' && in == near && m.has(section|paged|pages|cursor) && jsonpick.Find(value, "/successful") == nil:
		r.object(value, depth+1, near, false)
	case value[0] == '{' && !m.has(mute):
		r.object(value, depth+1, min(in, aside), false)
	case value[0] == '[' && !r.array:
		r.list.raise(sign{at: r.pointer(depth), number: length(value)})
	}
}

func (r *reader) header(name, text string) {
	if name == "Content-Range" && !strings.HasPrefix(text, "bytes") {
		if r.openRange = strings.HasSuffix(text, "/*") && !r.rule.explains(name); !r.openRange {
			r.note(total|several, sign{at: name, value: r.at(definition.Place(name))}, near)
		}
		return
	}
	if name == "Content-Type" || name == "Content-Length" || name == "Date" || name == "Retry-After" {
		return
	}
	m := meaningOf(name, r.rule.rowsName)
	if !m.has(strange) && ((m.has(cursor) && !m.has(offset)) || (m.has(total) && m.has(count|noun|pages))) {
		m &^= unknown // The one unknown word is taken for the vendor's name.
	}
	// Proxies add errors of their own, and Link is no guess.
	switch {
	case m.has(section) && strings.HasPrefix(text, "{") && jsonpick.Valid([]byte(text)) && !r.rule.explains(name):
		r.object([]byte(text), 0, near, false)
	case m.has(failed | partial | more | next | done | last | total | count | pages | limit | cursor | token):
		r.note(m, sign{at: name, value: r.at(definition.Place(name))}, near)
	}
}

func (r *reader) pointer(depth int) string {
	var p jsonpick.Pointer
	for _, key := range r.path[:depth+1] {
		p = p.Child(r.rule.shownName(key))
	}
	return string(p)
}

// note reads one value by the meaning of its name.
func (r *reader) note(m meaning, s sign, in scope) {
	unmistakable := m.plain() && m.has(several)
	if m.has(mute) || (in == record && !unmistakable) || r.rule.explains(s.at) {
		return
	}
	text := jsonpick.Text(s.value)
	yes, no := isAnyOf(text, "true", "yes", "y"), isAnyOf(text, "false", "no", "n")
	// A record's tallies are its own, and a number under a name such as max_errors is a setting.
	n, _ := wholeNumber(s.value)
	tally := in != record && !m.has(limit) && (n > 0 || (s.value[0] == '[' && hasContent(s.value)))
	switch {
	case m.has(fault | failed):
		r.noteFailure(m, s, in, yes || tally)
	case m.has(partial):
		if yes || tally || (in != record && s.value[0] == '{' && hasContent(s.value)) {
			r.partial = s
		}
	case (m == more && isURL(s.value)) || (m.has(next) && !m.has(more) && !yes && !no):
		r.noteNext(m, s, in)
	case m.has(more | next):
		// Under a name such as moreResults, any word is a yes unless it is a no.
		isWord := s.value[0] == '"' && startsWithLetter(text) && !m.has(section|message|limit)
		isMore := yes || (string(text) == "1" && (m.plain() || s.at[0] == '/')) || (m.plain() && (tally || (isWord && saysMore(s.value))))
		r.noteFlag(m, s, in, isMore && (in == near || m != more), no || string(text) == "0" || (isWord && !saysMore(s.value)))
	case m.has(good) && in != record:
		if m.plain() && (no || (m == good && string(text) == "0" && r.empty())) {
			r.failed = s
		}
	case in != near:
		if unmistakable && m.has(total) && m.has(noun|pages) && !r.whole {
			r.noteNumber(m, s)
		} else if in == aside && m.plain() && !slices.Contains(r.rule.filters, string(text)) {
			r.noteReport(m, s)
		}
	case (m.has(done) || (m.has(last) && m.plain())) && (yes || no):
		r.noteFlag(m, s, in, no, yes)
	case m.plain():
		r.noteDetail(m, s)
	}
}

// noteFailure takes any content for a failure under a plain name, and under any
// name if there are no rows. Otherwise it must be a flag or a tally that is raised.
func (r *reader) noteFailure(m meaning, s sign, in scope, raised bool) {
	if (m.plain() || r.empty()) && !m.has(last|limit) {
		raised = isFailure(s.value)
	}
	if raised && in != record {
		r.failed = s
	}
}

// noteDetail reads what counts only under a plain name near the rows.
func (r *reader) noteDetail(m meaning, s sign) {
	switch {
	case m.has(cursor) || (m.has(token) && m.has(paged|section)):
		// Past the first page it may be the page's own. An offset is a cursor only if it starts with a letter.
		isCursor := hasContent(s.value) && s.value[0] != '{' && (!m.has(offset) || startsWithLetter(jsonpick.Text(s.value)))
		if isCursor && r.number == 1 && r.rows > 0 && !r.next.found() {
			r.next = s
		}
	case m.has(total|count|pages|limit) || (m.has(paged) && m.has(size|last)):
		r.noteNumber(m, s)
	case m.has(section):
		if link := relNext(s.value); link != nil {
			r.next = sign{at: s.at, value: link}
		} else if s.value[0] == '"' && !m.has(several) { // Text under a name such as "info".
			r.noteReport(message, s)
		}
	default:
		r.noteReport(m, s)
	}
}

// noteReport keeps a status or a message, which are judged once the rows are known.
func (r *reader) noteReport(m meaning, s sign) {
	switch {
	case s.at[0] != '/': // Proxies add statuses and messages of their own.
	case s.value[0] == '[' && m.has(message):
		for _, item := range jsonpick.Members(s.value) {
			r.messages = append(r.messages, sign{at: s.at, value: item})
		}
	case s.value[0] == '{' || s.value[0] == '[':
	case m.has(state):
		r.statuses = append(r.statuses, s)
	case m.has(message):
		r.messages = append(r.messages, s)
	}
}

// noteFlag takes a sign of more rows from anywhere, but one of the end only from
// near: elsewhere it may speak of another list.
func (r *reader) noteFlag(m meaning, s sign, in scope, isMore, isLast bool) {
	switch {
	case isMore:
		r.more = s
	case !isLast || in != near || !m.plain():
	case m.has(several):
		r.end = stated
	default:
		r.end = max(r.end, hinted)
	}
}

func (r *reader) noteNext(m meaning, s sign, in scope) {
	s.value = target(s.value)
	aboutPages := m.has(paged|cursor|token|section) || isURL(s.value)
	// Where no rule says how the source pages, a name such as next_seq may well.
	likely := in == near && !m.has(strange) && r.rule.Paging.Style == definition.PagingUnset && r.rows > 0
	switch {
	case (in != near || !m.plain()) && (!aboutPages || !m.has(several)):
		if likely && saysMore(s.value) {
			r.next = s
		}
	case string(jsonpick.Text(s.value)) == "-1" && in == near:
		r.end = stated
	case hasContent(s.value):
		r.next = s
	case in == near:
		r.end = max(r.end, hinted)
	}
}

func (r *reader) noteNumber(m meaning, s sign) {
	var ok bool
	if s.number, ok = wholeNumber(s.value); s.value[0] == '{' { // Elasticsearch may stop counting.
		if s.number, ok = wholeNumber(jsonpick.Find(s.value, "/value")); string(jsonpick.Find(s.value, "/relation")) == `"gte"` {
			s.number++
		}
	}
	switch {
	case !ok, m.has(query) && m.has(count) && !m.has(noun):
	case m.has(paged) && m.has(last):
		if r.rule.Paging.Style == definition.PagingPage {
			s.number += 1 - r.rule.Paging.Start
		}
		r.pages.raise(s)
	case m.has(limit) || (m.has(paged) && m.has(size)):
		r.size = s
	case m.has(paged | pages):
		r.pages.raise(s)
	default:
		s.firm = m.has(several) && m.has(total)
		r.total.raise(s)
	}
}

// at returns the JSON at a place in the reply, or nil. A header's text is a
// string, and that of Content-Range is its total.
func (p *page) at(place definition.Place) []byte {
	switch {
	case place == "":
		return nil
	case !place.IsHeader():
		return jsonpick.Find(p.envelope, jsonpick.Pointer(place))
	}
	values := p.header[string(place)]
	if len(values) == 0 {
		return nil
	}
	text := cmp.Or(values[0], "null")
	if place == "Content-Range" {
		text = text[strings.LastIndexByte(text, '/')+1:]
	}
	if text == "null" {
		return []byte(text)
	}
	return quote(text)
}
