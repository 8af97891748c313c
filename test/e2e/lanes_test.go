package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// defineSource replaces the built-in aggregate with one whose source has further keys.
func (r *rig) defineSource(keys string) {
	r.Define(`
service: products-sync-service
aggregates:
  categoryStats:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data, ` + keys + `}
    fields: {totalStock: {op: sum, of: /stock}}
`)
}

// liveWaits changes and posts each of ids in turn, and returns how long each took to be stored.
func (r *rig) liveWaits(replica *testenv.Replica, ids []string) (waits []time.Duration) {
	for _, id := range ids {
		r.Source.Change(id)
		began := time.Now()
		replica.Accept(id)
		r.AwaitFresh(id)
		waits = append(waits, time.Since(began))
	}
	return waits
}

// failWith answers the ids that start with "bad" as answer says.
func (r *rig) failWith(answer func(context.Context) int) {
	r.Source.Follow(func(ctx context.Context, call testenv.Call) int {
		if strings.HasPrefix(call.ID, "bad") {
			return answer(ctx)
		}
		return 0
	})
}

func refusing(context.Context) int { return http.StatusInternalServerError }

func warned(q status.Queue, kind string) bool {
	return slices.ContainsFunc(q.Warnings, func(w status.Warning) bool { return w.Kind == kind })
}

func TestALiveChangeOvertakesASweepAtARate(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	ids := testenv.IDs("c", sized(2000, 30_000))
	r.Source.List(ids)
	r.redefine(50, "@every 24h")
	replicas := r.StartN(2)
	r.order(replicas[0], "sweep")
	r.awaitCalls(50)

	began, before := time.Now(), len(r.Source.Calls())
	// Some of the changes are to ids that wait in the sweep.
	waits := r.liveWaits(replicas[1], append(testenv.IDs("live", sized(4, 40)), ids[len(ids)-sized(4, 40):]...))
	perSecond := float64(len(r.Source.Calls())-before) / time.Since(began).Seconds()

	measured(t, "median wait %s; the source got %.1f calls a second", median(waits), perSecond)
	within(t, r.window+time.Second, slices.Max(waits), "the longest wait of a live change")
	assert.Positive(t, replicas[0].Queue().Background)
	assert.Less(t, perSecond, 60.0)
	if *exact {
		assert.Greater(t, perSecond, 45.0)
	}
}

func TestABackfillInTheBackgroundLosesNoValue(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.defineSource("rate: 1000/s")
	replica, ids := r.Start(), testenv.IDs("c", sized(300, 5000))
	replica.Accept(ids...)
	r.AwaitFresh(ids...)
	replica.AwaitIdle()

	admin[status.Tuning](t, replica, http.MethodPatch, "/settings", status.Settings{Rate: new(100.0)})
	for part := range slices.Chunk(ids, 1000) {
		reply := replica.Do(http.MethodPost, "/v1/aggregates/"+testenv.Aggregate+"/recalculations", map[string]any{"ids": part, "background": true})
		require.Equal(t, http.StatusAccepted, reply.Status, reply)
	}
	testenv.AwaitWithin(t, 2*time.Minute, "the backfill", func() bool {
		require.Empty(t, r.Stale(ids...), "no value goes missing")
		return len(r.Source.Calls()) >= 2*len(ids)
	})
}

func TestIDsThatHangHoldUpNoOthersOnceEachHasFailed(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.defineSource("timeout: " + sized(time.Second, 15*time.Second).String())
	r.failWith(func(ctx context.Context) int { <-ctx.Done(); return 0 })
	replica, bad, good := r.Start(), testenv.IDs("bad", sized(32, 200)), testenv.IDs("c", sized(200, 1800))
	replica.Accept(slices.Concat(good, bad)...)
	testenv.AwaitWithin(t, 5*time.Minute, "each bad id to fail once", func() bool {
		q := replica.Queue()
		return q.Depth == 0 && q.Running <= 8 && q.Retrying+q.Running == len(bad)
	})

	replica.Accept(bad...)
	waits := r.liveWaits(replica, testenv.IDs("live", sized(8, 80)))
	measured(t, "median wait %s", median(waits))
	within(t, r.window+time.Second, slices.Max(waits), "the longest wait of a healthy id")
	// An id is running until it is settled, a moment after its call, so one look may see more.
	running := make([]int, 11)
	for i := range running {
		running[i] = replica.Queue().Running
		time.Sleep(70 * time.Millisecond)
	}
	slices.Sort(running)
	assert.LessOrEqual(t, running[len(running)/2], 9, "the hanging ids have half the slots")
	assert.Greater(t, replica.Queue().LagSeconds, 2.0, "the lag runs through the retries")
}

