package definition

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func parse(text string) (*File, error) {
	return Parse("conf/a.yaml", []byte(text), func(name string) (string, bool) {
		value, ok := map[string]string{"BASE": "https://shop.example/", "SECRET": "hunter2", "TRICKY": "a\nb: {c}, #d"}[name]
		return value, ok
	})
}

// The added text of each is on line 6.
func withFields(fields string) string {
	return "service: s\naggregates:\n  a:\n    source: {url: 'http://h/{id}'}\n    fields:\n      " + fields
}

func withSource(line string) string {
	return "service: s\naggregates:\n  a:\n    fields: raw\n    source:\n      " + line + "\n      url: http://h/{id}"
}

func withURL(url string) string {
	return "service: s\naggregates:\n  a:\n    fields: raw\n    source:\n      url: " + url
}

func withLine(line string) string {
	return "service: s\naggregates:\n  a:\n    source: {url: 'http://h/{id}', auth: service-jwt}\n    fields: {n: {op: count}}\n    " + line
}

// shapeFaults are those that the schema finds too.
var shapeFaults = map[string]string{
	withFields("n: {op: total}"):                             `aggregates.a.fields.n.op: "total" is not valid; use one of count, sum`,
	withFields("n: {op: sum}"):                               "of is missing; add, for example, of: /total",
	withFields("n: {op: sum, of: total}"):                    `start each step with "/"`,
	withFields("n: {op: sum, off: /v}"):                      "n.off: unknown key; the keys here are op, of, times",
	withFields("n: {op: sum, of: /v, round: -1}"):            "a whole number from 0 to 100",
	withFields("n: {op: count, where: {/v: {above: 1}}}"):    "the keys here are gt, gte, lt, lte, not",
	withFields("n: {op: count, where: {/v: {gt: paid}}}"):    "is not a number or a time",
	withFields("n: {op: count, where: {/v: {gt: now-1M}}}"):  "units: s, m, h, d, w",
	withFields("n: {op: count, where: {/v: {}}}"):            "is empty",
	withFields("n: {op: count, top: 3}"):                     "by is missing",
	withLine("webhook: {verify: none, secret: s, ids: /id}"): "use one of stripe, github, shopify, standard",
	withLine("webhook: {verify: stripe, ids: /id}"):          "secret is missing",
	withLine("webhook: {verify: stripe, secret: s}"):         "ids is missing",
	withFields("n: {op: count, where: {v: 1}}"):              "not a JSON Pointer",
	withFields("n: {op: count, where: {/v: []}}"):            "the list is empty",
	withFields("n: count"):                                   "must be a mapping",
	withSource("timeout: 15"):                                "with its unit",
	withSource("rate: 50"):                                   "such as 50/s",
	withSource("auth: hunter2"):                              "use none, service-jwt",
	withSource("auth: {bearer: a, basic: {username: b}}"):    "keep one",
	withSource("paging: link"):                               "a Link header needs no rule",
	withSource("paging: {page: {param: p}}"):                 "start: 1, or 0",
	withSource("paging: {cursor: {param: c}}"):               "last_row: /id",
	withSource("absent_on: [500]"):                           "from 200 to 499",
	withSource(`body: '{"a": 1}'`):                           "without quotes around it",
	withSource("ignore: [error]"):                            `start each step with "/"`,
	withSource("paging: {offset: {param: a, header: X-A}}"):  "keep one",
	withSource("rows:"):                                      "needs a single value",
	withURL("shop.example/{id}"):                             "not an http:// or https:// URL",
	withLine("ttl: 1d"):                                      "5m or 24h",
	withLine("refresh: stale"):                               "invalidate, keep",
	withLine("concurrency: 0"):                               "from 1 to 10000",
	withLine("sweep: {schedule: '@daily'}"):                  "url is missing",
	"#\n#\n#\nservice: s\naggregates:\n  a_b: {fields: raw, source: {url: 'http://h/{id}'}}":   `with no "_"`,
	"#\n#\n#\nservice: s\naggregates:\n  queue: {fields: raw, source: {url: 'http://h/{id}'}}": "own keys",
}

