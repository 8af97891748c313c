package chaos

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

// A fault breaks something, and returns once it has mended it.
type fault struct {
	name   string
	inject func(rng *rand.Rand)
}

// series returns a part of the run that injects faults one after another, with
// calms of about the given length. Several run side by side, so faults overlap.
// Each is dealt once before any is dealt again, so a short run has most kinds.
func (r *run) series(calm time.Duration, faults []fault) part {
	return func(ctx context.Context, rng *rand.Rand) {
		for len(faults) > 0 {
			for _, i := range rng.Perm(len(faults)) {
				if sleep.For(ctx, between(rng, calm/4, 7*calm/4)); ctx.Err() != nil {
					return
				}
				r.truce.RLock()
				span := r.disturb(func() { faults[i].inject(rng) })
				r.truce.RUnlock()
				r.faults.add(faults[i].name)
				if *trace {
					r.t.Logf("%s %s", span, faults[i].name)
				}
			}
		}
	}
}

// linger lets a fault last. Some outlast a claim and the stale bound, and some do not.
func linger(rng *rand.Rand) { time.Sleep(between(rng, 200*time.Millisecond, lockTTL+time.Second)) }

// blink is a stall too short for the store's peers to think it dead.
func blink(rng *rand.Rand) { time.Sleep(between(rng, 100*time.Millisecond, 900*time.Millisecond)) }

func lasting(name string, start, end func()) fault {
	return fault{name, func(rng *rand.Rand) {
		start()
		defer end()
		linger(rng)
	}}
}

// processFaults only freezes the first replica. It lives through the whole run,
// so that a leak has time to show.
func (r *run) processFaults(replica *testenv.Replica) []fault {
	freeze := lasting("worker frozen", replica.Freeze, replica.Thaw)
	if replica == r.replicas[0] {
		return []fault{freeze}
	}
	stop := func(end func()) func() {
		return func() {
			r.expectAlive(replica)
			end()
		}
	}
	return []fault{
		freeze,
		lasting("worker killed", stop(replica.Kill), replica.Restart),
		lasting("worker terminated", stop(func() { r.terminate(replica) }), replica.Restart),
	}
}

func (r *run) expectAlive(replica *testenv.Replica) {
	if replica.Exited() {
		r.surprise("%s was found to have exited", replica.Name)
	}
}

func (r *run) terminate(replica *testenv.Replica) {
	replica.Term()
	if code := replica.AwaitExit(); code != 0 {
		r.surprise("%s exited with %d after SIGTERM", replica.Name, code)
	}
}

// steps are texts by which a link knows an enqueue, any step on a lease, a
// claim or a reader's lease, a fill and a settle.
var steps = []string{"local earliest", "_lease_", "\r\ntrue\r\n", `"serial"`, "\r\ndone\r\n"}

func (r *run) linkFaults(link *testenv.Link) []fault {
	faults := []fault{
		{"connections cut", func(*rand.Rand) { link.Cut() }},
		lasting("connections refused", link.Refuse, link.Heal),
		lasting("connections black-holed", link.Blackhole, link.Heal),
		{"replies delayed", func(rng *rand.Rand) {
			link.Delay(between(rng, 20*time.Millisecond, 2*store.DefaultTimeout))
			defer link.Heal()
			linger(rng)
		}},
	}
	if r.store.Topology == testenv.TLS {
		return faults
	}
	return append(faults,
		fault{"reply lost", func(rng *rand.Rand) { link.DropReply(pick(rng, steps)) }},
		fault{"reply cut", func(rng *rand.Rand) { link.CutReply(pick(rng, steps)) }},
		fault{"command delivered late", func(rng *rand.Rand) {
			defer link.Hold(pick(rng, steps)).Release()
			linger(rng)
		}})
}

