package source

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func tenths(rows int) string {
	if rows == 0 {
		return "absent"
	}
	return fmt.Sprintf(`{"id":"x","n":%d,"sum":%g}`, rows, float64(rows)/10)
}

func TestEveryStyleIsReadToItsEnd(t *testing.T) {
	for name, api := range imitations {
		for _, rows := range []int{0, 1, 10, 20, 25} {
			t.Run(fmt.Sprint(name, "/", rows), func(t *testing.T) {
				calls := 0
				c := connect(t, summing(t, serve(t, api.of(newTable(rows, `"v":0.1`))), api.rows+", "+api.paging),
					func(cfg *Config) { cfg.OnPage = func(Page) { calls++ } })
				require.Equal(t, tenths(rows), outcomeOf(t, c, "x"))
				if rows == 25 {
					require.Equal(t, api.calls, calls)
				}
			})
		}
	}
}

func TestNoStyleGivesAFirstPageSum(t *testing.T) {
	for name, api := range imitations {
		if api.paging == "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			base := serve(t, api.of(newTable(25, `"v":0.1`)))
			requireOutcome(t, "error: paging: ", outcomeOf(t, connect(t, summing(t, base, api.rows)), "x"))
			require.Equal(t, tenths(10), outcomeOf(t, connect(t, summing(t, base, api.rows+", paging: none")), "x"))
			for _, wrong := range []string{"{page: {param: wrong, start: 1}}", "{offset: {param: wrong}}", "{cursor: {param: wrong, last_row: /id}}"} {
				requireOutcome(t, "error: page 2", outcomeOf(t, connect(t, summing(t, base, api.rows+", paging: "+wrong)), "x"))
			}
			if api.rows != `rows: ""` {
				for _, wrong := range []string{"{next: /wrong}", "{cursor: {param: page, from: /wrong}}"} {
					requireOutcome(t, "error: partial", outcomeOf(t, connect(t, summing(t, base, api.rows+", paging: "+wrong)), "x"))
				}
			}
		})
	}
}

func TestAFailedLaterPageFailsTheID(t *testing.T) {
	for name, api := range imitations {
		for _, status := range []int{http.StatusNotFound, http.StatusNoContent, http.StatusBadGateway} {
			calls := 0
			base := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if calls++; calls == 3 {
					w.WriteHeader(status)
					return
				}
				api.answer(newTable(25, `"v":0.1`), w, r)
			})
			c := connect(t, summing(t, base, api.rows+", absent_on: [404, 204], "+api.paging))
			require.Regexp(t, fmt.Sprintf("^error: page 3, .* answered %d [A-Za-z ]+(; .* add end_on: .*)?$", status), outcomeOf(t, c, "x"), name)
		}
	}
}

func TestRowsWithoutIDsMayRecur(t *testing.T) {
	for _, name := range []string{"github", "django", "slack", "spring", "json-server", "woocommerce"} {
		for _, rows := range []int{20, 25} {
			api := imitations[name]
			c := connect(t, summing(t, serve(t, api.of(slices.Repeat(table{`{"v":0.1}`}, rows))), api.rows+", "+api.paging))
			require.Equal(t, tenths(rows), outcomeOf(t, c, "x"), name)
		}
	}
}

// shortRow is a letter that stands for a row: A, B and C have ids, and V has none.
var shortRow = regexp.MustCompile(`[\[,:][ABCV]\b`)

// inTurn answers each new URL with the next of the bodies, and then with the last
// for ever. A body that is a number is a status.
func inTurn(bodies ...string) http.HandlerFunc {
	var asked []string
	return func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(asked, r.RequestURI) {
			asked = append(asked, r.RequestURI)
		}
		body := bodies[min(slices.Index(asked, r.RequestURI), len(bodies)-1)]
		if status, _ := strconv.Atoi(body); status >= 200 {
			w.WriteHeader(status)
		}
		fmt.Fprint(w, shortRow.ReplaceAllStringFunc(body, func(found string) string {
			return found[:1] + map[byte]string{'A': `{"id":1,"v":0.1}`, 'B': `{"id":2,"v":0.1}`, 'C': `{"id":3,"v":0.1}`, 'V': `{"v":0.1}`}[found[1]]
		}))
	}
}

