package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
)

// counted returns a client, and the number of calls that it has made.
func counted(t *testing.T, handler http.HandlerFunc, keys string) (*Client, *int) {
	calls := new(int)
	return connect(t, summing(t, serve(t, handler), keys), func(cfg *Config) { cfg.OnPage = func(Page) { *calls++ } }), calls
}

// withHeaders adds one header after another, as inTurn does bodies. Each is "Name: value", or "".
func withHeaders(next http.HandlerFunc, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if len(headers) > 0 {
			if name, value, ok := strings.Cut(headers[0], ": "); ok {
				w.Header().Set(name, value)
			}
			headers = headers[1:]
		}
		next(w, r)
	}
}

func TestAnOrdinaryPageCostsOneCall(t *testing.T) {
	t.Parallel()
	for keys, body := range map[string]string{
		"":                      `{"d":[A,B],"total":2}`,
		"paging: {next: /next}": `{"d":[A,B],"next":null}`,
		"paging: {cursor: {param: c, last_row: /id, more: /has_more}}": `{"d":[A,B],"has_more":false}`,
		"paging: {page: {param: p, start: 1, more: /go}}":              `{"d":[A,B],"go":false}`,
		"paging: {page: {param: p, start: 1}}":                         `{"d":[A,B],"totalResults":2,"per_page":50}`,
		"paging: {offset: {param: o}}":                                 `{"d":[A,B],"total":2,"limit":50}`,
		"paging: {offset: {param: o}}, total: /n":                      `{"d":[A,B],"n":2}`,
	} {
		c, calls := counted(t, inTurn(body), "rows: /d, "+keys)
		require.Equal(t, tenths(2), outcomeOf(t, c, "x"), keys)
		require.Equal(t, 1, *calls, keys)
	}

	var requests []string
	base := serve(t, recording(&requests, `{"d":[{"v":1}],"has_more":false}`))
	outcomeOf(t, connect(t, define(t, base, `fields: raw, source: {url: "${URL}/{id}?per_page=50", rows: /d, `+byPage+"}")), "x")
	require.Len(t, requests, 1)

	c, calls := counted(t, inTurn(`{"d":[A,B],"totalResults":2}`, `{"d":[],"totalResults":2}`, `{"d":[A],"totalResults":1}`), "rows: /d, "+byPage)
	require.Equal(t, tenths(2), outcomeOf(t, c, "x"))
	require.Equal(t, 2, *calls, "a page of unknown size may be full")
	require.Contains(t, outcomeOf(t, c, "y"), `"n":1`)
	require.Equal(t, 3, *calls, "one that is shorter than another is not")
}

func TestPagingByHeaders(t *testing.T) {
	t.Parallel()
	const link = "Link: <?page=2>; rel=next"
	for _, c := range []struct {
		keys, want      string
		bodies, headers []string
	}{
		{byPage, tenths(3), []string{`[A,B]`, `[]`, `[C]`, `[]`}, []string{"X-Next-Page: 2", "X-Next-Page: 3"}},
		{byPage, tenths(3), []string{`[A,B]`, `[]`, `[C]`, `[]`}, []string{"", "X-Has-More: true"}},
		{byPage, tenths(3), []string{`[A,B]`, `[C]`, `[]`}, []string{"X-Total-Count: 2", "X-Total-Count: 1"}},
		{byPage, tenths(3), []string{`[A,B]`, `[C]`, `[]`}, []string{"Link: <http://internal.invalid/?page=2>; rel=next"}},
		{"paging: none", tenths(2), []string{`[A,B]`, `[C]`}, []string{link}},
		{"ignore: [Link]", tenths(2), []string{`[A,B]`, `[C]`}, []string{link}},
		{"", "error: use paging: {cursor: {param: NAME, from: X-Ms-Continuationtoken}}", []string{`[A,B]`}, []string{"x-ms-continuationtoken: abc"}},
		{"paging: {cursor: {param: c, from: x-ms-continuationtoken}}", tenths(3), []string{`[A,B]`, `[C]`}, []string{"x-ms-continuationtoken: abc"}},
		{"paging: {next: X-Next-Link}", tenths(3), []string{`[A,B]`, `[C]`}, []string{"X-Next-Link: /b"}},
		{"", "error: says that there is more", []string{`[A,B]`}, []string{`X-Pagination: {"TotalCount":3,"HasNext":true}`}},
		{"", "error: X-Cursor offers", []string{`[A,B]`}, []string{"X-Cursor: abc"}},
		{"", "error: X-Page-Token offers", []string{`[A,B]`}, []string{"X-Page-Token: abc"}},
		{"", "error: offers a further page", []string{`[A,B]`}, []string{"x-ms-continuation-NextPartitionKey: abc"}},
		{"", tenths(2), []string{`[A,B]`}, []string{"X-Token: abc"}},
		{"total: none", tenths(2), []string{`[A,B]`}, []string{"X-Total-Count: 9"}},
		{"total: none", tenths(2), []string{`[A,B]`}, []string{"Content-Range: 0-1/9"}},
		{"ignore: [X-Total-Count]", tenths(2), []string{`[A,B]`}, []string{"X-Total-Count: 9"}},
		{"total: X-Matched", "error: X-Matched is 9", []string{`[A,B]`}, []string{"X-Matched: 9"}},
		{"", tenths(2), []string{`[A,B]`}, []string{"X-RateLimit-Remaining: 9"}},
		{"", tenths(2), []string{`[A,B]`}, []string{"X-RateLimit-Limit: 2"}},
	} {
		client, _ := counted(t, withHeaders(inTurn(c.bodies...), c.headers...), c.keys)
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
	}
}