func (r *run) sourceFaults() []fault {
	feeling := func(name string, m mood) fault {
		return lasting(name, func() { r.source.feel(m) }, func() { r.source.feel(healthy) })
	}
	torn := []ailment{hangUp, replyWith(`{"data":%s`), replyWith(`{"data":%s,"has_more":true}`), replyWith(`{"data":%s,"error":"in part"}`)}
	return []fault{
		feeling("source slow", mood{slowest: maxStale + time.Second}),
		feeling("source hanging", mood{slowest: time.Hour}),
		feeling("source flaky", mood{healthy.slowest, 0.4, []ailment{failWith(http.StatusInternalServerError), failWith(http.StatusNotFound), hangUp}}),
		feeling("source sending partial replies", mood{healthy.slowest, 0.6, torn}),
		feeling("source down", mood{0, 1, []ailment{failWith(http.StatusServiceUnavailable)}}),
		feeling("source throttling", mood{0, 1, []ailment{failWith(http.StatusTooManyRequests)}}),
	}
}

func (r *run) storeFaults() []fault {
	// With a server of its own for the queue, a fault strikes either.
	on := func(name string, inject func(*testenv.Server, *rand.Rand)) fault {
		return fault{name, func(rng *rand.Rand) {
			s := pick(rng, []*testenv.Server{r.store, r.store.Queue})
			inject(s, rng)
			s.AwaitHealthy()
		}}
	}
	faults := []fault{
		on("scripts flushed", func(s *testenv.Server, _ *rand.Rand) { s.FlushScripts() }),
		on("store dropping its clients", func(s *testenv.Server, _ *rand.Rand) { s.DoAll("CLIENT", "KILL", "TYPE", "normal") }),
		on("store frozen", func(s *testenv.Server, rng *rand.Rand) {
			node := pick(rng, s.Nodes())
			node.Freeze()
			defer node.Thaw()
			blink(rng)
		}),
		on("store full", func(s *testenv.Server, rng *rand.Rand) {
			defer s.Fill()()
			blink(rng)
		}),
		// With nobody draining, only the server's own expiry keeps P3.
		{"all work paused", func(*rand.Rand) {
			r.setPaused(true, draining...)
			defer r.setPaused(false, draining...)
			time.Sleep(maxStale + 4*clockSlack)
		}},
	}
	if !r.replicated() {
		return append(faults, on("store restarted", func(s *testenv.Server, rng *rand.Rand) {
			s.Kill()
			blink(rng)
			s.Restart()
		}))
	}
	faults = append(faults,
		on("store failed over to a lagging replica", func(s *testenv.Server, rng *rand.Rand) {
			key := someKey(rng)
			s.Lag(key)
			blink(rng)
			dead := s.Failover(key)
			promoted := s.Primary(key)
			if dead.Restart(); s.Topology == testenv.Sentinel {
				dead.Follow(promoted) // the sentinels would take ten seconds, in which no look counts
			}
		}),
		on("store's primary and replica swapped", func(s *testenv.Server, rng *rand.Rand) { s.Swap(someKey(rng)) }))
	if r.store.Topology == testenv.Cluster {
		faults = append(faults, on("slot migrated", func(s *testenv.Server, rng *rand.Rand) {
			migration := s.Migrate(someKey(rng))
			migration.MoveKey()
			blink(rng)
			migration.Finish()
		}))
	}
	return faults
}

func someKey(rng *rand.Rand) string {
	aggregate := pick(rng, draining)
	return pick(rng, []string{queueKey(aggregate), queueKey(capped), entryKey(Key{aggregate, pick(rng, hotIDs)})})
}

// setPaused writes to the store itself: a request could be held up by another
// fault, and take effect after the one that undoes it.
func (r *run) setPaused(paused bool, aggregates ...string) {
	for _, aggregate := range aggregates {
		key := keys.Sibling(queueKey(aggregate), "settings")
		command := []any{"HDEL", key, "paused"}
		if paused {
			command = []any{"HSET", key, "paused", 1}
		}
		r.store.Queue.Primary(key).Do(command...)
	}
	r.store.Queue.AwaitHealthy()
}