var meaningFaults = map[string]string{
	withFields("n: {op: count, times: /q}"):                                             "no effect on a count",
	withFields("n: {op: count, where: {/v: {gt: 1, gte: 2}}}"):                          "keep one",
	withFields("n: {op: count, where: {/v: {gt: 1, lt: now}}}"):                         "one limit is a number",
	withFields("n: {op: count, where: {/v: {gt: '2026-12-05 09:00:00'}}}"):              "without Z or an offset",
	withFields("n: {op: count, where: {/v: {gt: now-99999w}}}"):                         "over 200 years",
	withLine(`webhook: {verify: github, secret: ["${NONE:-}", " "], ids: /id}`):         "anyone could sign",
	withLine(`webhook: {verify: standard, secret: "${SECRET}", ids: /id}`):              "whsec_ and then base64",
	withSource("quota: shop"):                                                           "define it at the top",
	withSource("quota: shoq") + "\nquotas: {shop: 1/s}":                                 "use one of the file's quotas: shop",
	withSource("quota: shop") + "\n      rate: 1/s\nquotas: {shop: 1/s}":                "cannot be combined with rate",
	strings.TrimRight(withLine(""), " ") + "quotas: {shop: 1/s}":                        "limits nothing",
	withFields("id: {op: count}"):                                                       "rename the id with id_field",
	withFields("n: {op: count, round: 2}"):                                              "no effect on a count",
	withFields("n: {op: count, where: {/v: “paid”}}"):                                   "curly quotes",
	withSource("absent_on: [429]"):                                                      "does not prove an id absent",
	withSource("headers: {Cache-Control: x}"):                                           "sets this header itself",
	withSource(`headers: {X-Key: "${TRICKY}"}`):                                         "line break",
	withSource(`headers: {X-Of: "{customer}"}`):                                         "placeholder that is not filled in",
	withSource(`headers: {Host: "{id}.h"}`):                                             "cannot go in the host",
	withSource(`body: {query: '{ customer(id: "{id}") { name } }'}`):                    "never written into a query's text",
	withSource(`body: {of: {id}}`):                                                      `put quotes around "{id}"`,
	withSource(`body: {of: "{ids}"}`):                                                   "{ids} is not filled in",
	withSource(`body: &a {of: *a}`):                                                     "nests over 64",
	withSource("paging: {offset: {into: /from}}"):                                       "add body, or use param",
	withSource("throttled_on: [200]"):                                                   "every good reply",
	withLine(`sweep: {url: "http://h/", body: {a: 1}, paging: {offset: {into: /a/b}}}`): "body has something else there",
	withSource("timeout: ${SECRET}"):                                                    `"${SECRET}" is not valid`,
	withURL("${MISSING}/{id}"):                                                          "MISSING is not set; set it, or give a default",
	withURL("http://h/orders"):                                                          "has no {id}",
	withURL("http://h/{customer}"):                                                      "placeholder that is not filled in",
	withURL("http://h/{ids}"):                                                           "{ids} together with bulk",
	withURL("http://{id}.h/"):                                                           "cannot go in the host",
	withURL("http://me:${SECRET}@h/{id}"):                                               "move them to auth",
	withURL("http://h/{id}#x"):                                                          "%23",
	withURL("http://h/{id}?off=5%"):                                                     "%25",
	withLine("fields: raw"):                                                             "already set on line 5",
	withLine("version: 2"):                                                              "add keys: versioned",
	withLine("max_stale: 1s\n    batch_delay: 2s"):                                      "must exceed batch_delay",
	withLine("sweep: {url: 'http://other/all'}"):                                        "not sent to another origin",
	withLine("sweep: {url: 'http://h/all', schedule: 'TZ=UTC'}"):                        "five cron fields",
	withLine("sweep: {url: 'http://h/all', schedule: '0 0 30 2 *'}"):                    "never fires",
}

