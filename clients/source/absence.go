package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/jsonpick"
)

const orRequire = "if that is how the source says there are none, say with require what a good reply shows"

// checkNoRows decides whether a page with null or nothing at rows proves that there are none.
func (p *pass) checkNoRows() error {
	page, rule := &p.page, p.rule
	parent := parentOf(rule.Rows)
	holder, missing := jsonpick.Find(page.envelope, parent), jsonpick.Find(page.envelope, rule.Rows) == nil
	message := firstHarmful(page.messages)
	switch {
	case p.expectEnd == stated && !message.found():
	case page.total.found() && page.total.number == p.kept:
	case !rule.RowsOptional || (page.envelope[0] != '{' && missing):
		return fmt.Errorf("the reply has nothing at %s; %s", rule.Rows, page.rowsFix("correct rows, or if that is how the source says there are none, add rows_optional: true"))
	case page.number > 1 && jsonpick.Blank(holder) && reaches(page.envelope, parent):
		return fmt.Errorf("%w: %s held the rows of the page before, and is gone", errShifted, parent)
	case len(rule.Require) > 0:
	case !reaches(page.envelope, parent):
		return fmt.Errorf("the reply has no %s, which should hold the rows; %s", parent, orRequire)
	case message.found():
		return fmt.Errorf("the reply has no rows, and a message at %s; %s", message.at, orIgnore(message))
	case firstHarmful(page.statuses).found():
		return fmt.Errorf("the reply has no rows, and %s does not say that all is well; %s", firstHarmful(page.statuses).at, orRequire)
	case missing:
		return p.checkInPlaceOfRows(holder, parent)
	}
	return nil
}

// isHarmful reports whether a status or a message is not known to be harmless.
func isHarmful(report sign) bool {
	return hasContent(report.value) && !harmless.Match(jsonpick.Text(report.value))
}

func firstHarmful(reports []sign) sign {
	if i := slices.IndexFunc(reports, isHarmful); i >= 0 {
		return reports[i]
	}
	return sign{}
}

// checkInPlaceOfRows fails an object that lacks its rows, and holds something of
// unknown meaning that the first page did not. One that names the id is its record.
func (p *pass) checkInPlaceOfRows(holder []byte, at jsonpick.Pointer) (err error) {
	for name, value := range jsonpick.Members(holder) {
		if slices.Contains(p.ids, string(jsonpick.Text(value))) {
			return nil
		}
		m, member := meaningOf(name, p.rule.rowsName), at.Child(p.rule.shownName(name))
		known := (m.telling() && !m.has(unknown|mute)) || p.rule.explains(string(member)) || isWithin(string(p.rule.Paging.From), string(member))
		if err == nil && !known && hasContent(value) && jsonpick.Find(p.firstEnvelope, member) == nil {
			err = fmt.Errorf("the reply has %s in place of its rows; %s", member, p.page.rowsFix(orRequire))
		}
	}
	return err
}

func parentOf(pointer jsonpick.Pointer) jsonpick.Pointer {
	return pointer[:max(strings.LastIndexByte(string(pointer), '/'), 0)]
}

// reaches reports whether a document has an object at pointer, or says with a
// null on the way that there is none. At the top level, null is how failures look.
func reaches(document []byte, pointer jsonpick.Pointer) bool {
	for depth, step := range pointer.Steps() {
		if document = jsonpick.Find(document, jsonpick.Pointer("").Child(step)); string(document) == "null" {
			return depth > 0
		}
	}
	return len(document) > 0 && (document[0] == '{' || document[0] == '[' || string(document) == "null")
}

// rowsFix points to the array that the reply does have, if any.
func (p *page) rowsFix(otherwise string) string {
	switch {
	case p.list.number > 0:
		return "if its rows are at " + p.list.at + ", set rows to that; else " + otherwise
	case p.envelope[0] == '[':
		return "it is an array itself, so remove rows"
	}
	return otherwise
}
