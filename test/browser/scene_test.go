package browser

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

const (
	queuePath = "/v1/queues/" + testenv.Aggregate

	definition = `
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data}
    fields: {totalStock: {op: sum, of: /stock}}
    sweep: {schedule: "0 3 1 1 *", url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
`
)

// scene is a real replica with two aggregates, a short window and one attempt for each id.
type scene struct {
	*testenv.Fleet
	t       *testing.T
	replica *testenv.Replica
}

func newScene(t *testing.T, env ...string) *scene {
	fleet := testenv.NewFleet(t, testenv.InMemory(t), "BATCH_DELAY_SECONDS=0.1", "MAX_ATTEMPTS=1", "CACHE_COMMAND_TIMEOUT_MS=10000")
	fleet.Define("service: products-sync-service\naggregates:\n  customerSpend:" + definition + "  " + testenv.Aggregate + ":" + definition)
	return &scene{fleet, t, fleet.Start(env...)}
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
