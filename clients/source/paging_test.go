package source

import (
	"fmt"
	"net/http"
	"slices"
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
			require.Regexp(t, fmt.Sprintf("^error: page 3, .* answered %d [A-Za-z ]+$", status), outcomeOf(t, c, "x"), name)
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

// inTurn answers with one body after another, and then the last for ever.
func inTurn(bodies ...string) http.HandlerFunc {
	calls := 0
	return func(w http.ResponseWriter, _ *http.Request) {
		body := bodies[min(calls, len(bodies)-1)]
		if calls++; body == "404" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, strings.NewReplacer("A", `{"id":1,"v":0.1}`, "B", `{"id":2,"v":0.1}`, "C", `{"id":3,"v":0.1}`, "V", `{"v":0.1}`).Replace(body))
	}
}

func TestPagingStories(t *testing.T) {
	const (
		byPage   = "paging: {page: {param: p, start: 1}}"
		byNext   = "paging: {next: /next}"
		byCursor = "paging: {cursor: {param: c, from: /cursor}}"
	)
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
		{"404 with no count", byPage, "error: 404", []string{`{"d":[A,B]}`, "404"}},
		{"the last page repeats for ever", byPage, "error: those of page 2 again", []string{`{"d":[A,B]}`, `{"d":[C]}`}},
		{"an ignored param and rows without ids", byPage, "error: again", []string{`{"total":4,"d":[V,V]}`}},
		{"a linked page repeats", byNext, "error: those of page 1 again", []string{`{"d":[A,B],"next":"?2"}`, `{"d":[B,A]}`}},
		{"links go round", byNext, "error: read before", []string{`{"d":[A],"next":"?2"}`, `{"d":[B],"next":"?3"}`, `{"d":[C],"next":"?2"}`}},
		{"the pages end early", byPage, "error: /total is 3, and 2 rows", []string{`{"total":3,"d":[A,B]}`, `{"total":3,"d":[]}`}},
		{"a row is added meanwhile", byPage, "error: rose from 3 to 4", []string{`{"total":3,"d":[A,B]}`, `{"total":4,"d":[B,C]}`}},
		{"a row is removed meanwhile", byPage, "error: /total is 3", []string{`{"total":3,"d":[A,B]}`, `{"total":2,"d":[]}`}},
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
		{"a later page counts none", byPage, "error: nothing at /d", []string{`{"d":[A,B],"total":3}`, `{"total":3}`}},
	} {
		t.Run(story.name, func(t *testing.T) {
			c := connect(t, summing(t, serve(t, inTurn(story.bodies...)), "rows: /d, "+story.keys))
			requireOutcome(t, story.want, outcomeOf(t, c, "x"))
		})
	}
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
