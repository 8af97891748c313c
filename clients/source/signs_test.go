package source

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSignsInTheEnvelope(t *testing.T) {
	for members, want := range map[string]string{
		`"has_more":true`:                                 "error: /has_more says that there is more; add paging",
		`"HasMore":"true"`:                                "error: /HasMore",
		`"done":false`:                                    "error: /done",
		`"incomplete_results":true`:                       "error: /incomplete_results",
		`"next":"https://a.example/?page=2"`:              "error: use paging: {next: /next}",
		`"nextPageToken":"abc"`:                           "error: use paging: {cursor: {param: NAME, from: /nextPageToken}}",
		`"paging":{"next":{"after":"7"}}`:                 "error: /paging/next",
		`"paging":{"cursors":{"after":"7"}}`:              "error: /paging/cursors/after",
		`"anything":{"at":{"next_cursor":7}}`:             "error: /anything/at/next_cursor",
		`"links":[{"rel":"next","href":"/b"}]`:            "error: use paging: {next: /links}",
		`"offset":"itr7/rec9"`:                            "error: use paging: {cursor: {param: NAME, from: /offset}}",
		`"offset":"20"`:                                   tenths(1),
		`"offset":"+02:00"`:                               tenths(1),
		`"total":2`:                                       "error: /total is 2, and 1 rows were read",
		`"meta":{"count":"2"}`:                            "error: add total: none",
		`"@odata.count":2`:                                "error: /@odata.count",
		`"total":{"value":9,"relation":"eq"}`:             "error: /total is 9",
		`"meta":{"total_pages":2}`:                        "error: /meta/total_pages is 2",
		`"meta":{"current_page":1,"last_page":2}`:         "error: /meta/last_page is 2",
		`"_shards":{"total":3,"successful":2,"failed":1}`: "error: /_shards/",
		`"sources":{"total":3,"succeeded":2}`:             "error: /sources/succeeded",
		`"stats":{"failedPartitions":["a"]}`:              "error: /stats/failedPartitions",
		`"isPartialResponse":true`:                        "error: /isPartialResponse",
		`"terminated_early":true`:                         "error: /terminated_early",
		`"scan_complete":false`:                           "error: /scan_complete",
		`"moreInvoicesAvailable":"Y"`:                     "error: /moreInvoicesAvailable",
		`"meta":{"remaining":4}`:                          "error: /meta/remaining",
		`"more":"/statements?after=7"`:                    "error: use paging: {next: /more}",
		`"missing_shards":1`:                              "error: /missing_shards",
		`"numberMatched":2`:                               "error: /numberMatched is 2",
		`"facets":{"missing":3},"seats_remaining":4`:      tenths(1),
		`"partial":"yes"`:                                 "error: /partial",
		`"errors":[{"message":"Price not found"}]`:        "error: a failure at /errors",
		`"error":"the cache is empty"`:                    "error: a failure at /error",
		`"errcode":40001`:                                 "error: /errcode",
		`"_shards":{"total":3,"successful":3,"skipped":1,"failed":0},"timed_out":false`: tenths(1),
		`"errcode":0,"errmsg":"ok","quota_remaining":9,"hasPreviousPage":true`:          tenths(1),
		`"nextSyncToken":"a","next_billing_date":"2027-01-01","total_price":9`:          tenths(1),
		`"account":{"id":7,"failed_logins":3},"allow_partial_results":true`:             tenths(1),
		`"limit":1`:                                                    "error: fill the page",
		`"error":"secret"`:                                             "error: a failure at /error",
		`"errors":[{"message":"secret"}]`:                              "error: a failure at /errors",
		`"success":false`:                                              "error: a failure at /success",
		`"status":"error"`:                                             "error: a failure at /status",
		`"error":null,"error":{"code":1}`:                              "error: a failure at /error",
		`"error":null,"errors":[ ],"success":true`:                     tenths(1),
		`"error":{},"errors":"","status":"ok"`:                         tenths(1),
		`"error":false,"errors":0`:                                     tenths(1),
		`"has_more":false,"next_cursor":"abc"`:                         tenths(1),
		`"next":null,"next_cursor":"","limit":1`:                       tenths(1),
		`"total":1,"limit":1,"pages":1`:                                tenths(1),
		`"total":99.5,"limit":50`:                                      tenths(1),
		`"header":{"error":"secret"}`:                                  "error: a failure at /header/error",
		`"header":{"success":false}`:                                   "error: a failure at /header/success",
		`"stats":{"errorCount":2}`:                                     "error: a failure at /stats/errorCount",
		`"stats":{"errorCount":0},"error":{"code":0,"message":"OK"}`:   tenths(1),
		`"error":{"code":0,"message":"secret"}`:                        "error: a failure at /error",
		`"moreResults":"MORE_RESULTS_AFTER_LIMIT"`:                     "error: /moreResults says that there is more",
		`"batch":{"moreResults":"NOT_FINISHED"}`:                       "error: /batch/moreResults says that there is more",
		`"moreResults":"NO_MORE_RESULTS","more_info":"see the manual"`: tenths(1),
		`"state":"incomplete"`:                                         "error: a failure at /state",
		`"header":{"status":"error"}`:                                  "error: a failure at /header/status",
		`"warnings":["The results were truncated"]`:                    "error: a failure at /warnings",
		`"id":7,"status":"failed","timeout":30`:                        tenths(1),
		`"UnprocessedKeys":{"t":[1]}`:                                  "error: /UnprocessedKeys",
		`"next_seq":17`:                                                "error: add ignore: [/next_seq]",
		`"nextPage":-1`:                                                tenths(1),
		`"customer":{"id":7,"total":500,"next":"x","error":1}`:         tenths(1),
		`"included":[{"has_more":true,"total_count":9}]`:               tenths(1),
	} {
		t.Run(members, func(t *testing.T) {
			const rows = `"d":[{"v":0.1,"has_more":true,"total":9,"error":"x","next":"/y"}]`
			for _, body := range []string{"{" + members + "," + rows + "}", "{" + rows + "," + members + "}"} {
				got := outcomeOf(t, connect(t, summing(t, serve(t, replying(body)), "rows: /d")), "x")
				requireOutcome(t, want, got)
				require.NotContains(t, got, "secret")
			}
		})
	}
}

