package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

var (
	seed     = flag.Uint64("seed", 0, "picks the faults and the load; 0 means at random")
	duration = flag.Duration("duration", 30*time.Second, "how long faults are injected")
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

// draining names the aggregates that get hot and quiet changes, after what they do with an old value.
var draining = []string{"invalidate", "keep", materialized}

// changing has each aggregate whose changes are followed to their end, and the ids that may change.
var changing = map[string][]string{
	"invalidate": slices.Concat(hotIDs, quietIDs), "keep": slices.Concat(hotIDs, quietIDs),
	materialized: slices.Concat(hotIDs, quietIDs), busy: sweptIDs,
}

// run is one fleet under load and faults.
type run struct {
	*recorder
	t        *testing.T
	store    *testenv.Server
	source   *source
	replicas []*testenv.Replica
	links    []*testenv.Link

	// truce is held for reading by each fault.
	truce sync.RWMutex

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
		r.changeLive, r.keepSweeping, r.keepPostingHangingIDs, r.reread,
		r.watchFirstFailures, r.watchStalls, r.callTruces,
		r.watch, r.watchPresence, r.keepHauling, r.watchLineage, r.keepSampling,
		r.series(3*time.Second, r.sourceFaults()), r.series(3*time.Second, r.storeFaults()), r.series(4*time.Second, r.valueFaults()),
	}
	for _, replica := range r.replicas {
		parts = append(parts, r.series(3*time.Second, r.processFaults(replica)))
	}
	for _, link := range r.links {
		parts = append(parts, r.series(time.Duration(len(r.links))*time.Second, r.linkFaults(link)))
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
	for _, rule := range []Rule{Honoured, Forward, Deadline, Bounded, AlwaysThere} {
		require.Positivef(t, verdict.Judged[rule], "the run had no occasion to test %q", rule)
	}
	if verdict.Judged[LiveFirst] == 0 {
		t.Logf("every truce was disturbed, as on a busy machine, so the run had no occasion to test %q", LiveFirst)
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
		recorder: &recorder{began: time.Now(), h: History{Window: window, MaxStale: maxStale, Recovery: recovery, Materialized: materialized, Capacity: capacity}},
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
  %[5]s:
    source: {url: "%[2]s/%[5]s/{id}", rows: /data, timeout: %[6]s, rate: %[7]d/s}
    fields: {serial: {op: sum, of: /serial}}
    sweep: {url: "%[2]s/%[5]s", rows: /data, paging: none}
    concurrency: %[8]d
  %[9]s:
    source: {url: "%[2]s/%[9]s/{id}", rows: /data, timeout: 3s}
    fields: {serial: {op: sum, of: /serial}}
    sweep: {url: "%[2]s/%[9]s", rows: /data, paging: none}
    materialize: true
    ttl: %[10]s
`, service, r.source.url, capped, capacity, busy, busyTimeout, busyRate, busyConcurrency, materialized, materializedTTL))
	for range 3 {
		// Sentinel and Cluster tell clients where to connect, so no link fits in between.
		view := r.store
		if !replicated {
			view = r.behindLinks()
		}
		r.replicas = append(r.replicas, fleet.Start(view.Env()...))
	}
	r.awaitFirstPass()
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
	r.finishBusy()
	r.awaitFinished()
	eventually(r.lookForValues)
	testenv.Await(r.t, "the capped queue to be emptied", r.haul)

	// The dead ids are on record now. Retried, they must go as well.
	r.setPaused(false, capped)
	var left []string
	eventually(func() bool {
		for aggregate := range changing {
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
		for aggregate, ids := range changing {
			unfinished += r.look(aggregate, ids)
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

// expiring matches what an idle fleet keeps for a while: entries, their generations, and the record of a rate.
var expiring = regexp.MustCompile(`^` + service + `_((invalidate|keep|capped|busy|materialized)_|lease_.*:generation$|recalc_\w+_rate)`)

// bookkeeping returns the keys that should not be there at rest.
func (r *run) bookkeeping() (left []string) {
	for _, s := range slices.Compact([]*testenv.Server{r.store, r.store.Queue}) {
		for _, key := range s.Keys("*") {
			switch {
			case testenv.Lasting(key), strings.HasPrefix(key, queueKey(materialized)): // its routine pass never ends
			case !expiring.MatchString(key):
				left = append(left, key)
			case s.Client.TTL(r.t.Context(), key).Val() == -1:
				left = append(left, key+", with no TTL")
			}
		}
	}
	return left
}
