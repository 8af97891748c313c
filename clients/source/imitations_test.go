package source

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// pageRows is the page size that every imitation cuts to, whatever it is asked.
const pageRows = 10

// table is the rows of an imitation. Row i has the id 100+i.
type table []string

func newTable(rows int, fields string) (t table) {
	for i := range rows {
		t = append(t, fmt.Sprintf(`{"id":%d,%s}`, 100+i, fields))
	}
	return t
}

func (t table) from(offset int) string {
	return "[" + strings.Join(t[min(offset, len(t)):min(offset+pageRows, len(t))], ",") + "]"
}

func (t table) pages() int { return (len(t) + pageRows - 1) / pageRows }

func param(r *http.Request, name string, fallback int) int {
	if n, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil {
		return n
	}
	return fallback
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// imitation has the shape of a well-known API.
type imitation struct {
	rows, paging string // keys under source
	calls        int    // for 25 rows
	answer       func(t table, w http.ResponseWriter, r *http.Request)
}

func (i imitation) of(t table) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { i.answer(t, w, r) }
}

var imitations = map[string]imitation{
	"github": {`rows: ""`, "", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		page := param(r, "page", 1)
		if page < t.pages() {
			w.Header().Set("Link", fmt.Sprintf(`<http://%s/issues?labels=a,b&page=%d>; rel="last", <http://%[1]s/issues?labels=a,b&page=%[3]d>; rel="next"`, r.Host, t.pages(), page+1))
		}
		fmt.Fprint(w, t.from((page-1)*pageRows))
	}},
	"shopify": {"rows: /orders", "", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		at := param(r, "page_info", 0)
		if at+pageRows < len(t) {
			w.Header().Set("Link", fmt.Sprintf(`<http://%s/orders.json?page_info=%d>; rel=next`, r.Host, at+pageRows))
		}
		fmt.Fprintf(w, `{"orders":%s}`, t.from(at))
	}},
	"woocommerce": {`rows: ""`, "paging: {page: {param: page, start: 1}}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-WP-Total", strconv.Itoa(len(t)))
		w.Header().Set("X-WP-TotalPages", strconv.Itoa(t.pages()))
		if page := param(r, "page", 1); page > max(t.pages(), 1) {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			fmt.Fprint(w, t.from((page-1)*pageRows))
		}
	}},
	"stripe": {"rows: /data", "paging: {cursor: {param: starting_after, last_row: /id, more: /has_more}}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		at := param(r, "starting_after", 99) - 99
		fmt.Fprintf(w, `{"object":"list","data":%s,"has_more":%t,"url":"/v1/charges"}`, t.from(at), at+pageRows < len(t))
	}},
	"slack": {"rows: /members", "paging: {cursor: {param: cursor, from: /response_metadata/next_cursor}}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		at, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Query().Get("cursor"), "a+b/=&"))
		fmt.Fprintf(w, `{"ok":true,"members":%s,"response_metadata":{"next_cursor":%q}}`, t.from(at), either(at+pageRows < len(t), fmt.Sprint("a+b/=&", at+pageRows), ""))
	}},
	"relay": {"rows: /data/orders/nodes", "paging: {cursor: {param: after, from: /data/orders/pageInfo/endCursor}}", 4, func(t table, w http.ResponseWriter, r *http.Request) {
		at := param(r, "after", 0)
		fmt.Fprintf(w, `{"data":{"orders":{"nodes":%s,"pageInfo":{"endCursor":"%d","hasNextPage":%t}}}}`, t.from(at), at+pageRows, at+pageRows < len(t))
	}},
	"django":         {"rows: /results", "paging: {next: /next}, total: /count", 3, django},
	"django by page": {"rows: /results", "paging: {page: {param: page, start: 1}}", 3, django},
	"jsonapi": {"rows: /data", "paging: {next: /links/next}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		at := param(r, "page[offset]", 0)
		next := either(at+pageRows < len(t), fmt.Sprintf(`{"href":"?page[offset]=%d"}`, at+pageRows), "null")
		fmt.Fprintf(w, `{"links":{"self":"/x","next":%s},"data":%s,"included":[{"has_more":true,"errors":[1]}]}`, next, t.from(at))
	}},
	"hal": {"rows: /_embedded/orders", "paging: {next: /_links/next/href}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		page := param(r, "page", 0)
		fmt.Fprintf(w, `{%s"_links":{%s"self":{"href":"/x"}},"page":{"size":10,"totalElements":%d,"totalPages":%d,"number":%d}}`,
			either(len(t) > 0, `"_embedded":{"orders":`+t.from(page*pageRows)+"},", ""),
			either(page+1 < t.pages(), fmt.Sprintf(`"next":{"href":"/orders?page=%d"},`, page+1), ""), len(t), t.pages(), page)
	}},
	"odata": {"rows: /value", "paging: {next: /@odata.nextLink}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		at := param(r, "$skip", 0)
		next := fmt.Sprintf(`,"@odata.nextLink":"http:\/\/%s\/Orders?$filter=a eq 'b'\u0026$skip=%d"`, r.Host, at+pageRows)
		fmt.Fprintf(w, `{"@odata.context":"x","value":%s%s}`, t.from(at), either(at+pageRows < len(t), next, ""))
	}},
	"spring": {"rows: /content", "paging: {page: {param: page, start: 0}}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		page := param(r, "page", 0)
		fmt.Fprintf(w, `{"content":%s,"pageable":{"pageNumber":%d,"pageSize":10},"last":%t,"totalElements":%d,"totalPages":%d,"size":10}`,
			t.from(page*pageRows), page, page+1 >= t.pages(), len(t), t.pages())
	}},
	"strapi": {"rows: /data", `paging: {page: {param: "pagination[page]", start: 1}}`, 3, func(t table, w http.ResponseWriter, r *http.Request) {
		page := param(r, "pagination[page]", 1)
		fmt.Fprintf(w, `{"data":%s,"meta":{"pagination":{"page":%d,"pageSize":10,"pageCount":%d,"total":%d}}}`, t.from((page-1)*pageRows), page, t.pages(), len(t))
	}},
	"postgrest": {`rows: ""`, "paging: {offset: {param: offset}}", 4, func(t table, w http.ResponseWriter, r *http.Request) {
		at := param(r, "offset", 0)
		span := either(at < len(t), fmt.Sprintf("%d-%d", at, min(at+pageRows, len(t))-1), "*")
		w.Header().Set("Content-Range", span+"/"+either(r.Header.Get("Prefer") == "count=exact", strconv.Itoa(len(t)), "*"))
		fmt.Fprint(w, t.from(at))
	}},
	"json-server": {"rows: /data", "paging: {page: {param: _page, start: 1}}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		page := max(min(param(r, "_page", 1), t.pages()), 1)
		fmt.Fprintf(w, `{"first":1,"next":%s,"last":%d,"pages":%[2]d,"items":%d,"data":%s}`,
			either(page < t.pages(), strconv.Itoa(page+1), "null"), t.pages(), len(t), t.from((page-1)*pageRows))
	}},
	"world bank": {"rows: /1", "paging: {page: {param: page, start: 1}}", 3, func(t table, w http.ResponseWriter, r *http.Request) {
		page := param(r, "page", 1)
		fmt.Fprintf(w, `[{"page":%d,"pages":%d,"per_page":"10","total":%d},%s]`, page, t.pages(), len(t), t.from((page-1)*pageRows))
	}},
}

func django(t table, w http.ResponseWriter, r *http.Request) {
	page := param(r, "page", 1)
	if page > max(t.pages(), 1) {
		http.NotFound(w, r)
		return
	}
	next := either(page < t.pages(), fmt.Sprintf(`"http://%s/orders/?page=%d"`, r.Host, page+1), "null")
	fmt.Fprintf(w, `{"count":%d,"next":%s,"previous":null,"results":%s}`, len(t), next, t.from((page-1)*pageRows))
}