func TestSignsInHeaders(t *testing.T) {
	for header, want := range map[string]string{
		"X-Total-Count: 2":           "error: X-Total-Count is 2",
		"X-WP-Total: 2":              "error: X-Wp-Total is 2",
		"Content-Range: items 0-0/2": "error: Content-Range is 2",
		"Content-Range: 0-0/*":       "error: {offset: {param: offset}}",
		"X-Next-Page: 2":             "error: X-Next-Page",
		"Sforce-Locator: MTAw":       "error: from: Sforce-Locator",
		"Sforce-Locator: null":       tenths(1),
		"Next-Range: ]7..; max=1":    "error: from: Next-Range",
		"CB-AFTER: 7":                "error: from: Cb-After",
		"X-Acme-Total-Count: 2":      "error: X-Acme-Total-Count is 2",
		"X-Query-Count: 7":           tenths(1),
		"X-Cache-Hits: 7":            tenths(1),
		"X-Next-Cache-Tags: a":       tenths(1),
		"Retry-After: 7":             tenths(1),
		"X-Total-Count: 1":           tenths(1),
		"Content-Range: 0-0/1":       tenths(1),
		"X-Next-Page: ":              tenths(1),
	} {
		name, value, _ := strings.Cut(header, ": ")
		requireOutcome(t, want, outcomeOf(t, connect(t, summing(t, serve(t, replying(`[{"v":0.1}]`, name, value)), "")), "x"))
	}
}