func TestALoadWhosePagesShiftStartsAgain(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(table) table{
		"removed": func(rows table) table { return rows[1:] },
		"added":   func(rows table) table { return append(table{`{"id":1,"v":0.1}`}, rows...) },
		"moved":   func(rows table) table { return append(rows[1:], rows[0]) },
	} {
		for _, keys := range []string{"", ", row_key: /id"} {
			rows, calls := newTable(25, `"v":0.1`), 0
			c, _ := counted(t, func(w http.ResponseWriter, r *http.Request) {
				if calls++; calls == 2 {
					rows = change(rows)
				}
				django(rows, w, r)
			}, "rows: /results, paging: {next: /next}"+keys)
			got := outcomeOf(t, c, "x")
			require.Equal(t, tenths(len(rows)), got, name)
			require.Greater(t, calls, 3, name)
		}
	}
}

func TestAListingOfAGrowingTableFinishes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"github", "django", "spring", "postgrest", "json-server"} {
		api, rows := imitations[name], newTable(45, `"v":1`)
		base := serve(t, func(w http.ResponseWriter, r *http.Request) {
			rows = append(table{fmt.Sprintf(`{"id":%d}`, 1000+len(rows))}, rows...)
			api.answer(rows, w, r)
		})
		ids, err := listed(t, connect(t, define(t, base, `fields: raw, source: {url: "${URL}/{id}"}, sweep: {url: "${URL}/all", id: /id, `+api.rows+", "+api.paging+"}")))
		require.ErrorIs(t, err, load.ErrIncomplete, name)
		for id := 100; id < 145; id++ {
			require.Contains(t, ids, fmt.Sprint(id), name)
		}
	}
}

func TestAnIgnoredFilterFails(t *testing.T) {
	t.Parallel()
	const mixed, fails = `[{"customer":"ada"},{"customer":"bob"}]`, "error: seems to ignore the filter"
	for _, c := range []struct{ keys, body, want string }{
		{`url: "${URL}/?customer={id}"`, mixed, fails},
		{`url: "${URL}/?customer={id}"`, `[{"customer":"cy"},{"customer":"bob"}]`, fails},
		{`url: "${URL}/?customer_id=eq.{id}"`, `[{"customer":{"id":1}},{"customer":{"id":2}}]`, fails},
		{`url: "${URL}/?customer={id}"`, `[{"customerId":1},{"customerId":2}]`, fails},
		{`url: "${URL}/?filter[customer]={id}"`, `[{"attributes":{"customer":1}},{"attributes":{"customer":2}}]`, fails},
		{`url: "${URL}/?$filter=Customer eq '{id}'"`, `[{"Customer":"ada"},{"Customer":"bob"}]`, fails},
		{`url: "${URL}", body: {where: {customer: {_eq: "{id}"}}}`, mixed, fails},
		{`url: "${URL}/?customer={id}", match: none`, mixed, `{"id":"ada","n":2}`},
		{`url: "${URL}/?customer={id}"`, `[{"customer":"ada"},{"customer":"Ada"}]`, `{"id":"ada","n":2}`},
		{`url: "${URL}/?customer={id}"`, `[{"customer":17},{"customer":17}]`, `{"id":"ada","n":2}`},
		{`url: "${URL}/?customer={id}"`, `[1,2]`, `{"id":"ada","n":2}`},
	} {
		def := define(t, serve(t, replying(c.body)), "fields: {n: {op: count}}, source: {"+c.keys+"}")
		requireOutcome(t, c.want, outcomeOf(t, connect(t, def), "ada"))
	}
}

