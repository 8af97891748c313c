package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// maxEmpty is the most empty pages in a row that are passed on a guess.
const maxEmpty = 100

// request says which page to ask for.
type request struct {
	url      *url.URL
	position []byte // a cursor or a number, in JSON; nil for a link, and for a cursor's first page
}

func (r request) digest() reduce.Digest {
	return reduce.DigestOf(append([]byte(r.url.RequestURI()+" "), r.position...))
}

// pager follows the file's rule from page to page. Signs never choose the next
// page, and a sign of the end is believed only of a page that cannot be full.
type pager struct {
	rule  *endpoint
	first *url.URL
	asked request
	page  page

	received, kept int // rows so far, with and without repeats
	longest        int // rows on one page
	skipped, empty int // rows that empty pages hid, and those pages in a row
	lastRow        []byte
	offered        []byte // by the page before, as its next
	seen           map[reduce.Digest]bool

	// promised is set if the page before said that this one exists. Otherwise,
	// expectEnd is how clearly it said that this one does not.
	promised  bool
	expectEnd ending
}

// start returns the request for the first page.
func (p *pager) start() request {
	if p.counting() {
		return p.at(strconv.AppendInt(nil, int64(p.rule.Paging.Start), 10))
	}
	return request{url: p.first}
}

func (p *pager) counting() bool {
	return p.rule.Paging.Style == definition.PagingPage || p.rule.Paging.Style == definition.PagingOffset
}

func (p *pager) at(position []byte) request {
	if param := p.rule.Paging.Param; param != "" {
		return request{withParam(p.first, param, string(jsonpick.Text(position))), position}
	}
	return request{p.first, position}
}

// follow returns the request after p.page, which has no URL if the rule has come to its end.
func (p *pager) follow() (next request, err error) {
	rule, page := &p.rule.Paging, &p.page
	switch flag := page.at(rule.More); {
	case flag == nil:
	case jsonpick.Blank(flag): // A flag that is null may be unknown as well as false.
		page.end = max(page.end, hinted)
	case saysMore(flag):
		page.more, page.end = sign{at: string(rule.More)}, silent
	default:
		page.end = stated
		return next, nil
	}
	switch {
	case rule.Style == definition.PagingNone, page.rows == 0 && page.end == stated && p.expectEnd == stated:
		return next, nil
	case p.counting():
		return p.followCount()
	case rule.LastRow != "" && (page.rows == 0 || p.needsNoConfirming()):
	case rule.LastRow != "":
		next, err = p.followCursor(p.lastRow, rule.LastRow.String())
	case rule.Style == definition.PagingCursor && hasContent(page.at(rule.From)):
		next, err = p.followCursor(page.at(rule.From), string(rule.From))
	case rule.Style == definition.PagingNext:
		next, err = p.followNext(page.at(rule.From))
	}
	if next.url == nil && err == nil && page.link != "" && rule.LastRow == "" {
		next, err = p.link("the Link header's next page", page.link)
	}
	if next.url == nil {
		return next, err
	}
	return p.unlessAsked(next)
}

// unlessAsked ends the rows at a page that leads to itself and cannot be hiding
// more, as the last page does under an inclusive cursor. A scroll, whose place the
// source keeps, is followed where a total would show a lost page. Any other circle fails.
func (p *pager) unlessAsked(next request) (request, error) {
	page, digest := &p.page, next.digest()
	if p.seen == nil {
		p.seen = map[reduce.Digest]bool{}
	}
	present := p.asked.digest()
	p.seen[present] = true
	short := page.rows < p.longest || page.rows == 1
	switch {
	case digest == present && page.rows > page.repeats && page.total.number > page.rows && page.end != stated:
	case digest == present && (page.rows == 0 || page.end != silent || (short && page.repeats > 0)):
		page.end = stated
		return request{}, nil
	case p.seen[digest]:
		return request{}, errors.New("the next page is one that was read before; check paging, and that the source reads its param; a cursor that stays the same by design needs total")
	}
	return next, nil
}

func (p *pager) link(what, reference string) (request, error) {
	u, err := p.rule.resolve(p.asked.url, reference)
	if err != nil {
		return request{}, fmt.Errorf("%s %w", what, err)
	}
	return request{url: u}, nil
}