func TestOnlyAProofIsAnAbsence(t *testing.T) {
	for _, c := range []struct{ body, keys, want string }{
		{`{"d":[]}`, "", "absent"},
		{`{"total":0}`, "", "absent"},
		{`{"d":null}`, "rows_optional: true", "absent"},
		{"404", "absent_on: [404]", "absent"},
		{"404", "", "error: add absent_on: [404]"},
		{`{"d":null}`, "", "error: add rows_optional"},
		{`{"data":[A]}`, "", "error: nothing at /d; if its rows are at /data"},
		{`{"data":[A],"total":1}`, "rows_optional: true, ignore: [/data]", "error: /total is 1"},
		{`{"d":{"v":1}}`, "", "error: no array at /d"},
		{`{"d":[],"total":5}`, "", "error: /total is 5"},
		{`{"d":null,"error":{"code":1}}`, "rows_optional: true", "error: a failure at /error"},
		{`{"Fault":{"Error":[{"code":"3100"}]}}`, "rows_optional: true", "error: a failure at /Fault"},
		{`{"message":"Try later"}`, "rows_optional: true", "error: a message at /message"},
		{`{"message":"No records found"}`, "rows_optional: true", "absent"},
		{`{"d":[],"status":"REQUEST_DENIED"}`, "", "error: a failure at /status"},
		{`{"message":"Access token not found"}`, "rows_optional: true", "error: a message at /message"},
		{`{"message":"Customer not found"}`, "rows_optional: true", "absent"},
		{`{"Note":"Come back tomorrow"}`, "rows_optional: true", "error: a message at /Note"},
		{`{"Information":"This key is for demos"}`, "rows_optional: true", "error: a message at /Information"},
		{`{"d":[],"error":"index_not_found_exception"}`, "", "error: a failure at /error"},
		{`{"d":[],"retCode":10002,"retMsg":"invalid request"}`, "", "error: a failure at /retMsg"},
		{`{"d":[],"status":false}`, "", "error: a failure at /status"},
		{`{"d":[],"message":"Referrals listed"}`, "", "absent"},
		{`{"d":[],"code":503}`, "", "error: a failure at /code"},
		{`{"status":"pending"}`, "rows_optional: true", "error: a failure at /status"},
		{`{"d":[],"status":"IN_PROGRESS"}`, "", "error: a failure at /status"},
		{`{"d":null,"status":"warming"}`, "rows_optional: true", "error: /status does not say that all is well"},
		{`{"d":null,"status":"warm"}`, "rows_optional: true, require: {/status: warm}", "absent"},
		{`{"status":"ok","page":1}`, "rows_optional: true", "absent"},
		{`{"d":[],"status":"active"}`, "", "absent"},
		{`{"__type":"AccessException"}`, "rows_optional: true", "error: /__type in place of its rows"},
		{`{"retry_in":30}`, "rows_optional: true", "error: /retry_in in place of its rows"},
		{`{"data":[A]}`, "rows_optional: true", "error: if its rows are at /data"},
		{`{"d":[],"Ack":"Failure"}`, "", "error: a failure at /Ack"},
		{`{"d":[],"code":40001}`, "", "error: a failure at /code"},
		{`{"took":3}`, "rows_optional: true, ignore: [/took]", "absent"},
		{`{"took":3,"d":null}`, "rows_optional: true", "absent"},
		{`{"name":"Ada","customer":"x"}`, "rows_optional: true", "absent"},
		{`{"d":[],"status":{"code":500}}`, "", "error: a failure at /status/code"},
		{`{"d":[],"db_error":"gone"}`, "", "error: a failure at /db_error"},
		{`{"d":[],"messages":[{"type":"ERROR"}]}`, "", "error: a failure at /messages"},
		{`{"d":{}}`, "rows_optional: true", "absent"},
		{`"unavailable"`, "rows_optional: true", "error: nothing at /d"},
		{`[A]`, "rows_optional: true", "error: remove rows"},
		{`{"d":[`, "", "error: cut off"},
		{``, "", "error: is empty"},
		{`<html>Log in</html>`, "", "error: it is HTML"},
	} {
		t.Run(c.body, func(t *testing.T) {
			requireOutcome(t, c.want, outcomeOf(t, connect(t, summing(t, serve(t, inTurn(c.body)), "rows: /d, "+c.keys)), "x"))
		})
	}
}

func TestOptionalRowsNeedTheirParent(t *testing.T) {
	for _, c := range []struct{ body, keys, want string }{
		{`{"QueryResponse":{}}`, "", "absent"},
		{`{"Problem":{"Code":[1]}}`, "", "error: has no /QueryResponse"},
		{`{"QueryResponse":"later"}`, "", "error: has no /QueryResponse"},
		{`{"kind":"list"}`, "require: {/kind: list}", "absent"},
	} {
		client, _ := counted(t, replying(c.body), "rows: /QueryResponse/Invoice, rows_optional: true, "+c.keys)
		requireOutcome(t, c.want, outcomeOf(t, client, "x"))
	}
}

