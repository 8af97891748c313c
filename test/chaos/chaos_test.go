package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

var (
	seed     = flag.Uint64("seed", 0, "picks the faults and the load; 0 means at random")
	duration = flag.Duration("duration", 25*time.Second, "how long faults are injected")
	topology = flag.String("topology", string(testenv.Chosen()), fmt.Sprint("one of ", testenv.Topologies))
	trace    = flag.Bool("faults", false, "print each fault with its times")
)

// The times are a fraction of the defaults, so that a fault of seconds outlasts them.
const (
	window   = 200 * time.Millisecond
	maxStale = 1500 * time.Millisecond
	lockTTL  = 2 * time.Second

	service  = "chaos"
	capped   = "capped"
	capacity = 20
)

// draining names the aggregates that workers drain, after their refresh modes.
var draining = []string{"invalidate", "keep"}

// run is one fleet under load and faults.
type run struct {
	*recorder
	t        *testing.T
	store    *testenv.Server
	source   *source
	replicas []*testenv.Replica
	links    []*testenv.Link

	watched         watchlist
	lineage         lineage
	faults, replies counts
	samples         []sample
}

// A part is one goroutine of a run. It returns when ctx ends, leaving nothing broken.
type part func(ctx context.Context, rng *rand.Rand)

// TestChaos runs real replicas under load and faults, and checks their history.
// A seed repeats the faults and the load, though not how they interleave.
//
//	go -C test test ./chaos -run TestChaos -v -timeout 0 -duration 20m -topology sentinel -seed 7
func TestChaos(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes half a minute")
	}
	seed := *seed
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("to repeat: go -C test test ./chaos -run TestChaos -v -timeout 0 -duration %s -topology %s -seed %d", *duration, *topology, seed)
	testenv.Binary(t)
	t.Cleanup(meterCPU(t))
	r := start(t, seed)

	parts := []part{
		r.changeHot, r.changeQuiet, r.readHot, r.crowd,
		r.watch, r.keepHauling, r.watchLineage, r.keepSampling,
		r.lane(3*time.Second, r.sourceFaults()), r.lane(3*time.Second, r.storeFaults()),
	}
	for _, replica := range r.replicas {
		parts = append(parts, r.lane(3*time.Second, r.processFaults(replica)))
	}
	for _, link := range r.links {
		parts = append(parts, r.lane(time.Duration(len(r.links))*time.Second, r.linkFaults(link)))
	}
	ctx, cancel := context.WithTimeout(t.Context(), *duration)
	defer cancel()
	var wg sync.WaitGroup
	for i, part := range parts {
		wg.Go(func() { part(ctx, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
	}
	wg.Wait()
	r.rest()

	var verdict Verdict
	r.note(func(h *History) { verdict = Check(h) })
	t.Log(r.report(verdict))
	for _, v := range verdict.Violations[:min(len(verdict.Violations), 20)] {
		t.Error(v)
	}
	for _, rule := range []Rule{Honoured, Forward, Deadline, Bounded} {
		require.Positivef(t, verdict.Judged[rule], "the run had no occasion to test %q", rule)
	}
}

func start(t *testing.T, seed uint64) *run {
	options := []testenv.Option{testenv.On(testenv.Topology(*topology))}
	replicated := slices.Contains([]testenv.Topology{testenv.Sentinel, testenv.Cluster}, testenv.Topology(*topology))
	if !replicated {
		// The file is written before each reply, so a killed server loses nothing even unsynced.
		options = append(options, testenv.Configured("appendonly yes", "appendfsync no"))
	}
	r := &run{
		t: t, store: testenv.Real(t, options...), watched: watchlist{keys: map[Key]time.Duration{}},
		recorder: &recorder{began: time.Now(), h: History{MaxStale: maxStale, Capacity: capacity}},
	}
	r.source = newSource(t, r.recorder, rand.New(rand.NewPCG(seed, 0)))
	r.setPaused(true, capped)
	testenv.Await(t, "the store to be steady", r.lookAtLineage)

	fleet := testenv.NewFleet(t, r.store,
		fmt.Sprint("BATCH_DELAY_SECONDS=", window.Seconds()), fmt.Sprint("MAX_STALE_SECONDS=", maxStale.Seconds()),
		fmt.Sprint("LOCK_TTL_SECONDS=", lockTTL.Seconds()), "SHUTDOWN_GRACE_SECONDS=0.3", "RECONCILE_INTERVAL_SECONDS=3",
		// Few attempts park an id now and then, and keep backoffs short.
		"MAX_ATTEMPTS=4")
	fleet.Define(fmt.Sprintf(`
service: %[1]s
aggregates:
  invalidate:
    source: {url: "%[2]s/invalidate/{id}", rows: /data, timeout: 3s}
    fields: {serial: {op: sum, of: /serial}}
  keep:
    source: {url: "%[2]s/keep/{id}", rows: /data, timeout: 3s}
    fields: {serial: {op: sum, of: /serial}}
    refresh: keep
  %[3]s:
    source: {url: "%[2]s/%[3]s/{id}", rows: /data}
    fields: {serial: {op: sum, of: /serial}}
    max_queue_size: %[4]d
`, service, r.source.url, capped, capacity))
	for range 3 {
		// Sentinel and Cluster tell clients where to connect, so no link fits in between.
		view := r.store
		if !replicated {
			view = r.behindLinks()
		}
		r.replicas = append(r.replicas, fleet.Start(view.Env()...))
	}
	return r
}

// behindLinks returns a way to the store that can be broken for one replica alone.
func (r *run) behindLinks() *testenv.Server {
	view, link := r.store.Linked(r.t)
	r.links = append(r.links, link)
	if r.store.Queue != r.store {
		view.Queue, link = r.store.Queue.Linked(r.t)
		r.links = append(r.links, link)
	}
	return view
}

// rest lets the fleet finish with no load and no faults, and records what is left.
func (r *run) rest() {
	testenv.Await(r.t, "the store to be steady", r.lookAtLineage)
	r.awaitFinished()
	testenv.Await(r.t, "the capped queue to be emptied", r.haul)

	// The dead ids are on record now. Retried, they must go as well.
	r.setPaused(false, capped)
	var left []string
	eventually(func() bool {
		for _, aggregate := range draining {
			r.replicas[0].Do(http.MethodPost, "/v1/queues/"+aggregate+"/dead/retry", map[string]bool{"all": true})
		}
		left = r.bookkeeping()
		return len(left) == 0
	})
	r.note(func(h *History) { h.Leftovers = left })
	r.takeSample("at rest")

	for _, replica := range r.replicas {
		r.expectAlive(replica)
		r.terminate(replica)
		for _, line := range alarming.FindAllString(replica.Log(), 5) {
			r.surprise("the log of %s had %s", replica.Name, line)
		}
	}
}

// alarming matches a crash, a script's error, and a repair by the audit, which
// would otherwise cover up for a step that left the queue's records at odds.
var alarming = regexp.MustCompile(`.*(panic|fatal error|DATA RACE|attempt to |CROSSSLOT|NOPERM|WRONGTYPE|repaired queue records).*`)

// awaitFinished looks at every id until one look finds them all finished, with
// no handover to cast doubt on it. Otherwise the checker names those that are not.
func (r *run) awaitFinished() {
	eventually(func() bool {
		before, unfinished := r.lineage.primaries, 0
		for _, aggregate := range draining {
			unfinished += r.look(aggregate, slices.Concat(hotIDs, quietIDs))
		}
		return r.lookAtLineage() && r.lineage.primaries == before && unfinished == 0
	})
}

// eventually polls until done, or until far more time has passed than any backoff of the run.
func eventually(done func() bool) {
	for end := time.Now().Add(2 * testenv.Patience); !done() && time.Now().Before(end); {
		time.Sleep(lookEvery)
	}
}

// lasts matches what an idle fleet keeps: entries, the list of queues, and the workers' reports.
var lasts = regexp.MustCompile(`^` + service + `_((invalidate|keep|capped)_.*|queues|queue_\w+:(workers|settings).*|recalc_heartbeat.*)$`)

// bookkeeping returns the keys that should not be there at rest.
func (r *run) bookkeeping() (left []string) {
	for _, s := range slices.Compact([]*testenv.Server{r.store, r.store.Queue}) {
		for _, key := range s.Keys("*") {
			if !lasts.MatchString(key) {
				left = append(left, key)
			} else if s.Client.TTL(r.t.Context(), key).Val() == -1 {
				left = append(left, key+", with no TTL")
			}
		}
	}
	return left
}
