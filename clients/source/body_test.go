package source

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// recording answers with one body after another, and keeps each request as its method, URL and body.
func recording(requests *[]string, bodies ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, bodies[min(len(*requests), len(bodies)-1)])
		*requests = append(*requests, fmt.Sprint(r.Method, " ", r.RequestURI, " ", string(body), r.Header.Get("X-Of")))
	}
}

func TestWhatACallSends(t *testing.T) {
	t.Parallel()
	const text = `a"b/ ø&`
	for _, c := range []struct {
		keys string
		ids  []string
		want string
	}{
		{`body: {query: "query($c: ID!) { c(id: $c) {id} d { ids } }", variables: {c: "{id}"}}`, []string{text},
			`POST / {"query":"query($c: ID!) { c(id: $c) {id} d { ids } }","variables":{"c":"a\"b/ ø&"}}`},
		{`body: {query: "{id}", n: 1.50, s: "7", zip: 01234, on: True, day: 2026-01-02, none: null, list: [], of: {}, key: "${SECRET}"}`, []string{"7"},
			`POST / {"query":"7","n":1.50,"s":"7","zip":"01234","on":true,"day":"2026-01-02","none":null,"list":[],"of":{},"key":"hunter2"}`},
		{`body: [{q: "customer:{id}"}, "{id:number}"]`, []string{"-7"}, `POST / [{"q":"customer:-7"},-7]`},
		{`body: {of: "{ids}"}, bulk: {id: /of}`, []string{"a,b", text}, `POST / {"of":["a,b","a\"b/ ø&"]}`},
		{`body: {of: "{ids:number}"}, bulk: {id: /of}`, []string{"1", "9007199254740993"}, `POST / {"of":[1,9007199254740993]}`},
		{`headers: {X-Of: "{id}"}`, []string{text}, `GET / ` + text},
		{`headers: {X-Of: "in {ids}"}, bulk: {id: /of}`, []string{"a", "b"}, `GET / in a,b`},
	} {
		var requests []string
		outcomes(t, connect(t, define(t, serve(t, recording(&requests, "[]")), `fields: raw, source: {url: "${URL}", `+c.keys+"}")), c.ids...)
		require.Equal(t, c.want, requests[0])
	}
}

func TestAnIDThatWouldChangeTheRequestIsNotSent(t *testing.T) {
	t.Parallel()
	for keys, id := range map[string]string{
		`body: {q: "customer:{id}"}`: "a OR b",
		`body: {q: "{id:number}"}`:   `1,"all":true`,
		`headers: {X-Of: "{id}"}`:    "a\r\nX-All: 1",
	} {
		var requests []string
		c := connect(t, define(t, serve(t, recording(&requests, "[]")), `fields: raw, source: {url: "${URL}", `+keys+"}"))
		requireOutcome(t, "error: ", outcomeOf(t, c, id))
		require.Empty(t, requests)
	}
}

func TestEveryStyleWritesIntoTheBody(t *testing.T) {
	t.Parallel()
	for paging, want := range map[string][2]string{
		"{cursor: {into: /v/after, from: /cursor}}": {`/ {"of":"x","at":0,"v":{}}`, `/ {"of":"x","at":0,"v":{"after":{"key":"a\"b"}}}`},
		"{cursor: {into: /after, last_row: /sort}}": {`/ {"of":"x","at":0}`, `/ {"of":"x","at":0,"after":[9007199254740993,"a"]}`},
		"{cursor: {into: /at, last_row: /id}}":      {`/ {"of":"x","at":0}`, `/ {"of":"x","at":7}`},
		"{page: {into: /at, start: 1}}":             {`/ {"of":"x","at":1}`, `/ {"of":"x","at":2}`},
		"{offset: {into: /at}}":                     {`/ {"of":"x","at":0}`, `/ {"of":"x","at":1}`},
		"{offset: {param: o}}":                      {`/?o=0 {"of":"x","at":0}`, `/?o=1 {"of":"x","at":0}`},
		"{next: /link}":                             {`/ {"of":"x","at":0}`, `/b {"of":"x","at":0}`},
	} {
		var requests []string
		base := serve(t, recording(&requests, `{"d":[{"id":7,"sort":[9007199254740993,"a"]}],"cursor":{"key":"a\"b"},"link":"/b"}`, `{"d":[]}`))
		c := connect(t, define(t, base, `fields: {n: {op: count}}, source: {url: "${URL}", body: {of: "{id}", at: 0}, rows: /d, paging: `+paging+"}"))
		require.Equal(t, `{"id":"x","n":1}`, outcomeOf(t, c, "x"), paging)
		require.Equal(t, []string{"POST " + want[0], "POST " + want[1]}, requests)
	}
}

func TestASweepWithABody(t *testing.T) {
	t.Parallel()
	var requests []string
	base := serve(t, recording(&requests, `{"d":["a"],"c":"1"}`, `{"d":["b"]}`))
	ids, err := listed(t, connect(t, define(t, base, `fields: raw, source: {url: "${URL}", headers: {X-Of: "{id}"}},
	    sweep: {url: "${URL}", body: {query: "{ all {id} }"}, rows: /d, paging: {cursor: {into: /variables/after, from: /c}}}`)))
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, ids)
	require.Equal(t, `POST / {"query":"{ all {id} }","variables":{"after":"1"}}`, requests[1])
}

func TestGraphQLErrors(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		`{"data":{"c":{"orders":[A]}},"errors":[{"message":"hunter2","locations":[{"line":3}]}]}`:           "error: a failure at /errors, for line 3 of the query",
		`{"data":{"c":{"orders":[A,null]}},"errors":[{"message":"hunter2"}]}`:                               "error: ",
		`{"errors":[{"message":"Cannot query field \"x\" on type \"Order\"."}]}`:                            `error: Cannot query field "x"`,
		`{"data":{"c":null},"errors":[{"message":"hunter2"}]}`:                                              "error: a failure at /errors",
		`{"errors":[{"message":"Variable \"$c\" got invalid value \"hunter2\"; Int cannot represent it"}]}`: `error: write "{id:number}"`,
		`{"data":null}`:       "error: has no /data/c",
		`{"data":{"c":null}}`: "absent",
	} {
		c, _ := counted(t, inTurn(body), "rows: /data/c/orders, rows_optional: true")
		got := outcomeOf(t, c, "x")
		requireOutcome(t, want, got)
		require.NotContains(t, got, "hunter2")
	}
}
