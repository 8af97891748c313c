package service

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/recalc/recalc/internal/metrics/metricstest"
	"github.com/recalc/recalc/internal/testenv"
)

func namesIn(text, pattern string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

func TestTheMetricsCountTheWorkAndAreTheDocumentedOnes(t *testing.T) {
	fleet := newFleet(t)
	r := start(t, fleet)
	require.NoError(t, r.Pause(t.Context(), testenv.Aggregate))
	r.accept("a", "b")
	r.accept("b")
	require.NoError(t, r.Resume(t.Context(), testenv.Aggregate))
	fleet.AwaitFresh("a", "b")
	for _, id := range []string{"a", "b", "cold"} {
		_, err := r.CategoryStats(t.Context(), id)
		require.NoError(t, err)
	}
	var text string
	testenv.Await(t, "the drain to be counted", func() bool {
		metrics, err := r.Metrics(t.Context())
		require.NoError(t, err)
		text = strings.ReplaceAll(string(metrics), `aggregate="categoryStats"`, "A")
		return strings.Contains(text, "recalc_ids_done_total{A} 2\n") && strings.Contains(text, "recalc_freshness_seconds_count{A} 2\n")
	})
	for _, sample := range []string{
		`recalc_ids_requested_total{A} 3`, `recalc_ids_deduplicated_total{A} 1`, `recalc_queue_capacity{A} 10000`,
		`recalc_cache_reads_total{A,result="hit"} 2`, `recalc_cache_reads_total{A,result="miss"} 1`,
		`recalc_source_requests_total{A,outcome="2xx"} 3`, `recalc_store_up{store="cache"} 1`,
		`recalc_http_requests_total{route="POST /v1/recalculations",status="202"} 2`, `recalc_build_info{role="all",version="v1.2.3"} 1`,
	} {
		assert.Contains(t, text, sample+"\n")
	}

	doc, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "telemetry.md"))
	require.NoError(t, err)
	metrics, err := r.Metrics(t.Context())
	require.NoError(t, err)
	troubled := metricstest.Scrape(t, metricstest.Troubled())
	text += "# TYPE recalc_webhook_events_total\n" // It appears only beside a webhook, whose own test reads it.
	assert.Equal(t, namesIn(string(doc), "(?m)^\\| `(recalc_\\w+)`"), slices.Compact(namesIn(text+troubled, `# TYPE (recalc_\w+)`)))
	for _, scraped := range []string{string(metrics), troubled} {
		problems, err := promlint.New(strings.NewReader(scraped)).Lint()
		require.NoError(t, err)
		assert.Empty(t, problems)
	}
}

func TestAReadIsTracedFromItsCallerToTheSource(t *testing.T) {
	var mu sync.Mutex
	var exported []byte // messages that follow one another merge
	var upstream string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/v1/traces" {
			exported = append(exported, body...)
		} else {
			upstream = r.Header.Get("traceparent")
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", server.URL+"/v1/traces")
	t.Setenv("OTEL_SERVICE_NAME", "renamed")
	r := start(t, newFleet(t), "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+server.URL+"/v1/traces", "PRODUCTS_SERVICE_URL="+server.URL)

	const traceID, caller = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	req, err := http.NewRequest(http.MethodGet, r.url+"/v1/category-stats/s3cret", nil)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+testenv.AdminToken(t))
	req.Header.Set("traceparent", "00-"+traceID+"-"+caller+"-01")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	resp.Body.Close()
	r.stop() // sends the last spans

	mu.Lock()
	defer mu.Unlock()
	var export collector.ExportTraceServiceRequest
	require.NoError(t, proto.Unmarshal(exported, &export))
	childOf := map[string]*trace.Span{}
	for _, batch := range export.ResourceSpans {
		assert.Contains(t, batch.Resource.String(), "renamed")
		for _, span := range batch.ScopeSpans[0].Spans {
			childOf[hex.EncodeToString(span.ParentSpanId)] = span
		}
	}
	parent := caller
	for _, name := range []string{"GET /v1/category-stats/{id}", "load categoryStats", "GET"} {
		span := childOf[parent]
		require.Equal(t, name, span.GetName())
		assert.Equal(t, trace.Status_STATUS_CODE_ERROR, span.Status.Code)
		parent = hex.EncodeToString(span.SpanId)
	}
	assert.Equal(t, "00-"+traceID+"-"+parent+"-01", upstream)
	assert.NotContains(t, string(exported), "s3cret")
}
