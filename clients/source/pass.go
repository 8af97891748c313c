package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
)

const addRule = "add paging: with next, cursor, page or offset, or paging: none if one page is all that is wanted"

// maxRepeatedPages is how often a listing may meet a page again, as when a page's worth of rows was added.
const maxRepeatedPages = 5

// sink takes what a pass finds.
type sink interface {
	Row(*jsonpick.Scanner) error
	// Whole takes a value that stands where an array of rows could.
	Whole(*jsonpick.Scanner) error
}

// pass is one reading of an endpoint's pages, from the first to the last.
type pass struct {
	pager
	ids    []string
	sink   sink
	stream *jsonpick.Stream
	body   limitedBody
	keys   rowKeys
	filter filterCheck

	firstTotal    sign
	trueTotal     bool           // it is more than a page's own count
	firstEnvelope []byte         // if there is a second page
	digests       map[uint64]int // of pages, to their numbers
	repeatedPages int

	mayEnd  bool   // nothing so far shows that rows are missing
	shifted error  // the first sign that the pages changed
	overlap bool   // row_key has dropped rows
	course  uint64 // a digest of all pages, in order
}

// memory is what one pass leaves for the next to use.
type memory struct {
	stream *jsonpick.Stream
	keys   keySet
	log    digestLog
}

// run passes the rows of every page to the sink. Unless it returns nil, they are not all of them.
func (p *pass) run(ctx context.Context) error {
	memory := p.rule.memories.Get().(*memory)
	defer p.rule.memories.Put(memory)
	defer memory.keys.reset()
	defer memory.log.reset()
	defer p.keys.allowance.Release()
	p.stream, p.keys.seen, p.keys.log = memory.stream, &memory.keys, &memory.log
	for next := p.start(); next.url != nil; {
		err := p.fetch(ctx, next)
		if err != nil {
			return p.unlessAtTheEnd(err)
		}
		if next, err = p.turn(); err != nil {
			return p.explain(err)
		}
	}
	return p.checkFullPage(ctx)
}

// unlessAtTheEnd returns a page's error, or nil if its status is the end of the rows.
func (p *pass) unlessAtTheEnd(err error) error {
	status, _ := errors.AsType[statusError](err)
	switch {
	case errors.Is(err, errNoRows):
		return nil
	case !p.mayEnd || load.RefusalOf(err).Throttled:
	case slices.Contains(p.rule.Paging.EndOn, int(status)):
		return nil
	case !slices.Contains(pastTheEnd, int(status)):
	case p.expectEnd != silent:
		return nil
	default:
		err = fmt.Errorf("%w; if that is how the source answers past its last page, add end_on: [%d] to the paging rule", err, int(status))
	}
	return p.explain(err)
}

// pastTheEnd has the statuses with which sources refuse the page after their last.
var pastTheEnd = []int{http.StatusNoContent, http.StatusBadRequest, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable, http.StatusUnprocessableEntity}

// turn judges the page that was just read, and returns the request for the next, if any.
func (p *pass) turn() (request, error) {
	page := &p.page
	if p.noteTotal(); p.repeatsTheLastPage() && (p.shifted == nil || p.rule.listing) {
		return request{}, nil
	}
	p.received, p.kept, p.longest = p.received+page.rows, p.kept+page.rows-page.repeats, max(p.longest, page.rows)
	if err := cmp.Or(p.releaseHeld(), p.keys.endPage(), p.checkStatus(), p.checkRepeats()); err != nil {
		return request{}, err
	}
	// A listing goes on, until it gets only the rows that new ones push past its end.
	if p.shifted != nil && (!p.rule.listing || (page.rows > 0 && page.repeats == page.rows && page.rows < p.longest)) {
		return request{}, p.shifted
	}
	next, err := p.follow()
	switch {
	case err != nil:
		return next, err
	case next.url == nil:
		return next, p.checkWhole()
	case page.whole:
		return next, errors.New("the reply has further pages, which can be joined only if rows points to an array")
	case page.number >= p.rule.limits.pages:
		return next, fmt.Errorf("the source has over %d pages; ask for larger ones", p.rule.limits.pages)
	}
	if int64(page.rows) > p.rule.longest.Load() {
		p.rule.longest.Store(int64(page.rows))
	}
	if page.number == 1 {
		p.firstEnvelope = bytes.Clone(page.envelope)
	}
	p.expect()
	if p.mayEnd = !p.promised && p.checkWhole() == nil; !p.mayEnd {
		p.expectEnd = silent
	}
	return next, nil
}

