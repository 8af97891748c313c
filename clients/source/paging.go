package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// page is one reply, once its rows have been passed on.
type page struct {
	signs
	number   int // from 1
	url      *url.URL
	status   int
	header   http.Header
	link     string // the Link header's next
	envelope []byte
	array    bool // the reply had an array of rows
	whole    bool // it had another value in its place

	rows, dropped int
	// Rows are hashed only where there can be a second page.
	hashed, varied   bool
	digest, lastHash uint64
}

// pager decides, after each page, whether there is another and whether the rows are all there.
type pager struct {
	rule  *endpoint
	first *url.URL
	page  page

	received, kept int // rows on all pages, with and without those that row_key dropped
	lastRow        []byte
	total          count // the highest so far
	linked         bool  // a Link header has been followed
	// A flag or an empty link shows the end only where earlier pages had them otherwise.
	saidMore, offered bool
	// mayRepeat is set while the latest page may be a repeat; confirming, while one is asked
	// for only to confirm the end.
	mayRepeat, confirming bool
	digests               map[uint64]int // to page numbers
	asked                 map[reduce.Digest]bool
}

const addRule = "add paging: with next, cursor, page or offset, or paging: none if one page is all that is wanted"

// start returns the URL of the first page.
func (p *pager) start(e *endpoint, first *url.URL) *url.URL {
	p.rule, p.first = e, first
	switch e.Paging.Style {
	case definition.PagingPage:
		return withParam(first, e.Paging.Param, strconv.Itoa(e.Paging.Start))
	case definition.PagingOffset:
		return withParam(first, e.Paging.Param, "0")
	}
	return first
}

func (p *pager) counting() bool {
	return !p.linked && (p.rule.Paging.Style == definition.PagingPage || p.rule.Paging.Style == definition.PagingOffset)
}

// pastEnd reports whether a failed page is how the source says that there is
// none. That is believed only if the page before it looked like the last, and
// nothing showed that rows were missing.
func (p *pager) pastEnd(status int) bool {
	return p.confirming && (status == http.StatusNotFound || status == http.StatusBadRequest ||
		status == http.StatusRequestedRangeNotSatisfiable || status == http.StatusNoContent)
}

// next returns the URL of the page after p.page, or nil if the rows are whole.
func (p *pager) next() (*url.URL, error) {
	p.received, p.confirming = p.received+p.page.rows, false
	p.page.last = p.page.last || (p.page.seemsLast && p.saidMore)
	p.saidMore, p.offered = p.saidMore || p.page.more != "", p.offered || p.page.next != ""
	if err := cmp.Or(p.checkRepeat(), p.noteTotal()); err != nil {
		return nil, err
	}
	u, err := p.follow()
	switch {
	case err != nil:
		return nil, err
	case u == nil:
		return nil, p.checkWhole()
	case p.page.whole:
		return nil, errors.New("the reply has further pages, which can be joined only if rows points to an array")
	case p.page.number >= p.rule.limits.pages:
		return nil, fmt.Errorf("the source has over %d pages; ask for larger ones in url", p.rule.limits.pages)
	}
	if p.asked == nil {
		p.asked = map[reduce.Digest]bool{digestOf(p.page.url): true}
	}
	digest := digestOf(u)
	if p.asked[digest] {
		return nil, errors.New("the next page is one that was read before; check paging, and that the source reads its param")
	}
	p.asked[digest] = true
	return u, nil
}

func digestOf(u *url.URL) reduce.Digest { return reduce.DigestOf([]byte(u.RequestURI())) }

// checkRepeat fails a page with the rows of an earlier one. Rows that are all
// alike carry no id and may truly recur, so there the source's links or total decide.
func (p *pager) checkRepeat() error {
	page := &p.page
	if p.mayRepeat = false; !page.hashed || page.rows == 0 {
		return nil
	}
	earlier := p.digests[page.digest]
	if earlier == 0 {
		if p.digests == nil {
			p.digests = map[uint64]int{}
		}
		p.digests[page.digest] = page.number
		return nil
	}
	if alike := page.rows > 1 && !page.varied; alike && (!p.counting() || (p.total.firm && p.kept <= p.total.rows)) {
		p.mayRepeat = true
		return nil
	}
	return fmt.Errorf("the rows are those of page %d again; check that the source reads the paging param, and that rows include their ids", earlier)
}

func (p *pager) noteTotal() error {
	total := p.page.total
	if total.name == "" || (p.total.name != "" && total.rows <= p.total.rows) {
		return nil
	}
	// A new row pushes others onto the next page, where they would count twice.
	if p.total.firm && p.rule.RowKey == "" {
		return fmt.Errorf("%s rose from %d to %d between pages, so rows may have moved", total.name, p.total.rows, total.rows)
	}
	p.total = total
	return nil
}

func (p *pager) follow() (*url.URL, error) {
	rule, page := &p.rule.Paging, &p.page
	switch {
	case page.link != "":
		p.linked = true
		return p.link("the Link header's next page", page.link)
	case rule.Style == definition.PagingNext:
		return p.followNext(jsonpick.Find(page.envelope, rule.From))
	case rule.Style == definition.PagingCursor:
		return p.followCursor()
	case !p.counting() || p.countedAll():
		return nil, nil
	case rule.Style == definition.PagingPage:
		return withParam(p.first, rule.Param, strconv.Itoa(rule.Start+page.number)), nil
	}
	return withParam(p.first, rule.Param, strconv.Itoa(p.received)), nil
}