func (p *pager) followNext(link []byte) (request, error) {
	rule := &p.rule.Paging
	if link = target(link); len(link) > 0 && link[0] == '[' {
		link = relNext(link)
	}
	if !hasContent(link) {
		return request{}, nil
	}
	if _, isNumber := wholeNumber(link); isNumber || link[0] != '"' {
		return request{}, fmt.Errorf("%s is not a URL; for a page number or a token, use paging: {cursor: {param: NAME, from: %s}}", rule.From, rule.From)
	}
	reference := jsonpick.Text(link)
	if u, err := url.Parse(string(reference)); rule.Base != "" && err == nil && !u.IsAbs() {
		base := target(p.page.at(rule.Base))
		if !hasContent(base) {
			return request{}, fmt.Errorf("the reply has no URL at %s; correct base", rule.Base)
		}
		reference = fmt.Appendf(nil, "%s/%s", bytes.TrimSuffix(jsonpick.Text(base), []byte("/")), bytes.TrimPrefix(reference, []byte("/")))
	}
	return p.link(string(rule.From), string(reference))
}

func (p *pager) followCursor(cursor []byte, from string) (request, error) {
	if jsonpick.Blank(cursor) || cursor[0] == 't' || (p.rule.Paging.Into == "" && (cursor[0] == '{' || cursor[0] == '[')) {
		return request{}, fmt.Errorf("%s holds no cursor: a string or a number", from)
	}
	return p.at(bytes.Clone(cursor)), nil
}

// followCount goes on to an empty page that offers no other. A short page is not
// the last, since servers cut the size that was asked for, and hide rows.
func (p *pager) followCount() (request, error) {
	rule, page := &p.rule.Paging, &p.page
	if page.rows > 0 {
		p.empty = 0
	} else if p.empty++; !p.promises() || (p.kept > 0 && page.total.number == p.kept && !page.more.found()) || p.offersItself() {
		page.end = stated
		return request{}, nil
	}
	switch {
	case p.needsNoConfirming():
		return request{}, nil
	case p.empty > maxEmpty && rule.More == "":
		return request{}, fmt.Errorf("%d empty pages in a row offer another; %s", maxEmpty, orIgnore(sign{at: cmp.Or(page.more.at, page.next.at, page.pages.at, "Link")}))
	case rule.Style == definition.PagingPage:
		return p.at(strconv.AppendInt(nil, int64(rule.Start+page.number), 10)), nil
	case p.empty > 1: // Only an offset that was empty twice hides its rows, and is passed.
		p.skipped += max(p.longest, 1)
	}
	return p.at(strconv.AppendInt(nil, int64(rule.Start+p.received+p.skipped), 10)), nil
}

// offersItself reports whether an empty page offers what the page before did. An
// offset that is asked for a second time does so in any case.
func (p *pager) offersItself() bool {
	page := &p.page
	askedTwice := p.rule.Paging.Style == definition.PagingOffset && p.empty > 1
	return !askedTwice && !page.more.found() && page.next.found() && bytes.Equal(page.next.value, p.offered)
}

// promises reports whether the page says that another follows.
func (p *pager) promises() bool {
	page := &p.page
	return page.more.found() || page.pages.number > page.number || (page.end != stated && (page.next.found() || page.link != ""))
}

// needsNoConfirming reports whether the page is the last with no further call: it
// meets the file's total, or shows the end and is too short to be full.
func (p *pager) needsNoConfirming() bool {
	page := &p.page
	size := max(int(p.rule.longest.Load()), page.size.number)
	met := page.total.found() && page.total.number == p.kept
	switch {
	case p.promises():
		return false
	case met && p.rule.Total != "":
		return true
	case page.end == stated || (page.end == hinted && p.promised):
		return page.rows < max(size, p.rule.asked.rows)
	}
	// A total may count only its page, and then one that the server cut would always meet it.
	countsAll := page.total.firm || page.number > 1 || (page.size.found() && meaningOf(page.total.at, "").has(total))
	return met && page.rows < size && countsAll && !p.rule.pageTotals.Load()
}

// expect notes what the page leads one to expect of the next.
func (p *pager) expect() {
	page := &p.page
	end := page.end
	if (page.total.found() && (page.total.number == p.received || page.total.number == p.kept)) || (page.pages.found() && page.pages.number <= page.number) || (end == hinted && p.promised) {
		end = stated
	}
	p.promised = p.promises() || (!p.counting() && p.rule.Paging.LastRow == "" && end != stated)
	if p.expectEnd = end; p.promised {
		p.expectEnd = silent
	}
	p.offered = append(p.offered[:0], page.next.value...)
}