func (p *pass) shift(format string, args ...any) {
	if p.shifted == nil {
		p.shifted = fmt.Errorf("%w: %s", errShifted, fmt.Sprintf(format, args...))
	}
}

// noteTotal takes a total that changes for a shift. On later pages, some sources
// count only that page, or the rows from there on.
func (p *pass) noteTotal() {
	total, first := p.page.total, p.firstTotal
	p.trueTotal = p.trueTotal || total.number > p.page.rows && (total.firm || p.page.number == 1)
	if p.page.number > 1 && p.page.rows > 0 && total.number == p.page.rows {
		p.rule.pageTotals.Store(true)
	}
	switch {
	case !first.found():
		p.firstTotal = total
	case total.found() && total.number != first.number && total.number != p.page.rows && total.number != first.number-p.received:
		p.shift("%s went from %d to %d", total.at, first.number, total.number)
	}
}

// repeatsTheLastPage reports whether a page that was asked for only to confirm the
// end has nothing new, as with sources that answer the last page for any later one.
func (p *pass) repeatsTheLastPage() bool {
	page := &p.page
	if p.expectEnd != stated || page.rows == 0 {
		return false
	}
	// Rows that are all alike may truly recur, so there the page must also look like the last.
	doubtful := page.rows > 1 && !page.varied && page.end == silent
	return (page.repeats == page.rows && !p.counting()) || (p.digests[page.digest] == page.number-1 && !doubtful)
}

// checkStatus fails an empty page whose status differs from the first page's, or
// that has a new message in place of the rows that were promised. That is how some sources fail under 200.
func (p *pass) checkStatus() error {
	page := &p.page
	if page.number == 1 || page.rows > 0 {
		return nil
	}
	onFirstPage := func(s sign) []byte { return jsonpick.Find(p.firstEnvelope, jsonpick.Pointer(s.at)) }
	for _, status := range page.statuses {
		if !jsonpick.Blank(status.value) && !bytes.Equal(status.value, onFirstPage(status)) && (p.promised || isHarmful(status)) {
			return fmt.Errorf("the page is empty, and %s differs from the first page's; %s", status.at, orIgnore(status))
		}
	}
	if message := firstHarmful(page.messages); p.promised && message.found() && !hasContent(onFirstPage(message)) {
		return fmt.Errorf("the page is empty, and has a message at %s; %s", message.at, orIgnore(message))
	}
	return nil
}

// checkRepeats looks for rows that came before, and for a whole page that did.
func (p *pass) checkRepeats() error {
	page := &p.page
	if page.rows == 0 || !p.keys.paged {
		return nil
	}
	if p.digests == nil {
		p.digests = map[uint64]int{}
	}
	earlier := p.digests[page.digest]
	p.digests[page.digest], p.course = page.number, p.course*31+page.digest
	// Rows without ids that are all alike may truly recur, so there the source's links or total decide.
	alike := page.rows > 1 && !page.varied && page.repeats == 0 && (!p.counting() || p.kept <= p.firstTotal.number)
	// Under an inclusive cursor, each page starts with the rows that ended the one before.
	inclusive := page.repeats > 0 && page.repeats == page.atCursor
	// Rows without a sure key cannot be dropped, but may still show that the pages overlap.
	overlap := (p.keys.log.turn() && !p.keys.unique()) || (page.atCursor > page.repeats && !p.rule.NoRowKey)
	switch {
	case earlier != 0 && !alike && (!inclusive || page.rows > 1):
		p.shift("the rows are those of page %d again; check that the source reads the paging param, and that rows include their ids", earlier)
		if p.repeatedPages++; p.repeatedPages > maxRepeatedPages {
			return errors.New(p.shifted.Error()) // This is no shift, but a listing that gets nowhere.
		}
	case overlap:
		p.shift("a page starts with the rows that ended the one before; %s", p.overlapFix())
	case page.repeats == 0 || inclusive:
	case p.rule.RowKey != "":
		p.overlap = true
	default:
		p.shift("a row with the same %s came twice; %s", p.keys.pointer, p.overlapFix())
	}
	return nil
}