const (
	byPage   = "paging: {page: {param: p, start: 1}}"
	byOffset = "paging: {offset: {param: o}}"
	byNext   = "paging: {next: /next}"
	byCursor = "paging: {cursor: {param: c, from: /cursor}}"
	byLastID = "paging: {cursor: {param: c, last_row: /id}}"
)

func TestPagingStories(t *testing.T) {
	for _, story := range []struct {
		name, keys, want string
		bodies           []string
	}{
		{"a short page is not the end", byPage, tenths(3), []string{`{"d":[A,B]}`, `{"d":[C]}`, `{"d":[]}`}},
		{"a count of one page is no total", byPage, tenths(3), []string{`{"count":2,"d":[A,B]}`, `{"count":1,"d":[C]}`, `{"count":0,"d":[]}`}},
		{"an unused cursor is not the end", byPage, tenths(2), []string{`{"d":[A],"next_cursor":null}`, `{"d":[B],"next_cursor":null}`, "404"}},
		{"done may mean something else", byCursor, tenths(2), []string{`{"d":[A],"done":true,"cursor":"a"}`, `{"d":[B],"done":true}`}},
		{"done that turns true is the end", byPage, tenths(2), []string{`{"d":[A],"done":false}`, `{"d":[B],"done":true}`}},
		{"another list's end is not the end", byPage, tenths(2), []string{`{"d":[A],"tags":{"has_more":false,"total_pages":1}}`, `{"d":[B]}`, `{"d":[]}`}},
		{"a total that is a lower bound", byPage, "error: partial", []string{`{"d":[A,B],"total":{"value":3,"relation":"gte"}}`, `{"d":[C]}`, `{"d":[]}`}},
		{"404 once the count is met", byPage, tenths(2), []string{`{"count":2,"d":[A,B]}`, "404"}},
		{"404 short of the count", byPage, "error: 404", []string{`{"count":3,"next":null,"d":[A,B]}`, "404"}},
		{"404 short of the pages", byPage, "error: 404", []string{`{"total_pages":2,"last":true,"d":[A,B]}`, "404"}},
		{"404 with no count", byPage, "error: add end_on: [404]", []string{`{"d":[A,B]}`, "404"}},
		{"end_on names the end", "paging: {page: {param: p, start: 1, end_on: [204]}}", tenths(2), []string{`{"d":[A,B]}`, "204"}},
		{"end_on names no other status", "paging: {page: {param: p, start: 1, end_on: [204]}}", "error: 404", []string{`{"d":[A,B]}`, "404"}},
		{"end_on short of the count", "paging: {page: {param: p, start: 1, end_on: 404}}", "error: 404", []string{`{"d":[A,B],"total":3}`, "404"}},
		{"a null flag beside a cursor", "paging: {cursor: {param: c, from: /cursor, more: /go}}", tenths(2), []string{`{"d":[A],"cursor":1,"go":null}`, `{"d":[B],"go":null}`}},
		{"a null flag on every page", "paging: {page: {param: p, start: 1, more: /go}}", tenths(2), []string{`{"d":[A],"go":null}`, `{"d":[B],"go":null}`, "404"}},
		{"a flag in words", "paging: {cursor: {param: c, from: /cursor, more: /go}}", tenths(2), []string{`{"d":[A],"cursor":1,"go":"NOT_FINISHED"}`, `{"d":[B],"cursor":2,"go":"NO_MORE_RESULTS"}`, "500"}},
		{"the next page is -1", byPage, tenths(3), []string{`{"d":[A,B],"nextPage":2}`, `{"d":[C],"nextPage":-1}`, "500"}},
		{"a cursor of -1 is refused", "paging: {cursor: {param: c, from: /nextPage}}", tenths(2), []string{`{"d":[A,B],"nextPage":-1}`, "400"}},
		{"a cursor of -1 starts over", "paging: {cursor: {param: c, from: /nextPage}}", tenths(3), []string{`{"d":[A,B],"nextPage":2}`, `{"d":[C],"nextPage":-1}`, `{"d":[A,B],"nextPage":2}`}},
		{"a cursor of -1 is real", "paging: {cursor: {param: c, from: /next_id}}", tenths(3), []string{`{"d":[A,B],"next_id":-1}`, `{"d":[C]}`}},
		{"a later page has something in place of rows", byPage + ", rows_optional: true", "error: /__type in place of its rows", []string{`{"d":[A],"kind":"list"}`, `{"__type":"Oops"}`}},
		{"a later page has what the first had", byPage + ", rows_optional: true", tenths(1), []string{`{"d":[A],"kind":"list"}`, `{"kind":"list"}`}},
		{"the last page repeats for ever", byPage, "error: those of page 2 again", []string{`{"d":[A,B]}`, `{"d":[C]}`}},
		{"an ignored param and rows without ids", byPage, "error: again", []string{`{"total":4,"d":[V,V]}`}},
		{"a linked page repeats", byNext, "error: those of page 1 again", []string{`{"d":[A,B],"next":"?2"}`, `{"d":[B,A]}`}},
		{"links go round", byNext, "error: read before", []string{`{"d":[A],"next":"?2"}`, `{"d":[B],"next":"?3"}`, `{"d":[C],"next":"?2"}`}},
		{"the pages end early", byPage, "error: /total is 3, and 2 rows", []string{`{"total":3,"d":[A,B]}`, `{"total":3,"d":[]}`}},
		{"a row is added meanwhile", byPage, "error: went from 3 to 4", []string{`{"total":3,"d":[A,B]}`, `{"total":4,"d":[B,C]}`}},
		{"a row is removed meanwhile", byPage, "error: went from 3 to 2", []string{`{"total":3,"d":[A,B]}`, `{"total":2,"d":[]}`}},
		{"pages overlap", byPage, "error: add row_key", []string{`{"total":3,"d":[A,B]}`, `{"total":3,"d":[B,C]}`}},
		{"row_key drops the overlap", byPage + ", row_key: /id", tenths(3), []string{`{"total":3,"d":[A,B]}`, `{"total":3,"d":[B,C]}`}},
		{"row_key is not a key", "row_key: /v", "error: tell every row apart", []string{`{"d":[A,B]}`}},
		{"row_key is missing", "row_key: /key", "error: nothing at /key", []string{`{"d":[A]}`}},
		{"an empty page with a cursor", byCursor, tenths(2), []string{`{"d":[A],"cursor":"a"}`, `{"d":[],"cursor":"b"}`, `{"d":[B]}`}},
		{"the last cursor stays", byCursor, tenths(1), []string{`{"d":[A],"cursor":"a"}`, `{"d":[],"cursor":"a"}`}},
		{"an offset that is a cursor", "paging: {cursor: {param: offset, from: /offset}}", tenths(2), []string{`{"d":[A],"offset":"itr7"}`, `{"d":[B]}`}},
		{"more but no cursor", byCursor, "error: /has_more", []string{`{"d":[A],"has_more":true}`}},
		{"a flag of any name", "paging: {cursor: {param: c, from: /cursor, more: /go}}", tenths(2), []string{`{"d":[A],"cursor":1,"go":true}`, `{"d":[B],"cursor":2,"go":false}`}},
		{"no cursor in the last row", "paging: {cursor: {param: c, last_row: /id}}", "error: /id holds no cursor", []string{`{"d":[V]}`}},
		{"next is a page number", byNext, "error: use paging: {cursor: {param: NAME, from: /next}}", []string{`{"d":[A],"next":2}`}},
		{"next is always offered", byPage, tenths(1), []string{`{"d":[A],"next":"?2"}`, `{"d":[],"next":"?3"}`}},
		{"a named total is missing", "total: /n", "error: no count at /n", []string{`{"d":[A]}`}},
		{"a named total under paging: none", "total: /n, paging: none", "error: /n is 2", []string{`{"d":[A],"n":2}`}},
		{"total is a price", "total: none", tenths(1), []string{`{"d":[A],"total":500}`}},
		{"no rows on the page past the end", byPage + ", rows_optional: true", tenths(1), []string{`{"d":[A]}`, `{}`}},
		{"a later page loses its rows", byPage, "error: nothing at /d", []string{`{"d":[A]}`, `{"message":"try later"}`}},
		{"an empty page offers a next", byPage, tenths(3), []string{`{"d":[A,B],"next_page":2}`, `{"d":[],"next_page":3}`, `{"d":[C]}`, `{"d":[]}`}},
		{"an empty first page has more", byPage, tenths(1), []string{`{"d":[],"has_more":true}`, `{"d":[C],"has_more":false}`, "404"}},
		{"an empty page is not the last of the pages", byPage, tenths(2), []string{`{"d":[A],"pages":3}`, `{"d":[],"pages":3}`, `{"d":[C],"pages":3}`, `{"d":[]}`}},
		{"an empty offset has more", byOffset, tenths(3), []string{`{"d":[A,B]}`, `{"d":[],"has_more":true}`, `{"d":[C]}`, `{"d":[]}`}},
		{"empty pages have more for ever", byPage, "error: add ignore: [/has_more]", []string{`{"d":[A]}`, `{"d":[],"has_more":true}`}},
		{"a promised page has another status", byCursor, "error: /status differs", []string{`{"d":[A],"status":"OK","cursor":"a"}`, `{"d":[],"status":"NOT_YET"}`}},
		{"an empty page has another code", byPage, "error: /meta/code differs", []string{`{"d":[A],"meta":{"code":0}}`, `{"d":[],"meta":{"code":1001}}`}},
		{"the page past the end says so", byPage, tenths(1), []string{`{"d":[A],"status":"OK"}`, `{"d":[],"status":"ZERO_RESULTS"}`}},
		{"overlap hides a row", byPage, "error: same /id came twice", []string{`{"total":4,"d":[A,B]}`, `{"total":4,"d":[B,C]}`}},
		{"overlap hides a row from row_key", byPage + ", row_key: /id", "error: only 3 different rows", []string{`{"total":4,"d":[A,B]}`, `{"total":4,"d":[B,C]}`, `{"d":[]}`}},
		{"overlap by an id of another name", byPage, "error: same /OrderID came twice", []string{`{"d":[{"OrderID":1,"v":1},{"OrderID":2,"v":1}]}`, `{"d":[{"OrderID":2,"v":1}]}`, `{"d":[]}`}},
		{"overlap by a key", byPage, "error: same /key came twice", []string{`{"d":[{"key":"a","v":1},{"key":"b","v":1}]}`, `{"d":[{"key":"c","v":1},{"key":"a","v":1}]}`, `{"d":[]}`}},
		{"overlap by a member of any name", byPage, "error: starts with the rows that ended", []string{`{"d":[{"v":1,"isbn":"a"},{"v":1,"isbn":"b"}]}`, `{"d":[{"v":1,"isbn":"b"},{"v":1,"isbn":"c"}]}`, `{"d":[]}`}},
		{"overlap by an id inside a member", byPage, "error: starts with the rows that ended", []string{`{"d":[{"v":1,"of":{"id":1}},{"v":1,"of":{"id":2}}]}`, `{"d":[{"v":1,"of":{"id":2}}]}`, `{"d":[]}`}},
		{"a promised page has a message", byCursor, "error: has a message at /message", []string{`{"d":[A],"cursor":"a"}`, `{"d":[],"message":"The cursor is stale"}`}},
		{"a first page has only its cursor", "rows_optional: true, paging: {cursor: {param: c, from: /pos}}", tenths(1), []string{`{"pos":"a"}`, `{"d":[A]}`}},
		{"a member that recurs is no key", byPage, tenths(3), []string{`{"d":[{"v":0.1,"in":"EUR"},{"v":0.1,"in":"EUR"}]}`, `{"d":[{"v":0.1,"in":"EUR"}]}`, `{"d":[]}`}},
		{"rows of nothing but what is summed may recur", byPage, tenths(4), []string{`{"d":[{"v":0.2},V]}`, `{"d":[V,{"v":0}]}`, `{"d":[]}`}},
		{"an inclusive cursor of any name", "paging: {cursor: {param: c, last_row: /at, more: /go}}", tenths(3), []string{`{"d":[{"at":1,"v":0.1},{"at":2,"v":0.1}],"go":true}`, `{"d":[{"at":2,"v":0.1},{"at":3,"v":0.1}],"go":false}`}},
		{"an inclusive cursor on rows that recur", "paging: {cursor: {param: c, last_row: /at, more: /go}}", "error: starts with the rows that ended", []string{`{"d":[{"at":2,"v":1},{"at":2,"v":1}],"go":true}`, `{"d":[{"at":2,"v":1},{"at":2,"v":1},{"at":3,"v":1}],"go":false}`}},
		{"overlap where the id is no key", byPage, "error: starts with the rows that ended", []string{`{"d":[{"id":1,"v":1,"line":1},{"id":1,"v":1,"line":2}]}`, `{"d":[{"id":1,"v":1,"line":2}]}`, `{"d":[]}`}},
		{"an id that is no key", byPage, tenths(3), []string{`{"d":[{"id":1,"v":0.1,"line":1},{"id":1,"v":0.1,"line":2}]}`, `{"d":[{"id":1,"v":0.1,"line":3}]}`, `{"d":[]}`}},
		{"a row twice on the only page", "", "error: same /id came twice", []string{`{"d":[A,B,B]}`}},
		{"a row twice with another between", "", "error: same /id came twice", []string{`{"d":[A,B,A]}`}},
		{"rows alike that have no id", "", tenths(2), []string{`{"d":[V,V]}`}},
		{"a row twice on a later page", byPage, "error: same /id came twice", []string{`{"d":[A,B],"total":4}`, `{"d":[C,C],"total":4}`, `{"d":[]}`}},
		{"row_key drops a row that a page has twice", "row_key: /id", tenths(2), []string{`{"d":[A,B,B]}`}},
		{"row_key: none counts it twice", "row_key: none", tenths(3), []string{`{"d":[A,B,B]}`}},
		{"a promised page has the code 0", byPage, "error: /code differs", []string{`{"d":[A],"code":1,"has_more":true}`, `{"d":[],"code":0}`}},
		{"an empty offset offers itself", byOffset, tenths(2), []string{`{"d":[A,B],"next_offset":2}`, `{"d":[],"next_offset":2}`}},
		{"the flag was not asked for", "paging: {cursor: {param: c, from: /pageInfo/endCursor, more: /pageInfo/hasNextPage}}", "error: has no /pageInfo/hasNextPage", []string{`{"d":[A]}`}},
		{"a false flag is left out", "paging: {cursor: {param: c, from: /meta/c, more: /meta/go}}", tenths(1), []string{`{"d":[A],"meta":{}}`}},
		{"row_key: none", byPage + ", row_key: none", tenths(3), []string{`{"d":[A,B]}`, `{"d":[B]}`, `{"d":[]}`}},
		{"row_key drops an overlap that stays", byNext + ", row_key: /id", tenths(3), []string{`{"d":[A,B],"next":"?2"}`, `{"d":[B,C]}`}},
		{"a total that counts one page", byOffset, tenths(3), []string{`{"totalResults":2,"d":[A,B]}`, `{"totalResults":1,"d":[C]}`, `{"totalResults":0,"d":[]}`}},
		{"a total of the rows that are left", byCursor, tenths(3), []string{`{"total":3,"d":[A],"cursor":"a"}`, `{"total":2,"d":[B],"cursor":"b"}`, `{"total":1,"d":[C]}`}},
		{"a flag that is wrong", byCursor, tenths(2), []string{`{"d":[A],"has_more":false,"cursor":"a"}`, `{"d":[B]}`}},
		{"an inclusive cursor", byLastID + ", row_key: /id", tenths(3), []string{`{"d":[C,B]}`, `{"d":[B,A]}`, `{"d":[A]}`}},
		{"an inclusive cursor on one row", byLastID, tenths(1), []string{`{"d":[A]}`}},
		{"a cursor that is stuck on a full page", byLastID + ", row_key: /id", "error: page 1 again", []string{`{"d":[B,A]}`}},
		{"the last page links to itself", byNext, tenths(2), []string{`{"d":[A],"next":"?2"}`, `{"d":[B],"next":"?2","end_of_stream":true}`}},
		{"a link to itself with no end", byNext, "error: read before", []string{`{"d":[A],"next":"?2"}`, `{"d":[B],"next":"?2"}`}},
		{"a list that starts past 0", byPage, tenths(3), []string{`{"d":[A,B]}`, `{"d":{"2":C}}`, `{"d":[]}`}},
		{"a list of links", "paging: {next: /link}", tenths(2), []string{`{"d":[A],"link":[{"relation":"self","url":"?1"},{"relation":"next","url":"?2"}]}`, `{"d":[B],"link":[{"relation":"self","url":"?2"}]}`}},
		{"require holds on every page", byNext + ", require: {/s: ok}", "error: page 2", []string{`{"d":[A],"s":"ok","next":"?2"}`, `{"d":[],"s":"no"}`}},
		{"require wins over a guess", "require: {/errors: [1, null]}", tenths(1), []string{`{"d":[A],"errors":1}`}},
		{"ignore switches guesses off", "ignore: [/meta, /error]", tenths(1), []string{`{"d":[A],"error":"x","meta":{"total":9}}`}},
		{"a later page counts none", byPage, "error: nothing at /d", []string{`{"d":[A,B],"total":3}`, `{"total":3}`}},
	} {
		t.Run(story.name, func(t *testing.T) {
			c := connect(t, summing(t, serve(t, inTurn(story.bodies...)), "rows: /d, "+story.keys))
			requireOutcome(t, story.want, outcomeOf(t, c, "x"))
		})
	}
}