func TestNoContentIsNoRows(t *testing.T) {
	t.Parallel()
	const fields = `fields: {n: {op: count}}, empty: zero, `
	for text, want := range map[string][]string{
		fields + `source: {url: "${URL}/{id}", absent_on: [204]}`:                     {`{"id":"a","n":0}`, `{"id":"b","n":0}`},
		fields + `source: {url: "${URL}/{ids}", bulk: {id: /of}}`:                     {`{"id":"a","n":0}`, `{"id":"b","n":0}`},
		`fields: raw, source: {url: "${URL}/{ids}", bulk: {id: /of}, absent_on: 204}`: {"absent", "absent"},
		`fields: raw, source: {url: "${URL}/{id}", absent_on: [204]}`:                 {"absent", "absent"},
	} {
		require.Equal(t, want, outcomes(t, connect(t, define(t, serve(t, inTurn("204")), text)), "a", "b"), text)
	}
}

func TestThrottlingInAReplysText(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		body, keys string
		throttled  bool
	}{
		{403, `{"message":"API rate limit exceeded"}`, "", true},
		{400, `{"error":{"message":"(#17) User request limit reached","code":17}}`, "", true},
		{200, `{"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}]}`, "", true},
		{200, `{"errors":[{"type":"RATE_LIMITED"}],"data":null}`, "", true},
		{200, `{"d":[],"message":"Too many requests"}`, "", true},
		{200, `{"ok":false,"error":"ratelimited"}`, "", true},
		{200, `{"status":"OVER_QUERY_LIMIT","d":[]}`, "", true},
		{200, `{"errors":[{"type":"RATE_LIMITED"}]}`, "require: {/errors: null}", true},
		{500, `at rateLimit (node_modules/express-rate-limit/index.js:9)`, "", false},
		{420, `Enhance your calm`, "throttled_on: [420]", true},
		{400, `{"code":88}`, "throttled_on: {status: 400, where: {/code: 88}}", true},
		{200, `{"code":88}`, "throttled_on: [{where: {/code: 88}}]", true},
		{400, `{"code":87}`, "throttled_on: {status: 400, where: {/code: 88}}", false},
		{400, `{"message":"no part is called throttled-valve"}`, "", false},
		{200, `{"errors":[{"message":"The query costs too much. See https://shop.example/rate-limits"}],"extensions":{"cost":{"throttleStatus":{}}}}`, "", false},
	} {
		client, _ := counted(t, func(w http.ResponseWriter, _ *http.Request) {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			fmt.Fprint(packer, c.body)
			packer.Close()
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(c.status)
			_, _ = w.Write(packed.Bytes())
		}, "rows: /d, "+c.keys)
		err := client.Load(t.Context(), []string{"throttled-valve"})[0].Err
		require.Error(t, err, c.body)
		require.Equal(t, c.throttled, load.RefusalOf(err).Throttled, c.body)
		require.Zero(t, load.RefusalOf(err).Wait)
	}
}

func TestATokenEndpointThatHangsUsesNoAttempt(t *testing.T) {
	t.Parallel()
	login := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	})
	c, _ := counted(t, replying("[]"), "timeout: 50ms, "+oauth2Keys(login))
	err := c.Load(t.Context(), []string{"x"})[0].Err
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.True(t, load.RefusalOf(err).Excused)
}

func TestNoSecretInALinkIsShown(t *testing.T) {
	t.Parallel()
	const secret = "hun/ter+2=="
	for _, link := range []string{"?s=" + url.QueryEscape(secret), "?s=" + secret, "?" + url.QueryEscape(secret) + "=1", "?f[" + secret + "]=1", "?" + url.QueryEscape(secret), "/" + url.PathEscape(secret) + "/rows?p=2", "/rows;k=" + secret, "?state=" + url.QueryEscape(url.QueryEscape(secret))} {
		for _, handler := range []http.HandlerFunc{inTurn(`{"d":[],"next":"`+link+`"}`, "500"), withHeaders(inTurn("302", "500"), "Location: "+link)} {
			var shown []string
			def := define(t, serve(t, handler), `fields: raw, source: {url: "${URL}/rows?of={id}&s=${KEY:-`+secret+`}", rows: /d, paging: {next: /next}}`)
			got := outcomeOf(t, connect(t, def, func(cfg *Config) { cfg.OnPage = func(p Page) { shown = append(shown, p.URL) } }), "x")
			requireOutcome(t, "error: answered 500", got)
			require.Len(t, shown, 2)
			require.False(t, slices.ContainsFunc(append(shown, got), func(s string) bool { return strings.Contains(s, "hun") || strings.Contains(s, "ter+") }), "%s %s", shown, got)
		}
	}
}

