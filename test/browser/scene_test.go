package browser

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

const (
	queuePath = "/v1/queues/" + testenv.Aggregate

	definition = `
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data, timeout: 30s}
    fields: {totalStock: {op: sum, of: /stock}}
    ids: text
`
	sweep = `    sweep: {schedule: "0 3 1 1 *", url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
`
)

// scene is a real replica with two aggregates, a short window and one attempt for each id. Only testenv.Aggregate has a sweep.
type scene struct {
	*testenv.Fleet
	t       *testing.T
	replica *testenv.Replica
}

func newScene(t *testing.T, env ...string) *scene {
	t.Parallel()
	return newSceneOn(t, testenv.InMemory(t), env...)
}

func newSceneOn(t *testing.T, store *testenv.Server, env ...string) *scene {
	fleet := testenv.NewFleet(t, store, append([]string{"BATCH_DELAY_SECONDS=0.1", "MAX_ATTEMPTS=1", "CACHE_COMMAND_TIMEOUT_MS=10000"}, env...)...)
	fleet.Define("service: products-sync-service\naggregates:\n  customerSpend:" + definition + "  " + testenv.Aggregate + ":" + definition + sweep)
	return &scene{fleet, t, fleet.Start()}
}

func proxyTo(t *testing.T, base string) *httputil.ReverseProxy {
	target, err := url.Parse(base)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a closing tab abandons its requests
	return proxy
}

// serve returns the URL of handler, which lasts as long as the test.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (s *scene) overrides() status.Settings {
	var tuning status.Tuning
	require.NoError(s.t, json.Unmarshal(s.replica.Do(http.MethodGet, queuePath+"/settings", nil).Data, &tuning))
	return tuning.Overrides
}

// openQueue opens the page of testenv.Aggregate as an admin.
func (s *scene) openQueue() *tab {
	p := open(s.t, s.replica.URL, "queue="+testenv.Aggregate+"&token="+s.replica.Token)
	p.see("#pause", "")
	return p
}

func (s *scene) post(action string) {
	reply := s.replica.Do(http.MethodPost, queuePath+action, nil)
	require.Equal(s.t, http.StatusOK, reply.Status, reply)
}

// park makes n ids dead. A failure is an id's own only while others succeed, so it posts a good one too.
func (s *scene) park(n int) {
	s.Source.Follow(func(_ context.Context, call testenv.Call) int {
		if strings.HasPrefix(call.ID, "poison") {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	s.replica.Accept(testenv.IDs("poison", n)...)
	testenv.Await(s.t, "dead ids", func() bool {
		s.replica.Accept("books")
		return s.replica.Queue().Dead == n
	})
}
