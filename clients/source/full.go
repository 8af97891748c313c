package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
)

// checkFullPage fails a reply that no rule pages, that shows no end, and that may have been cut.
func (p *pass) checkFullPage(ctx context.Context) error {
	rule, page, rows := p.rule, &p.page, p.rowsRead()
	var err error
	switch asked := rows == rule.asked.rows && rows > 1; {
	case rule.Paging.Style != definition.PagingUnset || page.number > 1 || p.firstTotal.firm || page.pages.found() || page.end != silent || rows == 0:
	case page.openRange || (page.status == http.StatusPartialContent && !rule.NoTotal):
		err = errors.New("the reply is a range of an unknown total, so it may be cut short; add paging: {offset: {param: offset}}, or ask for the total")
	case asked && rule.asked.param != "":
		return p.checkThatCutsShow(ctx, rows)
	case page.size.number == rows:
		err = errFull(rows, page.size.at)
	case asked && !page.total.found():
		err = errFull(rows, "body")
	}
	if err != nil {
		return p.explain(err)
	}
	return nil
}

func errFull(rows int, shownBy string) error {
	return fmt.Errorf("the reply may be partial: its %d rows fill the page, as %s shows; %s", rows, shownBy, addRule)
}

// checkThatCutsShow asks for one row fewer than a full page had. A source that
// then tells of more, as by a Link header, has said by its silence that there were none.
func (p *pass) checkThatCutsShow(ctx context.Context, rows int) error {
	if p.rule.cutsShow.Load() {
		return nil
	}
	full := p.explain(errFull(rows, "url"))
	p.sink, p.keys.kind, p.page.number = discard{}, noKey, 0
	err := p.fetch(ctx, request{url: withParam(p.first, p.rule.asked.param, strconv.Itoa(rows-1))})
	switch got := max(p.page.rows, p.page.list.number); {
	case err != nil && (load.RefusalOf(err).Excused || p.page.status/100 != 4):
		return p.explain(err)
	case err != nil: // The source takes only some sizes.
		return full
	case p.promises() || p.page.total.number > got:
		p.rule.cutsShow.Store(true)
	case got < rows: // Otherwise the parameter is not a page size.
		return full
	}
	return nil
}

type discard struct{}

func (discard) Row(*jsonpick.Scanner) error   { return nil }
func (discard) Whole(*jsonpick.Scanner) error { return nil }

// pageSize is the number of rows that a request asks for.
type pageSize struct {
	rows  int    // 0 if it names none
	param string // "" if it is in the body
}

// namedNumber matches a member of a JSON object, or an argument in a GraphQL query.
var namedNumber = regexp.MustCompile(`(\w+)"?\s*:\s*(\d+)`)

func sizeAskedBy(def *definition.Endpoint) pageSize {
	isSize := func(name string) bool {
		m := meaningOf(name, "")
		return (m.plain() && m.has(limit|size) && !m.has(partial)) || isAnyOf([]byte(name), "first", "top", "$top", "take", "count")
	}
	for name, values := range def.URL.For().Query() {
		if rows, ok := wholeNumber([]byte(values[0])); ok && isSize(name) {
			return pageSize{rows, name}
		}
	}
	if def.Body != nil {
		for _, found := range namedNumber.FindAllSubmatch(def.Body.Append(nil, []string{"id"}, nil), -1) {
			if rows, ok := wholeNumber(found[2]); ok && isSize(string(found[1])) {
				return pageSize{rows: rows}
			}
		}
	}
	return pageSize{}
}
