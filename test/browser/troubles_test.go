package browser

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestAFullQueueAndAFullStoreEachHaveABanner(t *testing.T) {
	t.Parallel()
	s := newSceneOn(t, testenv.Real(t, testenv.On(testenv.Standalone)), "MAX_QUEUE_SIZE=3", "BATCH_DELAY_SECONDS=600")
	s.replica.Accept("a", "b", "c")
	p := s.openQueue()
	p.see("#diagnosis", "Full. New ids get 503")

	makeRoom := s.Store.Fill()
	p.see("#diagnosis", "Store full.")
	p.see("#troubles", "Full. New ids get 503")
	makeRoom()
	p.see("#diagnosis", "Full. New ids get 503")

	s.Store.Kill()
	p.see("#outage", "The store did not")
	p.click("#live")
	assert.NotEmpty(t, p.texts("#outage"))
	assert.Equal(t, "⚠ No answer · recalc", p.title())
}

// A pass, an outbox and a warning each take their own machinery to bring about, which other
// tests cover. Here the summary is given, and the rest of the page is a real replica's.
func TestPassesOutboxesAndWarningsAreShownAsText(t *testing.T) {
	const markup = "<img src=x> `a`"
	s := newScene(t)
	var summary atomic.Pointer[status.Queue]
	healthy := s.replica.Queue()
	healthy.Workers = 2
	busy := healthy
	busy.Background, busy.LagSeconds, busy.Source.Pace = 18000, 72, 42.5
	busy.Pass = &status.Pass{Reason: "the definition changed", Done: 12000, Total: 30000, SecondsLeft: new(360.0), LastError: markup}
	busy.Outbox = &status.Outbox{Rows: 7, OldestSeconds: 600, SetAside: 2}
	busy.Warnings = []status.Warning{{Kind: "failing_ids", Message: markup}, {Kind: "failing_ids", Message: "Another."}}
	summary.Store(&busy)

	mux := http.NewServeMux()
	mux.Handle("/", proxyTo(t, s.replica.URL))
	mux.HandleFunc("GET /v1/queues", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(map[string][]*status.Queue{"data": {summary.Load()}}))
	})
	p := open(t, serve(t, mux), "state=pending&token="+s.replica.Token)

	p.see("#diagnosis", "Failing ids. "+markup)
	require.Equal(t, []string{"Failing ids. ", "Listing failed. ", "Outbox behind. ", "Keys set aside. "}, p.texts("#troubles strong"))
	p.see("#troubles code", markup)
	p.see(".pass", "the definition changed")
	p.see(".pass", "12,000 of 30,000 ids done · about 6 min left")
	assert.InDelta(t, 0.4, eval[float64](p, `document.querySelector("progress").position`), 0.001)
	assert.Subset(t, p.texts(".figures dd"), []string{"1 min 12 s", "42.5/s", "7, for 10 min"})
	p.see(".tabs .background", "18,000")
	assert.Zero(t, eval[int](p, `document.querySelectorAll("main img").length`))
	p.photograph("warnings")

	summary.Store(&healthy)
	p.see(".pills", "Idle")
	assert.Empty(t, p.texts(".banner, .pass"))
}

func TestTheSourcesFirstErrorIsShown(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()
	p.see(".figures", "Healthy")
	s.Source.Fail(http.StatusServiceUnavailable)
	s.replica.Accept("books")
	p.see("#diagnosis code", "503")
	assert.NotContains(t, p.texts(".figures dd"), "Healthy")
	assert.Less(t, len(s.Source.Calls()), 10, "it was shown only after many calls")
}

func TestAHoldIsShownWithItsEndAndCanBeLifted(t *testing.T) {
	s := newScene(t)
	var throttled atomic.Bool
	healthy := proxyTo(t, s.Source.URL)
	source := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if throttled.Swap(true) {
			healthy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	s.replica.Kill()
	s.replica = s.Start("PRODUCTS_SERVICE_URL=" + source)
	s.replica.Accept("books")
	p := s.openQueue()
	p.see("#diagnosis", "Throttled. The source asked for a pause")
	p.see("#diagnosis", "(in 59 min")
	p.see("#diagnosis code", "429")
	p.see(".figures", "On hold")

	reply := s.replica.Do(http.MethodPost, "/v1/aggregates/"+testenv.Aggregate+"/recalculations", map[string]any{"ids": []string{"later"}, "background": true})
	require.Equal(t, http.StatusAccepted, reply.Status, reply)
	p.click(".tabs .background")
	p.click(`.ids a[href$="later"]`)
	p.see("#story .pill", "Background")

	p.click("#lift")
	p.click("#confirm-yes")
	s.AwaitFresh("books", "later")
	p.awaitGone("#lift")
}
