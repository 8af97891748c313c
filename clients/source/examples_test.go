package source

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/definition"
)

// connection imitates a GraphQL server with one Relay connection. The reply is
// shape, with the connection in place of its %s.
func connection(shape, variable string, size int) func(table, http.ResponseWriter, *http.Request) {
	return func(t table, w http.ResponseWriter, r *http.Request) {
		var body struct {
			Query     string
			Variables map[string]any
		}
		if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&body) != nil || !strings.Contains(body.Query, fmt.Sprint("first: ", size)) {
			http.Error(w, "not a query", http.StatusBadRequest)
			return
		}
		if id := fmt.Sprint(body.Variables[variable]); id != "7" {
			t = nil
		}
		at := 0
		if after, ok := body.Variables["after"].(string); ok {
			_, _ = fmt.Sscanf(after, "cursor:%d", &at)
		}
		fmt.Fprintf(w, shape, fmt.Sprintf(`{"totalCount":%d,"nodes":%s,"pageInfo":{"endCursor":"cursor:%d","hasNextPage":%t}}`, len(t), t.from(at), at+pageRows, at+pageRows < len(t)))
	}
}

func elasticsearch(t table, w http.ResponseWriter, r *http.Request) {
	var body struct {
		Query       struct{ Terms struct{ Customer []string } }
		SearchAfter json.RawMessage `json:"search_after"`
	}
	after := []int{-1}
	if json.NewDecoder(r.Body).Decode(&body) != nil || string(body.SearchAfter) == "null" || !slices.Contains(body.Query.Terms.Customer, "7") {
		http.Error(w, "not a search", http.StatusBadRequest)
		return
	}
	_ = json.Unmarshal(body.SearchAfter, &after)
	var hits table
	for i, row := range t {
		hits = append(hits, fmt.Sprintf(`{"_index":"orders","_id":"%d","_score":null,"_source":%s,"sort":[%[1]d]}`, i, row))
	}
	fmt.Fprintf(w, `{"took":3,"timed_out":false,"_shards":{"total":3,"successful":3,"skipped":0,"failed":0},"hits":{"total":{"value":%d,"relation":"eq"},"max_score":null,"hits":%s}}`,
		len(t), hits.from(after[0]+1))
}

var byPost = map[string]func(table, http.ResponseWriter, *http.Request){
	"shopify": connection(`{"data":{"customer":{"orders":%s}},"extensions":{"cost":{"requestedQueryCost":35,"actualQueryCost":9,`+
		`"throttleStatus":{"maximumAvailable":2000.0,"currentlyAvailable":1991,"restoreRate":100.0}}}}`, "customer", 250),
	"github-graphql": connection(`{"data":{"repository":{"pullRequests":%s}}}`, "name", 100),
	"postgraphile":   connection(`{"data":{"lines":%s}}`, "seller", 500),
	"elasticsearch":  elasticsearch,
}

func example(t *testing.T, name, base string) *definition.Definition {
	path := "../../examples/aggregates/" + name + ".yaml"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	login := serve(t, replying(`{"access_token":"t"}`, "Content-Type", "application/json"))
	file, err := definition.Parse(path, text, func(name string) (string, bool) {
		return either(name == "TOKEN_URL", login, either(strings.HasSuffix(name, "_URL"), base, "value")), true
	})
	require.NoError(t, err)
	require.Equal(t, base, file.Aggregates[0].Source.URL.Origin())
	return file.Aggregates[0]
}

func TestExampleFilesWorkOnTheirAPIs(t *testing.T) {
	t.Parallel()
	const charge = `"customer":"7","status":"succeeded","amount":100,"currency":"eur",`
	// Each has 25 rows of its first kind, and one of each other.
	examples := map[string]struct {
		want string
		rows []string
	}{
		"github": {`"issues":25,"pullRequests":1,"comments":51,"authors":2`,
			[]string{`"comments":2,"user":{"login":"ada"}`, `"comments":1,"user":{"login":"bo"},"pull_request":{"url":"u"}`}},
		"github-graphql": {`"open":26,"drafts":1,"linesAdded":51,"authors":1`,
			[]string{`"isDraft":false,"additions":2,"author":{"login":"ada"}`, `"isDraft":true,"additions":1,"author":null`}},
		"stripe": {`"charges":26,"captured":{"eur":2580},"refunded":{"eur":30}`, []string{charge + `"captured":true,"amount_captured":100,"amount_refunded":0`,
			charge + `"captured":true,"amount_captured":80,"amount_refunded":30`, charge + `"captured":false,"amount_captured":0,"amount_refunded":100`}},
		"shopify": {`"orders":25,"paid":{"EUR":497.5}`, []string{`"test":false,"netPaymentSet":{"shopMoney":{"amount":"19.9","currencyCode":"EUR"}}`,
			`"test":true,"netPaymentSet":{"shopMoney":{"amount":"5.0","currencyCode":"EUR"}}`}},
		"elasticsearch": {`"orders":25,"revenue":{"EUR":2.5}`, []string{`"customer":"7","total":0.1,"currency":"EUR"`}},
		"postgraphile": {`"orders":2,"revenue":{"EUR":7.5,"USD":2},"lastOrder":"2999-01-01T00:00:00+00:00","last30Days":1,"best":[{"key":"a","value":75},{"key":"b","value":1}]`, []string{
			`"sku":"a","price":"0.10","quantity":3,"order":{"id":1,"currency":"EUR","placedAt":"2020-01-01T00:00:00+00:00"}`,
			`"sku":"b","price":"2.00","quantity":1,"order":{"id":2,"currency":"USD","placedAt":"2999-01-01T00:00:00+00:00"}`}},
		"django":      {`"orders":25,"revenue":497.5,"largest":19.9`, []string{`"customer":7,"total":"19.90"`}},
		"jsonapi":     {`"articles":25,"meanWords":700`, []string{`"attributes":{"words":700}`}},
		"odata":       {`"freight":{"France":809.5}`, []string{`"Freight":32.38,"ShipCountry":"France"`}},
		"spring":      {`"units":100,"sites":1`, []string{`"quantity":4,"site":"north"`}},
		"postgrest":   {`"balance":-2.5`, []string{`"account":"7","amount":-0.1`}},
		"json-server": {`"orders":25,"revenue":{"EUR":2.5},"basket":2`, []string{`"customer":"7","status":"paid","currency":"EUR","total":0.1,"items":2`}},
	}
	paths, err := filepath.Glob("../../examples/aggregates/*.yaml")
	require.NoError(t, err)
	require.Len(t, paths, len(examples))
	for name, c := range examples {
		t.Run(name, func(t *testing.T) {
			rows := newTable(25, c.rows[0])
			for _, other := range c.rows[1:] {
				rows = append(rows, fmt.Sprintf(`{"id":%d,%s}`, 100+len(rows), other))
			}
			api := imitations[name]
			if byPost[name] != nil {
				api.answer = byPost[name]
			}
			require.Equal(t, `{"id":"7",`+c.want+"}", outcomeOf(t, connect(t, example(t, name, serve(t, api.of(rows)))), "7"))
		})
	}
}

func TestGitHubsExamplesHaveTimeForALargeRepository(t *testing.T) {
	for _, name := range []string{"github", "github-graphql"} {
		def := example(t, name, "http://source.invalid")
		const pages = 50_000 / 100
		require.Greater(t, def.LoadTimeout, time.Duration(pages/def.Source.Rate)*time.Second, name)
	}
}