func TestFaultsGiveTheLineAndTheFix(t *testing.T) {
	for _, faults := range []map[string]string{shapeFaults, meaningFaults} {
		for text, want := range faults {
			_, err := parse(text)
			require.ErrorContains(t, err, want, text)
			require.Regexp(t, `^conf/a.yaml:6: [^\n]+$`, err.Error(), text)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestFaultsOfTheWholeFile(t *testing.T) {
	laughs := "service: s\naggregates:\n  a0: &a0 {ttl: 1s}\n"
	for n := 1; n < 30; n++ {
		laughs += fmt.Sprintf("  a%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", n, n-1)
	}
	for text, want := range map[string]string{
		"# nothing\n":                         "the file is empty",
		"service: s\n\taggregates: {}":        "indent with spaces",
		withLine("sweep: {url: ${BASE}/all}"): "put quotes around",
		withLine("ttl: 1s\n   empty: zero"):   "line 7: did not find expected key; check the indentation",
		withLine("\n---\na: 1"):               "second document",
		"service:\u00a0s\naggregates: {}":     "line 1 has a no-break space",
		"```yaml\nservice: s\n```":            "remove the ```",
		"// saved\n{\n\"service\": \"s\"}":    "remove the comments",
		"service: caf\xe9":                    "save the file as UTF-8",
		withLine("ttl: 1\n    empty: no"):     "24h\nconf/a.yaml:7: ",
		"service: s\naggregates: &a {<<: *a}": "must be a mapping",
		laughs:                                "a.yaml:",
		strings.Repeat("#", MaxFileBytes+1):   "over 4 MiB",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, want)
	}
}

const fullFile = `
service: billing
keys: versioned
aggregates:
  spend: &spend
    source:
      url: ${BASE}/orders?customer={id}&q[x]=a b
      auth: {basic: {username: "${USER:-recalc}", password: "${TRICKY}"}}
      rows: /data
      paging: {next: /links/next, total: /count}
      rate: 600/m
      timeout: 2m
      ca_file: ca.pem
    fields: {orders: {op: count}}
    batch_delay: 0
    sweep: {url: "${BASE}customers", rows: /data, id: /id}
  again:
    <<: *spend
    version: 3
`

func TestAFileIsReadAsWritten(t *testing.T) {
	for _, text := range []string{fullFile, "\uFEFF" + strings.ReplaceAll(fullFile, "\n", "\r\n"), "---" + fullFile + "---\n"} {
		file, err := parse(text)
		require.NoError(t, err)
		spend, again := file.Aggregates[0], file.Aggregates[1]
		require.Equal(t, "https://shop.example/orders?customer=a%2Fb&q%5Bx%5D=a%20b", spend.Source.URL.For("a/b").String())
		require.Equal(t, &Basic{"recalc", "a\nb: {c}, #d"}, spend.Source.Auth.Basic)
		require.Equal(t, []any{10.0, Place("/count"), "conf/ca.pem", new(time.Duration), 2 * time.Minute},
			[]any{spend.Source.Rate, spend.Source.Total, spend.Source.CAFile, spend.BatchDelay, spend.LoadTimeout})
		require.Equal(t, []any{spend.Source.Auth, spend.Source.Paging}, []any{spend.Sweep.Auth, spend.Sweep.Paging})
		require.Equal(t, []any{1, 3, spend.Fields}, []any{spend.Version, again.Version, again.Fields})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fullFile)
	for text := range shapeFaults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(text)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "conf/a.yaml:"), err)
			return
		}
		for _, def := range file.Aggregates {
			u := def.Source.URL.For("@other/?")
			again, err := u.Parse(u.String())
			require.NoError(t, err)
			require.True(t, def.Source.URL.SameOrigin(again))
		}
	})
}

func TestJSONMayEscapeAnyCharacter(t *testing.T) {
	file, err := parse(`{"service": "s", "aggregates": {"a": {"fields": "raw", "source": {"url": "http:\/\/a.example\/{id}", "body": ["\ud83d\ude00 \\ud83d\\ude00"]}}}}`)
	require.NoError(t, err)
	require.JSONEq(t, `["😀 \\ud83d\\ude00"]`, string(file.Aggregates[0].Source.Body.Append(nil, nil, nil)))
}