func (p *pass) overlapFix() string {
	const fix = "sort by a unique key; add row_key if pages overlap by design, or row_key: none if that is no key"
	if rule := p.rule.Paging; rule.Style == definition.PagingOffset && rule.Start == 0 {
		return "add start: 1 if offsets count from 1; " + fix
	}
	return fix
}

// checkWhole looks at the last page for signs that rows are missing.
func (p *pass) checkWhole() error {
	rule, page, total := p.rule, &p.page, p.firstTotal
	fix, rows := "check paging", p.rowsRead()
	if rule.Paging.Style == definition.PagingUnset {
		fix = addRule
	}
	switch {
	case rule.Paging.Style == definition.PagingNone && rule.Total == "":
		return nil
	case rule.Paging.Style == definition.PagingNone:
	case page.next.found() && page.end != stated:
		return fmt.Errorf("the reply is partial: %s offers a further page; %s; %s", page.next.at, p.suggestRule(page.next), orIgnore(page.next))
	case page.more.found():
		return fmt.Errorf("the reply is partial: %s says that there is more; %s; %s", page.more.at, fix, orIgnore(page.more))
	case page.number == 1 && page.rows > 0 && page.end == silent && p.lacksMore():
		return fmt.Errorf("the reply has no %s, which should say whether pages follow; correct more, or ask the source for it", rule.Paging.More)
	case page.pages.number > page.number:
		return fmt.Errorf("the reply is partial: %s is %d, and %d were read; %s", page.pages.at, page.pages.number, page.number, fix)
	}
	switch {
	case p.shifted != nil:
	case total.number > rows && p.overlap:
		return fmt.Errorf("%w: %s is %d, and only %d different rows came; sort by a unique key", errShifted, total.at, total.number, rows)
	case total.number > rows:
		cause := errors.New("the reply is partial")
		if page.number > 1 {
			cause = fmt.Errorf("%w, or %w", cause, errShifted)
		}
		return fmt.Errorf("%w: %s is %d, and %d rows were read; %s; if it does not count the rows that are sent, add total: none", cause, total.at, total.number, rows, fix)
	case total.found() && total.number < rows && rule.RowKey == "" && (rule.Total != "" || (p.trueTotal && !p.keys.unique())):
		return fmt.Errorf("%w: %d rows were read, and %s is only %d; if the source repeats rows by design, add row_key", errShifted, rows, total.at, total.number)
	case !total.found() && rule.Total != "":
		return fmt.Errorf("the reply has no count at %s; correct total", rule.Total)
	}
	return nil
}

// rowsRead counts the rows so far, or those of the longest list in a reply that is stored as it is.
func (p *pass) rowsRead() int {
	if p.page.whole {
		return p.page.list.number
	}
	return p.kept
}

// lacksMore reports whether the page lacks even the object that should hold the
// file's flag, as when a GraphQL query does not select it. A false flag may be left out.
func (p *pass) lacksMore() bool {
	more := p.rule.Paging.More
	return more != "" && !more.IsHeader() && !reaches(p.page.envelope, parentOf(jsonpick.Pointer(more)))
}

// doubtful reports whether a pass that came to its end dropped rows for which no
// total accounts, or read more than the total. Either shows a shift, unless
// another pass finds the same pages.
func (p *pass) doubtful() bool {
	if p.trueTotal || p.rule.Total != "" {
		return p.firstTotal.number < p.kept
	}
	return p.overlap
}

func (p *pass) suggestRule(next sign) string {
	if isURL(next.value) || bytes.HasPrefix(next.value, []byte(`"/`)) {
		return fmt.Sprintf("use paging: {next: %s}", next.at)
	}
	if p.rule.Body != nil {
		return fmt.Sprintf("use paging: {cursor: {into: POINTER, from: %s}}", next.at)
	}
	return fmt.Sprintf("use paging: {cursor: {param: NAME, from: %s}}", next.at)
}