func TestALinkUnderABase(t *testing.T) {
	var requests []string
	base := serve(t, recording(&requests, `{"d":[{"v":0.1}],"_links":{"base":"/wiki","next":"/rest/pages?start=1"}}`, `{"d":[]}`))
	require.Equal(t, tenths(1), outcomeOf(t, connect(t, summing(t, base, "rows: /d, paging: {next: {from: /_links/next, base: /_links/base}}")), "x"))
	require.Equal(t, "GET /wiki/rest/pages?start=1 ", requests[1])
}

func TestOffsetsThatCountFromOne(t *testing.T) {
	rows := newTable(25, `"v":0.1`)
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"totalResults":25,"Resources":%s}`, rows.from(max(param(r, "startIndex", 1), 1)-1))
	})
	got := outcomeOf(t, connect(t, summing(t, base, "rows: /Resources, paging: {offset: {param: startIndex}}")), "x")
	requireOutcome(t, "error: add start: 1", got)
	require.NotContains(t, got, "total: none")
	require.Equal(t, tenths(25), outcomeOf(t, connect(t, summing(t, base, "rows: /Resources, paging: {offset: {param: startIndex, start: 1}}")), "x"))
}

func TestLinkHeaders(t *testing.T) {
	for header, want := range map[string]string{
		`</a?x=1,2>; rel="next"`:                          "/a?x=1,2",
		`</a>;rel=prev,</b>;REL=Next`:                     "/b",
		`</a>; rel="prev next"`:                           "/a",
		`</a>; rel='next'`:                                "/a",
		`</a>; title="x, </c>; rel=next", </b>; rel=next`: "/b",
		`</a>; rel="last" </b>; rel="next"`:               "/b",
		`</next>; rel="preload"; title="next"`:            "",
		`</a>; rel="next-archive"`:                        "",
		`nonsense`:                                        "",
		`</a>; rel="next"; results="false"; cursor="0:1"`: "",
	} {
		got, err := nextLink([]string{`</style.css>; rel=preload`, header})
		require.NoError(t, err, header)
		require.Equal(t, want, got, header)
	}
	for _, header := range []string{`/a; rel="next"`, `</a; rel=next`, `</a>; rel="next`, `</a> rel="next"`, `</a>, rel="next"`} {
		_, err := nextLink([]string{header})
		require.ErrorIs(t, err, errBadLink, header)
	}
}

func FuzzLink(f *testing.F) {
	f.Add(`</a>; rel="prev"; title="a\"b"`, "/b?x=1,2")
	f.Fuzz(func(t *testing.T, before, target string) {
		first, err := nextLink([]string{before})
		require.Contains(t, before, first)
		if first != "" || err != nil || target == "" || strings.Contains(target, ">") {
			return
		}
		got, err := nextLink([]string{before, "<" + target + `>; rel="next"`})
		require.NoError(t, err)
		require.Equal(t, target, got)
	})
}