func (p *pager) link(what, reference string) (*url.URL, error) {
	u, err := p.rule.resolve(p.page.url, reference)
	if err != nil {
		return nil, fmt.Errorf("%s %w", what, err)
	}
	return u, nil
}

func (p *pager) followNext(next []byte) (*url.URL, error) {
	from := p.rule.Paging.From
	if href := jsonpick.Find(next, "/href"); href != nil {
		next = href
	}
	if !hasContent(next) {
		return nil, nil
	}
	if _, isNumber := wholeNumber(next); isNumber || next[0] != '"' {
		return nil, fmt.Errorf("%s is not a URL; for a page number or a token, use paging: {cursor: {param: NAME, from: %s}}", from, from)
	}
	return p.link(string(from), string(jsonpick.Text(next)))
}

func (p *pager) followCursor() (*url.URL, error) {
	rule, page := &p.rule.Paging, &p.page
	if rule.More != "" {
		switch more := jsonpick.Find(page.envelope, rule.More); {
		case hasContent(more):
			page.more, page.last = string(rule.More), false
		case more != nil:
			page.last = true
		}
	}
	cursor, from := p.lastRow, rule.LastRow
	if rule.From != "" {
		cursor, from = jsonpick.Find(page.envelope, rule.From), rule.From
	}
	switch {
	case page.last && page.more == "":
		return nil, nil
	case rule.From != "" && !hasContent(cursor), rule.From == "" && page.rows == 0:
		return nil, nil
	case jsonpick.Blank(cursor) || cursor[0] == '{' || cursor[0] == '[' || cursor[0] == 't':
		return nil, fmt.Errorf("%s holds no cursor: a string or a number", from)
	}
	u := withParam(p.first, rule.Param, string(jsonpick.Text(cursor)))
	if page.rows == 0 && u.RawQuery == page.url.RawQuery { // Some sources hand back the last cursor for ever.
		page.last = true
		return nil, nil
	}
	return u, nil
}

// countedAll reports whether paging by page or offset is over. A short page
// does not show that, since servers cut the size that was asked for.
func (p *pager) countedAll() bool {
	page := &p.page
	switch met := p.total.name != "" && p.kept >= p.total.rows; {
	case page.rows == 0:
		page.last = true
		return true
	case page.more != "":
		return false
	case page.last:
		return true
	case page.next != "":
		return false
	case page.noNext && (p.offered || met):
		return true
	case p.mayRepeat:
		p.confirming = p.kept == p.total.rows
		return false
	case met && p.total.firm, page.pages.firm && page.number >= page.pages.rows:
		return true
	default:
		p.confirming = (page.noNext || page.seemsLast || (met && p.kept == p.total.rows)) && p.checkWhole() == nil
		return false
	}
}

// checkWhole looks at the last page for signs that rows are missing.
func (p *pager) checkWhole() error {
	rule, page := p.rule, &p.page
	fix := "check paging"
	if rule.Paging.Style == definition.PagingUnset {
		fix = addRule
	}
	unruled := rule.Paging.Style == definition.PagingUnset && !p.linked
	rows := p.kept
	if page.whole {
		rows = page.longest
	}
	switch {
	case rule.Paging.Style == definition.PagingNone && rule.Total == "":
		return nil
	case rule.Paging.Style == definition.PagingNone:
	case page.next != "" && !page.last:
		return fmt.Errorf("the reply is partial: %s offers a further page; %s", page.next, page.suggestion())
	case page.more != "":
		return fmt.Errorf("the reply is partial: %s says that there is more; %s", page.more, fix)
	case page.pages.name != "" && page.pages.rows > page.number:
		return fmt.Errorf("the reply is partial: %s is %d, and %d were read; %s", page.pages.name, page.pages.rows, page.number, fix)
	}
	switch total := p.total; {
	case total.name != "" && total.rows > rows:
		if total.name[0] == '/' && rule.Total == "" {
			fix += "; if it does not count rows, add total: none"
		}
		return fmt.Errorf("the reply is partial: %s is %d, and %d rows were read; %s", total.name, total.rows, rows, fix)
	case total.firm && total.rows < rows && (page.number > 1 || rule.Total != "") && rule.RowKey == "":
		return fmt.Errorf("%d rows were read, and %s is only %d; if pages overlap, add row_key", rows, total.name, total.rows)
	case total.name == "" && rule.Total != "":
		return fmt.Errorf("the reply has no count at %s; correct total", rule.Total)
	case !unruled || total.firm || page.pages.name != "" || page.last || page.seemsLast || page.noNext || rows == 0:
	case page.openRange:
		return errors.New("the reply is a range of an unknown total, so it may be cut short; add paging: {offset: {param: offset}}, or ask for the total")
	case page.size.name != "" && page.size.rows == rows:
		return fmt.Errorf("the reply may be partial: its %d rows fill the page, as %s shows; %s", rows, page.size.name, fix)
	}
	return nil
}
