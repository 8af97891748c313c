package source

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// page is one reply, once its rows have been read.
type page struct {
	signs
	number    int // from 1
	status    int
	header    http.Header
	link      string // the Link header's next
	openRange bool   // a Content-Range has no total
	envelope  []byte // the reply without its rows
	array     bool   // the reply had an array of rows
	whole     bool   // it had another value in their place

	rows, repeats int    // all its rows, and those that came before
	atCursor      int    // those that hold the cursor that was sent, and are not known to be new
	digest        uint64 // of its rows, in any order
	varied        bool   // they are not all alike
}

var (
	// noError matches what sources write in an error's place when there is none.
	noError = regexp.MustCompile(`(?i)^(ok|success\w*|none|20[04]|no.?errors?)\.?$`)
	// harmless matches a status or a message that reports success, or that there are no rows.
	harmless = regexp.MustCompile(noError.String() + `|^(true|done|completed?|finished|(\w+ (is )?)?empty([ _]\w+)?|(\w+[ _])?not.?found|(zero|no).?(errors?|results?|data|records?|rows?|more|match\w*|content)\b.*|no \w+ found)\.?$`)
	// failing matches a status that reports a failure, even beside rows.
	failing = regexp.MustCompile(`(?i)^(error|fail)$|partial`)
	// cutShort matches a status or a message that does so too, unless it is a record's own.
	cutShort = regexp.MustCompile(`(?i)^fail(ed|ure)$|partial|incomplete|truncat|timed?.?out`)
	// refusing matches a status or a message that does so if there are no rows.
	refusing = regexp.MustCompile(rateLimitText.String() + `|(\b|_)err|error|fail|denied|invalid|expired|try.?again|unauthori|forbidden|time.?out|unavailable|limit|pending|running|progress|processing|queued|busy|not.?(ok|ready)|^false$|^[45]\d\d+$|^-\d`)
	// queryFault matches those of GraphQL's messages that quote nothing but the query and the schema.
	queryFault = regexp.MustCompile(`^(Cannot query field|Unknown (argument|type|fragment)|Field ['"]|Syntax Error|Variable "\$\w+" of (required )?type)`)
)

// empty reports whether the page has neither rows nor a value in their place.
func (p *page) empty() bool { return p.rows == 0 && !p.whole }

// check fails a page that lacks what the file requires, or that reports its own failure.
func (p *page) check(e *endpoint) error {
	if pointer, ok := holds(e.Require, p.envelope); !ok {
		return fmt.Errorf("the reply does not show what require asks for at %s%s", pointer, queryError(p.envelope))
	}
	for i, report := range slices.Concat(p.statuses, p.messages) {
		switch text := jsonpick.Text(report.value); {
		case p.failed.found() || harmless.Match(text):
		case i < len(p.statuses) && failing.Match(text), p.empty() && refusing.Match(text),
			cutShort.Match(text) && jsonpick.Find(p.envelope, parentOf(jsonpick.Pointer(report.at))+"/id") == nil:
			p.failed = report
		}
	}
	switch {
	case p.failed.found() && queryError(p.envelope) != "":
		return fmt.Errorf("the source reports a failure at %s%s", p.failed.at, queryError(p.envelope))
	case p.failed.found():
		return fmt.Errorf("the source reports a failure at %s, under status %d; %s", p.failed.at, p.status, orIgnore(p.failed))
	case p.partial.found():
		return fmt.Errorf("the reply is partial: the source says so at %s; %s", p.partial.at, orIgnore(p.partial))
	}
	return nil
}

func orIgnore(s sign) string {
	return fmt.Sprintf("if that means something else here, add ignore: [%s]", s.at)
}

// holds reports whether a document meets all the conditions, or else where it does not.
func holds(conditions []reduce.Condition, document []byte) (jsonpick.Pointer, bool) {
	for _, condition := range conditions {
		if ok, _ := condition.Holds(jsonpick.Find(document, condition.Pointer)); !ok { // A value that cannot be compared meets nothing.
			return condition.Pointer, false
		}
	}
	return "", true
}

// queryError describes the first of a reply's GraphQL errors, without what may
// hold a row or a credential. It starts with a separator, or is "".
func queryError(envelope []byte) string {
	first := jsonpick.Find(envelope, "/errors/0")
	if text := jsonpick.Text(jsonpick.Find(first, "/message")); queryFault.Match(text) && jsonpick.Find(envelope, "/data") == nil {
		return fmt.Sprintf(": %.200s", text)
	}
	if bytes.Contains(first, []byte("Int cannot represent")) {
		return `: a variable is not an Int; if it is the id, write "{id:number}"`
	}
	if line, ok := wholeNumber(jsonpick.Find(first, "/locations/0/line")); ok {
		return fmt.Sprintf(", for line %d of the query", line)
	}
	return ""
}

// failure returns what a page under 200 says of its failure, or in place of its rows.
func (p *page) failure(failed bool) []byte {
	if !failed && (p.array || p.whole) {
		return nil
	}
	text := slices.Concat(p.failed.value, jsonpick.Find(p.envelope, "/errors"))
	for _, s := range slices.Concat(p.messages, p.statuses) {
		text = append(text, s.value...)
	}
	return text
}

// errShifted marks a pass over pages that changed while they were read.
var errShifted = errors.New("the pages overlap, or changed while they were read")