func TestARepeatAnywhereInOnePageIsSeen(t *testing.T) {
	t.Parallel()
	const fields = `"note":"more than the start of a row","v":0.1`
	rows := newTable(3000, fields)
	for _, c := range []struct {
		last, want string
		calls      int // of two loads
	}{
		{`{"id":7,` + fields + "}", tenths(3001), 2},
		{rows[1500], "error: same /id came twice", 3},
		{strings.Replace(rows[1500], "row", "line", 1), tenths(3001), 3},
	} {
		client, calls := counted(t, replying("["+strings.Join(rows, ",")+","+c.last+"]"), "")
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
		require.Equal(t, c.calls, *calls, c.last)
	}
}

func TestAScrollIsFollowedWhereATotalWouldShowALostPage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		total, want string
		step        int
	}{
		{`"total":45,`, tenths(45), pageRows},
		{`"total":45,`, "error: /total is 45", 2 * pageRows},
		{`"total":45,`, "error: page 1 again", 0},
		{"", "error: needs total", pageRows},
	} {
		rows, at := newTable(45, `"v":0.1`), 0
		client, _ := counted(t, func(w http.ResponseWriter, r *http.Request) {
			if at += c.step; !r.URL.Query().Has("c") {
				at = 0
			}
			fmt.Fprintf(w, `{%s"cursor":"same","d":%s}`, c.total, rows.from(at))
		}, "rows: /d, "+byCursor)
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
	}
}

func TestAPageOfTheSizeAskedForNeedsProofOfItsEnd(t *testing.T) {
	t.Parallel()
	const byURL = `url: "${URL}/{id}?limit=3"`
	for _, c := range []struct {
		keys, want  string
		rows, calls int // calls of two loads
		links       bool
	}{
		{byURL, tenths(2), 2, 2, false},
		{byURL, "error: its 3 rows fill the page, as url shows", 9, 4, false},
		{byURL + ", paging: none", tenths(3), 9, 2, false},
		{byURL, tenths(3), 3, 3, true},
		{`url: "${URL}/{id}?size=3"`, tenths(3), 3, 4, false},
		{`url: "${URL}/{id}", body: {query: "{ orders(first: 3) { v } }"}`, "error: as body shows", 3, 2, false},
	} {
		calls := 0
		base := serve(t, func(w http.ResponseWriter, r *http.Request) {
			calls++
			size := min(param(r, "limit", c.rows), c.rows)
			if c.links && size < c.rows {
				w.Header().Set("Link", "<?page=2>; rel=next")
			}
			fmt.Fprint(w, newTable(size, `"v":0.1`).from(0))
		})
		client := connect(t, define(t, base, "fields: {n: {op: count}, sum: {op: sum, of: /v}}, source: {"+c.keys+"}"))
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
		require.Equal(t, c.calls, calls, c.keys)
	}
}

func TestNoSecretInAMembersNameIsShown(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{`url: "${URL}/{id}?k=${SECRET}"`, `url: "${URL}/{id}", headers: {X-Key: "Key ${SECRET}"}`, `url: "${URL}/{id}", auth: {bearer: "${SECRET}"}`} {
		for _, body := range []string{`{"hunter2":"revoked"}`, `{"d":[],"keys":{"hunter2":{"error":"revoked"}}}`} {
			def := define(t, serve(t, replying(body)), "fields: raw, source: {rows: /d, rows_optional: true, "+keys+"}")
			got := outcomeOf(t, connect(t, def), "x")
			requireOutcome(t, "error: /***", got)
			require.NotContains(t, got, "hunter2")
		}
	}
}

func TestAFilterThatAReplyRepeatsIsNoStatus(t *testing.T) {
	t.Parallel()
	def := define(t, serve(t, replying(`{"d":[],"filter":{"status":"pending"}}`)), `fields: {n: {op: count}}, source: {url: "${URL}/{id}?status=pending", rows: /d}`)
	require.Equal(t, "absent", outcomeOf(t, connect(t, def), "x"))
}