func TestIDsThatAlwaysFailTakeNoRoomAndAreNotForgottenUnseen(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.failWith(refusing)
	replica := r.Start("MAX_QUEUE_SIZE=20")
	for round := range sized(16, 50) {
		good := testenv.IDs(fmt.Sprint("c", round), 7)
		replica.Accept(append(testenv.IDs(fmt.Sprint("bad", round), 3), good...)...)
		r.AwaitFresh(good...)
	}
	testenv.Await(t, "the forgotten ids to be shown", func() bool { return warned(replica.Queue(), "forgotten_ids") })
	q := replica.Queue()
	assert.LessOrEqual(t, q.Retrying+q.Dead, 2*20+16)
	assert.True(t, warned(q, "failing_ids"))
}

func TestABadIDThatIsPostedAgainAndAgainIsShown(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.failWith(refusing)
	replica := r.Start("MAX_ATTEMPTS=3")
	r.liveWaits(replica, []string{"good"})
	testenv.Await(t, "the warning", func() bool {
		replica.Accept("bad")
		return warned(replica.Queue(), "failing_ids")
	})
	for range 20 { // through its death and revival
		replica.Accept("bad")
		time.Sleep(100 * time.Millisecond)
		require.True(t, warned(replica.Queue(), "failing_ids"))
	}
	assert.Regexp(t, `recalc_\w*warning\w*{[^}]*"failing_ids"[^}]*} 1`, string(replica.Do(http.MethodGet, "/metrics", nil).Body))
}

func TestTheFleetFindsThePaceOfASourceThatSendsBare429s(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	var served, throttled atomic.Int64
	allowance := rate.NewLimiter(50, 50)
	r.Source.Follow(func(context.Context, testenv.Call) int {
		if !allowance.Allow() {
			throttled.Add(1)
			return http.StatusTooManyRequests
		}
		served.Add(1)
		return 0
	})
	replicas := r.StartN(2)
	replicas[0].Accept(testenv.IDs("c", 5000)...)
	time.Sleep(15 * time.Second) // a first pace as low as 2 a second has overshot and settled by then

	learning, watched := throttled.Swap(0), sized(4*time.Second, 45*time.Second)
	served.Store(0)
	time.Sleep(watched)
	perSecond, q := float64(served.Load())/watched.Seconds(), replicas[1].Queue()
	measured(t, "%d throttled while learning; then %d throttled for %d served, at %.1f a second; pace %.1f",
		learning, throttled.Load(), served.Load(), perSecond, q.Source.Pace)
	assert.Less(t, throttled.Load(), served.Load()/int64(sized(5, 10)))
	assert.Greater(t, perSecond, 30.0)
	assert.Positive(t, q.Source.Pace)
	assert.Zero(t, q.Dead)
}

func TestAHoldShowsOnEveryReplicaAndResumeLiftsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	var asked atomic.Bool
	r.useSource(func(w http.ResponseWriter, _ *http.Request) {
		if !asked.Swap(true) {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, `{"data":[{"stock":1}]}`)
	}, "products?category={id}\"")
	replicas := r.StartN(2)
	assert.Equal(t, http.StatusBadGateway, replicas[0].Read("a").Status)
	replicas[0].Restart()
	for _, replica := range replicas {
		testenv.Await(t, "the hold to be shown", func() bool { return replica.Queue().Stuck == status.Throttled })
		assert.InDelta(t, 3570, time.Until(*replica.Queue().Source.HeldUntil).Seconds(), 31)
	}
	replicas[0].Accept("b")
	r.order(replicas[1], "resume")
	within(t, r.window+2*time.Second, r.AwaitFresh("b"), "the id was stored after resume")
}

// useSource replaces the built-in aggregate with one whose source is handler.
// rest is its definition after "/v1/".
func (r *rig) useSource(handler http.HandlerFunc, rest string) {
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	r.Define(`
service: products-sync-service
aggregates:
  categoryStats:
    source: {rows: /data, url: "` + server.URL + "/v1/" + rest + `}
    fields: {totalStock: {op: sum, of: /stock}}
`)
}

func TestABulkSourceIsHalvedOnlyOnceItIsKnownToWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	var out atomic.Bool
	var calls atomic.Int64
	r.useSource(func(w http.ResponseWriter, req *http.Request) {
		calls.Add(1)
		ids := strings.Split(req.URL.Query().Get("ids"), ",")
		if out.Load() || slices.Contains(ids, "bad") {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, `{"data":[{"stock":1,"of":"`+strings.Join(ids, `"},{"stock":1,"of":"`)+`"}]}`)
	}, `products?ids={ids}", bulk: {size: 100, id: /of}`)
	replica, ids := r.Start(), testenv.IDs("c", 2000)

	out.Store(true)
	replica.Accept(append(ids, "bad")...)
	time.Sleep(3 * time.Second)
	during := calls.Swap(0)
	out.Store(false)
	r.AwaitFresh(ids...)

	measured(t, "%d calls in the outage, and %d after it for 2,000 ids and a bad one", during, calls.Load())
	assert.Less(t, during+calls.Load(), int64(130))
	testenv.Await(t, "only the bad id to be left", func() bool { q := replica.Queue(); return q.Retrying == 1 && q.Running+q.Depth == 0 })
	assert.Zero(t, replica.Queue().Dead)
}