func TestAParentThatTurnsNullIsNoEnd(t *testing.T) {
	pages := inTurn(`{"data":{"shop":{"d":[A],"cursor":"a"}}}`, `{"data":{"shop":null}}`)
	client, _ := counted(t, pages, "rows: /data/shop/d, rows_optional: true, paging: {cursor: {param: c, from: /data/shop/cursor}}")
	requireOutcome(t, "error: /data/shop held the rows", outcomeOf(t, client, "x"))
}

func TestRawValues(t *testing.T) {
	for _, c := range []struct {
		keys, want string
		bodies     []string
	}{
		{"", `{"a":1.50,"b":"\u00e9 <"}`, []string{"{ \"a\": 1.50,\n \"b\": \"\\u00e9 <\" }\n"}},
		{"", `[]`, []string{`[ ]`}},
		{"", `7`, []string{`7`}},
		{"", `{"total":500,"status":"error","items":[1]}`, nil},
		{"", `{"done":false,"next":"ship","pages":320,"more":true}`, nil},
		{"", `{"items":[1],"total_count":1,"has_more":false}`, nil},
		{"", `{"error":{"code":0,"message":""},"success":null,"error_count":2,"tests":{"total":9,"successful":8,"failed":1}}`, nil},
		{"", `{"passed":5,"failed":1,"total_errors":2}`, nil},
		{"ignore: [/error, /success]", `{"error":"timeout","success":false}`, nil},
		{"", "error: add ignore: [/success]", []string{`{"success":false}`}},
		{"", "error: /_shards/", []string{`{"_shards":{"total":3,"successful":2,"failed":1}}`}},
		{"rows: /d", `{"total":9,"error":"x"}`, []string{`{"d":{"total":9,"error":"x"}}`}},
		{"rows: /d, paging: {next: /next}", `[1,2,3]`, []string{`{"d":[1,2],"next":"?2"}`, `{"d":[3]}`}},
		{"", "error: /has_more", []string{`{"d":[1],"has_more":true}`}},
		{"", "error: /next", []string{`{"d":[1],"next":"/rows?page=2"}`}},
		{"", "error: /total_count is 2", []string{`{"d":[1],"total_count":2}`}},
		{"", "error: /total is 3", []string{`{"d":[1],"total":3,"limit":30}`}},
		{"", "error: a failure at /error", []string{`{"error":"down"}`}},
		{"", "error: absence", []string{`"not_present"`}},
		{"", "error: nothing at the top level", []string{`null`}},
		{"", "error: UTF-8", []string{"[\"\xff\"]"}},
		{"", "error: over 256 KB", []string{`["` + strings.Repeat("x", 256<<10) + `"]`}},
		{"rows: /d, paging: {next: /next}", "error: joined only if", []string{`{"d":{},"next":"?2"}`}},
	} {
		if c.bodies == nil {
			c.bodies = []string{c.want}
		}
		def := define(t, serve(t, inTurn(c.bodies...)), `fields: raw, source: {url: "${URL}/{id}", `+c.keys+"}")
		requireOutcome(t, c.want, outcomeOf(t, connect(t, def), "x"))
	}
}

// FuzzReply checks that no reply gives a value unless it is valid JSON, nor a value that is not.
func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"d":[{"id":1,"v":"1.5","k":"a"},{"id":2,"v":2e3,"k":null}],"meta":{"total":2,"next":{"href":""}},"links":[{"rel":"x"}]}`))
	f.Add([]byte(`{"d":{"cursor":{"next":[]}},"error":[]}`))
	var reply []byte
	var clients []*Client
	for _, text := range []string{
		`source: {url: "${URL}/{id}", rows: /d, row_key: /id, paging: {cursor: {param: c, from: /c}}}, fields: {s: {op: avg, of: /v, by: /k}, d: {op: distinct, of: /k, where: {/v: 1.5}}}`,
		`source: {url: "${URL}/{id}", rows: /d, paging: {next: /meta/next}}, fields: raw`,
		`source: {url: "${URL}/{id}"}, fields: raw`,
	} {
		clients = append(clients, connect(f, define(f, "http://source.invalid", text), answering(func(*http.Request) io.Reader { return bytes.NewReader(reply) })))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply = body
		for _, c := range clients {
			r := c.Load(t.Context(), []string{"x"})[0]
			if r.Err == nil {
				require.True(t, json.Valid(bytes.TrimPrefix(body, []byte("\uFEFF"))))
				require.True(t, r.Value == nil || json.Valid(r.Value))
			}
		}
	})
}
