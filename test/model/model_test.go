package model

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lane"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides these.
	for name, value := range map[string]string{"seed": "1", "checks": "400", "steps": "70", "nofailfile": "true"} {
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestPromisesHoldInAnyInterleaving(t *testing.T) {
	for mode, keep := range map[string]bool{"invalidate": false, "keep": true} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			redis := miniredis.RunT(t)
			s, err := store.New(store.Config{URL: "redis://" + redis.Addr(), Timeout: time.Minute})
			require.NoError(t, err)
			defer s.Close()
			rapid.Check(t, func(t *rapid.T) { explore(t, newWorld(t.Context(), redis, s, keep)) })
		})
	}
}

func explore(t *rapid.T, w *world) {
	defer w.killAll()
	var trace []string
	verify := func() {
		if len(w.broken) > 0 {
			t.Fatalf("%s\nafter:\n  %s", w.broken[0], strings.Join(trace, "\n  "))
		}
	}
	t.Repeat(map[string]func(*rapid.T){"move": func(t *rapid.T) {
		if did := choose(t, "kind", moves)(t, w); did != "" {
			trace = append(trace, did)
			w.check()
			verify()
		}
	}})
	trace = append(trace, "every process dies, and a healthy worker takes over")
	w.recover()
	verify()
}

// A move changes the world and says how, or returns "" if it has nothing to act on.
type move func(*rapid.T, *world) string

// moves lists each by its weight.
var moves = slices.Concat(
	slices.Repeat([]move{step}, 9), slices.Repeat([]move{start}, 11), slices.Repeat([]move{renew}, 4),
	[]move{deliver, deliver, passTime, passTime, evict, evict, evict, kill},
)

var fates = append(slices.Repeat([]fate{answered}, 12), replyLost, late, neverRuns, throttled)

// choose is uniform. rapid's own choices lean to the first and last, which
// would starve the faults in between; drawn bit by bit, they still shrink.
func choose[T any](t *rapid.T, label string, from []T) T {
	return from[rapid.Custom(func(t *rapid.T) (n int) {
		for range 5 {
			if n *= 2; rapid.Bool().Draw(t, "bit") {
				n++
			}
		}
		return n % len(from)
	}).Draw(t, label)]
}

func start(t *rapid.T, w *world) string {
	if len(w.processes) >= 3 {
		return step(t, w)
	}
	// Races need one id, and the cap needs three.
	ids := choose(t, "ids", [][]string{{"a"}, {"a"}, {"a"}, {"a"}, {"a"}, {"b"}, {"a", "b"}, {"b", "c"}})
	type role struct {
		name string
		life func(*process)
	}
	producer := role{fmt.Sprint("producer of ", ids), func(p *process) { p.produce(ids) }}
	worker := role{"worker", func(p *process) { p.work(lane.Live, capacity) }}
	r := choose(t, "role", []role{
		producer, producer, worker, worker,
		{"worker", func(p *process) { p.work(lane.Live, 1) }},
		{"worker of retries", func(p *process) { p.work(lane.Retry, capacity) }},
		{"background worker", func(p *process) { p.work(lane.Background, capacity) }},
		{fmt.Sprint("backfill of ", ids), func(p *process) { p.backfill(ids) }},
		{fmt.Sprint("large change of ", ids), func(p *process) { p.produceLarge(ids) }},
		{"reader of " + ids[0], func(p *process) { p.read(ids[0], false) }},
		{"no-cache reader of " + ids[0], func(p *process) { p.read(ids[0], true) }},
		{fmt.Sprint("owner of ", ids), func(p *process) { p.invalidate(ids) }},
	})
	w.started++
	p := w.spawn(fmt.Sprintf("#%d %s", w.started, r.name), r.life)
	// Races need whole operations inside one another's gaps, which single
	// steps at random would seldom line up. So a process gets a head start.
	did := p.name + " starts"
	for range choose(t, "head start", []int{0, 1, 2, 3, 4, 9}) {
		if did += ", " + p.next; !p.step(answered) {
			return did + ", and ends"
		}
		w.check()
	}
	w.processes = append(w.processes, p)
	return did
}

func step(t *rapid.T, w *world) string {
	return withProcess(t, w, func(p *process) (did string, alive bool) {
		f := choose(t, "fate", fates)
		did = fmt.Sprintf("%s: %s (%s)", p.name, p.next, f)
		return did, p.step(f)
	})
}

func renew(t *rapid.T, w *world) string {
	return withProcess(t, w, func(p *process) (string, bool) {
		c := p.renewal()
		if choose(t, "fate", fates) == late {
			w.delayed = append(w.delayed, c)
			return c.name + " is delayed", true
		}
		c.run()
		return c.name, true
	})
}

func kill(t *rapid.T, w *world) string {
	return withProcess(t, w, func(p *process) (string, bool) {
		p.kill()
		return p.name + " dies", false
	})
}

func withProcess(t *rapid.T, w *world, act func(*process) (did string, alive bool)) string {
	if len(w.processes) == 0 {
		return ""
	}
	p := choose(t, "process", w.processes)
	did, alive := act(p)
	if !alive {
		w.processes = slices.DeleteFunc(w.processes, func(other *process) bool { return other == p })
	}
	return did
}

func deliver(t *rapid.T, w *world) string {
	if len(w.delayed) == 0 {
		return ""
	}
	i := rapid.IntRange(0, len(w.delayed)-1).Draw(t, "command")
	c := w.delayed[i]
	w.delayed = slices.Delete(w.delayed, i, i+1)
	c.run()
	return c.name + " arrives at last"
}

func passTime(t *rapid.T, w *world) string {
	d := choose(t, "time", []time.Duration{tick, tick, maxStale, claimTTL})
	w.pass(d)
	return d.String() + " pass"
}

func evict(t *rapid.T, w *world) string {
	key := choose(t, "key", []string{leaseKey("a"), entryKey("a"), leaseKey("a"), leaseKey("b")})
	if !w.redis.Del(key) {
		return ""
	}
	return key + " is evicted"
}
