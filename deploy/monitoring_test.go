package deploy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/metrics/metricstest"
	"github.com/recalc/recalc/internal/testenv"
)

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) []alert {
	var file struct{ Groups []struct{ Rules []alert } }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "prometheus/alerts.yaml")), &file))
	require.Len(t, file.Groups, 1)
	return file.Groups[0].Rules
}

// panelQueries returns the Grafana dashboard's queries as Grafana sends them when All is chosen.
func panelQueries(t *testing.T) (queries []string) {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "grafana/recalc.json")), &board))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$namespace", ".*", "$job", ".*", "$aggregate", ".*")
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func scalingQuery(t *testing.T) string {
	var scaled object
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "kubernetes/components/keda/scaled-object.yaml")), &scaled))
	return scaled.Spec.Triggers[0].Metadata.Query
}

// sample is a series and its one value.
type sample struct{ series, value string }

// expect has promtool evaluate queries over samples. Each must give the one number want.
func expect(t *testing.T, samples []sample, want int, queries ...string) {
	t.Helper()
	var file strings.Builder
	file.WriteString("tests:\n- interval: 1m\n  input_series:\n")
	for _, s := range samples {
		fmt.Fprintf(&file, "  - {series: %q, values: %q}\n", s.series, s.value)
	}
	file.WriteString("  promql_expr_test:\n")
	for _, query := range queries {
		fmt.Fprintf(&file, "  - {expr: %q, exp_samples: [{value: %d}]}\n", query, want)
	}
	run(t, "promtool", "test", "rules", write(t, file.String(), t.TempDir(), "test.yaml"))
}

func TestAlertRules(t *testing.T) {
	run(t, "promtool", "test", "rules", "prometheus/alerts_test.yaml")
}

func TestEveryAlertIsTestedAndHasARunbookEntry(t *testing.T) {
	tests, headings := read(t, "prometheus/alerts_test.yaml"), regexp.MustCompile(`(?m)^#+ (\w+)$`).FindAllStringSubmatch(read(t, "../docs/runbook.md"), -1)
	for _, a := range alerts(t) {
		assert.True(t, strings.Contains(tests, "- alertname: "+a.Alert+"\n"), "no test makes %s fire", a.Alert)
		assert.True(t, slices.ContainsFunc(headings, func(h []string) bool { return h[1] == a.Alert }), "the runbook has no heading %s", a.Alert)
		assert.Regexp(t, `/docs/runbook\.md#`+strings.ToLower(a.Alert)+`$`, a.Annotations["runbook_url"])
	}
}

// A selector must match a series that a replica serves, so its labels and their values are checked with its name.
func TestEveryQuerySelectsRealSeries(t *testing.T) {
	fleet := testenv.NewFleet(t, testenv.InMemory(t), "CACHE_COMMAND_TIMEOUT_MS=10000")
	fleet.Define(`
service: shop
aggregates:
  categoryStats:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data}
    fields: {products: {op: count}}
    webhook: {verify: github, secret: hush, ids: /category}
`)
	replica := fleet.Start()
	replica.Accept("books")
	fleet.Source.Fail(http.StatusInternalServerError)
	require.Equal(t, http.StatusBadGateway, replica.Read("games").Status)

	text := string(replica.Do(http.MethodGet, "/metrics", nil).Body) + metricstest.Scrape(t, metricstest.Troubled())
	var scraped []sample
	for _, m := range regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? \S+$`).FindAllStringSubmatch(text, -1) {
		scraped = append(scraped, sample{fmt.Sprintf(`%s{namespace="recalc",%s}`, m[1], m[2]), "1"})
	}

	queries := append(panelQueries(t), scalingQuery(t))
	for _, a := range alerts(t) {
		queries = append(queries, a.Expr)
	}
	var checks []string
	for _, query := range queries {
		selectors := regexp.MustCompile(`\b(recalc|process|go)_\w+(\{[^}]*\})?`).FindAllString(query, -1)
		require.NotEmptyf(t, selectors, "%s names no metric", query)
		for _, selector := range selectors {
			checks = append(checks, "group("+selector+")")
		}
		checks = append(checks, "group(("+query+") or vector(1))") // the whole of it parses and runs
	}
	expect(t, scraped, 1, checks...)
}

func TestScalingCountsEachQueueOnceAndOnlyIfReplicasWouldHelp(t *testing.T) {
	var samples []sample
	for _, pod := range []string{"a", "b"} {
		for stuck, depth := range map[string]string{"": "1", "no_worker": "20", "paused": "300", "source_failing": "4000"} {
			labels := fmt.Sprintf(`namespace="recalc",pod=%q,aggregate="queue-%s"`, pod, stuck)
			samples = append(samples, sample{"recalc_queue_depth{" + labels + "}", depth})
			for _, cause := range []string{"no_worker", "paused", "source_failing"} {
				holds := map[bool]string{true: "1", false: "0"}[cause == stuck]
				samples = append(samples, sample{fmt.Sprintf("recalc_queue_stuck{%s,cause=%q}", labels, cause), holds})
			}
		}
	}
	expect(t, samples, 21, scalingQuery(t))
}
