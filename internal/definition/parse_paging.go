package definition

import (
	"net/http"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"
)

// parsePaging reads an endpoint's rule. The checks on pages may also stand inside
// paging, from where they are lifted into endpoint.
func parsePaging(endpoint mapping, body *Body, checks []string) Paging {
	n := endpoint.get("paging")
	if n.says("none") {
		return Paging{Style: PagingNone}
	}
	if n.is(yaml.ScalarNode) {
		n.reject("use none, {next: POINTER}, {cursor: {...}}, {page: {...}} or {offset: {...}}; a Link header needs no rule")
	}
	styles := []string{"next", "cursor", "page", "offset"}
	m := n.mapping(slices.Concat(styles, checks)...)
	for _, key := range checks {
		if inner := m.get(key); inner.set() {
			if endpoint.get(key).set() {
				inner.failf("is also set beside paging; keep one")
			}
			endpoint.values[key] = inner
		}
	}
	var p Paging
	switch rule := m.atMostOne(styles...); rule.key {
	case "next":
		if !rule.is(yaml.MappingNode) {
			return Paging{Style: PagingNext, From: rule.place()}
		}
		m = rule.mapping("from", "base", "more")
		return Paging{Style: PagingNext, From: m.need("from", "/links/next").place(), Base: m.get("base").place(), More: m.get("more").place()}
	case "cursor":
		m = rule.mapping("param", "into", "header", "from", "last_row", "more", "end_on")
		if !m.atMostOne("from", "last_row").set() {
			m.need("from", "/next_cursor, or last_row: /id")
		}
		p = Paging{Style: PagingCursor, From: m.get("from").place(), LastRow: m.get("last_row").pointer()}
	case "page":
		// start has no default: guessing 1 would skip page 0 without a sign.
		m = rule.mapping("param", "into", "header", "start", "more", "end_on")
		p = Paging{Style: PagingPage, Start: m.need("start", "1, or 0 if that is the source's first page").integer(0, 1)}
	case "offset":
		m = rule.mapping("param", "into", "header", "start", "more", "end_on")
		p = Paging{Style: PagingOffset, Start: m.get("start").integer(0, 1)}
	default:
		return p
	}
	if !m.atMostOne("param", "into", "header").set() {
		m.need("param", m.key)
	}
	p.Param, p.Into, p.More = m.get("param").text(), m.get("into").pointer(), m.get("more").place()
	for _, item := range m.get("end_on").items() {
		p.EndOn = append(p.EndOn, item.statusOfNothing("does not prove the end of the pages"))
	}
	if header := m.get("header"); header.set() {
		p.Header = headerName(header, header.text())
	}
	switch {
	case p.Into == "":
	case body == nil:
		m.get("into").failf("points into body, and there is none; add body, or use param")
	case !body.markPaged(p.Into):
		m.get("into").failf("body has something else there; point to a member that is missing, null or the first page's value")
	}
	return p
}

// statusOfNothing returns a status that can say that there is nothing to send.
// Any other is refused with fault, which ends a sentence on it.
func (n node) statusOfNothing(fault string) int {
	status := n.integer(200, 499)
	if (status != http.StatusNoContent && status < 400) || status == http.StatusUnauthorized || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		n.failf("this status %s; use 404, 410 or 204, for example", fault)
	}
	return status
}

// A header's name needs a hyphen or a capital, so that a pointer without its "/" is not taken for one.
var headerPlace = regexp.MustCompile(`^([A-Z][A-Za-z0-9]*|[A-Za-z0-9]+(-[A-Za-z0-9]+)+)$`)

// place returns a pointer or a header's name.
func (n node) place() Place {
	if text := n.text(); headerPlace.MatchString(text) {
		return Place(http.CanonicalHeaderKey(text))
	}
	return Place(n.pointer())
}

// inBody reports whether the place lies in the reply's JSON.
func (p Place) inBody() bool { return p != "" && !p.IsHeader() }
