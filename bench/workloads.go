package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
	"github.com/recalc/recalc/bench/internal/source"
)

// workload is a job and the figures that its trials gave.
type workload struct {
	results.Workload
	plan
}

// plan is how a workload is run. The zero value is the built-in aggregate on
// one nearby server, with 20 rows an id, for recalc and both peers.
type plan struct {
	play       func(*trial) error
	contenders []results.Contender
	// overlaps is for a trial that mostly waits, and so runs beside the others.
	overlaps bool

	// ids is how many it works on, and backlog how many more are queued; -scale multiplies both.
	ids, backlog int
	shape        source.Config
	bulk, sweep  bool
	aggregates   int
	asLibrary    bool
	// rate limits the source calls a second; 0 is no limit.
	rate int

	distance time.Duration
	shards   int
	embedded bool
}

var (
	rivals        = []results.Contender{results.Recalc, results.Asynq, results.BullMQ}
	alone         = rivals[:1:1]
	httpCeiling   = append(rivals[:3:3], results.Empty, results.FastHTTP)
	sourceCeiling = append(rivals[:3:3], results.Empty, results.Source)
	onPostgres    = []results.Contender{results.Recalc, results.River, results.Graphile, results.Poller}
)

// summary is what -run summary stands for: one workload for each kind of job.
const summary = "postgres,read,read-50,read-large,enqueue-1,enqueue-100,drain-20,drain-5000,drain-bulk,raw-large," +
	"fresh-0-split,backfill,cache-miss,idle-500"

type catalogue struct {
	group string
	all   []*workload
}

func (c *catalogue) add(name, title string, p plan) {
	if p.contenders == nil {
		p.contenders = rivals
	}
	c.all = append(c.all, &workload{results.Workload{Name: name, Group: c.group, Title: title}, p})
}

func workloads() []*workload {
	c := &catalogue{}
	for _, add := range []func(){c.headline, c.postgres, c.freshness, c.growth, c.distance, c.width} {
		add()
	}
	return c.all
}

func (c *catalogue) headline() {
	c.group = results.Headline
	c.add("enqueue-1", "Enqueue, 1 id a request", plan{play: enqueue(1, 64), contenders: httpCeiling})
	// With 64 connections, much of a peer's work would be under way, and uncounted, when the load ends.
	c.add("enqueue-100", "Enqueue, 100 ids a request", plan{play: enqueue(100, 16), contenders: httpCeiling})
	c.add("read", "Cached reads", plan{play: read, contenders: httpCeiling, ids: 1000})
	c.add("read-50", "Cached reads, 50 ids a request", plan{play: readMany, ids: 1000})
	c.add("drain-20", "Drain, 20 rows an id", plan{play: drain, contenders: sourceCeiling, ids: 30_000})
	c.add("drain-5000", "Drain, 5,000 rows an id", plan{play: drain, contenders: sourceCeiling, ids: 600, shape: source.Config{Rows: 5000}})
	c.add("drain-bulk", "Drain, bulk source", plan{play: drain, contenders: sourceCeiling, ids: 40_000, bulk: true})
	c.add("memory", "Store memory per queued id", plan{play: memory, ids: 50_000})
	c.add("recovery", "Recovery after SIGKILL", plan{play: recovery, overlaps: true})
}

func (c *catalogue) postgres() {
	c.group = "postgres"
	c.add("pg-update", "One `UPDATE` of 30,000 ids", plan{play: largeUpdate, contenders: onPostgres, ids: 30_000})
	c.add("pg-writers", "8 writers on 1,000 ids", plan{play: busyWriters, contenders: append(onPostgres[:4:4], results.Unwatched), ids: 1000})
	c.add("pg-delay", "Commit to value", plan{play: commitToValue, contenders: onPostgres, ids: 20})
}

func (c *catalogue) freshness() {
	c.group = "freshness"
	c.add("fresh-1s", "1 s window, separate worker", plan{play: freshness(time.Second, true), ids: 5})
	c.add("fresh-0", "No window, one process", plan{play: freshness(0, false), ids: 20})
	c.add("fresh-0-split", "No window, separate worker", plan{play: freshness(0, true), ids: 20})
	c.add("backfill", "A live change during a backfill at 100 calls a second", plan{play: backfill, ids: 20, backlog: 5000, rate: 100})
	c.add("skew", "Skewed stream, 1 s window", plan{play: skew, ids: 10_000, shape: source.Config{Delay: 5 * time.Millisecond}})
}

func (c *catalogue) growth() {
	c.group = "growth"
	depths := []int{10_000, 100_000, 1_000_000}
	for _, depth := range depths {
		c.add(fmt.Sprint("depth-enqueue-", depth), "Enqueue behind "+count(depth)+" ids",
			plan{play: enqueueBehind, contenders: alone, ids: 20_000, backlog: depth})
	}
	for _, depth := range depths {
		c.add(fmt.Sprint("depth-drain-", depth), "Drain ahead of "+count(depth)+" ids",
			plan{play: drainAhead, contenders: alone, ids: 20_000, backlog: depth})
	}
	for _, n := range []int{1, 20, 200} {
		c.add(fmt.Sprint("aggregates-", n), fmt.Sprint("Aggregates: ", n), plan{play: manyAggregates, contenders: alone, ids: 40_000, aggregates: n})
	}
	c.add("idle-500", "500 idle aggregates", plan{play: idle, contenders: alone, aggregates: 500})
	for _, n := range []int{1, 2, 4, 8} {
		c.add(fmt.Sprint("replicas-", n), fmt.Sprint("100 ms source, replicas: ", n),
			plan{play: replicas(n), ids: 320 * n, shape: source.Config{Delay: 100 * time.Millisecond}})
	}
}

func (c *catalogue) distance() {
	c.group = "distance"
	for _, place := range []struct {
		name, title string
		plan
	}{
		{"1ms", "1 ms away", plan{distance: time.Millisecond, ids: 10_000}},
		{"5ms", "5 ms away", plan{distance: 5 * time.Millisecond, ids: 4000}},
		{"cluster", "3 shards", plan{shards: 3, ids: 15_000}},
	} {
		p := place.plan
		p.play = enqueue(1, 64)
		c.add(place.name+"-enqueue", place.title+", enqueue", p)
		p.play = drain
		c.add(place.name+"-drain", place.title+", drain", p)
		p.play, p.ids = read, 200
		c.add(place.name+"-read", place.title+", cached reads", p)
	}
}

func (c *catalogue) width() {
	c.group = "width"
	drains := func(name, title string, ids int, p plan) {
		p.play, p.ids = drain, ids
		c.add(name, title, p)
	}
	drains("paging-small", "3 pages of 10 rows", 5000, plan{shape: source.Config{Rows: 30, Pages: 3}})
	drains("paging-large", "40 pages of 100 rows", 250, plan{shape: source.Config{Rows: 4000, Pages: 40}})
	drains("groups-small", "4 groups in 20 rows", 10_000, plan{shape: source.Config{Kind: job.Groups}})
	drains("groups-large", "1,000 groups in 5,000 rows", 250, plan{shape: source.Config{Rows: 5000, Kind: job.Groups}})
	drains("raw-small", "Raw values of 2 rows", 10_000, plan{shape: source.Config{Rows: 2, Kind: job.Raw}})
	drains("raw-large", "Raw values of 1,000 rows", 800, plan{shape: source.Config{Rows: 1000, Kind: job.Raw}})
	goWorkers := rivals[:2:2]
	drains("library-small", "Go worker, 2 rows", 15_000, plan{contenders: goWorkers, asLibrary: true, shape: source.Config{Rows: 2}})
	drains("library-large", "Go worker, 200 rows", 4000, plan{contenders: goWorkers, asLibrary: true, shape: source.Config{Rows: 200}})
	c.add("read-large", "Cached reads of 1,000 rows", plan{play: read, ids: 50, shape: source.Config{Rows: 1000, Kind: job.Raw}})
	c.add("sweep-small", "Sweep of 200 ids", plan{play: sweep, ids: 200, sweep: true})
	c.add("sweep-large", "Sweep of 20,000 ids", plan{play: sweep, ids: 20_000, sweep: true})

	c.add("cache-miss", "A miss in the `cache` library", plan{play: cacheMiss, contenders: []results.Contender{results.Recalc, results.Aside}, ids: 10_000, embedded: true})
	c.add("cli-start", "`recalc version`", plan{play: cliStart, contenders: alone})
	c.add("cli-enqueue-small", "`recalc enqueue`, 10 ids", plan{play: cliEnqueue, contenders: alone, ids: 10})
	c.add("cli-enqueue-large", "`recalc enqueue`, 500,000 ids", plan{play: cliEnqueue, contenders: alone, ids: 500_000})
	c.add("embedded-small", "Embedded store, 500 ids", plan{play: embedded, contenders: alone, ids: 500, embedded: true})
	c.add("embedded-large", "Embedded store, 10,000 ids", plan{play: embedded, contenders: alone, ids: 10_000, embedded: true})
	c.add("embedded-read", "Embedded store, cached reads", plan{play: read, contenders: alone, ids: 1000, embedded: true})
}

func count(n int) string { return results.Figure(float64(n)) }

// choose returns the workloads whose name or group matches one of the patterns.
func choose(patterns string) ([]*workload, error) {
	all, chosen := workloads(), map[*workload]bool{}
	for pattern := range strings.SplitSeq(strings.ReplaceAll(patterns, "summary", summary), ",") {
		found := false
		for _, w := range all {
			if named, _ := path.Match(pattern, w.Name); named || pattern == w.Group { // a bad pattern matches nothing
				found, chosen[w] = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no workload or group matches %q; -list shows them", pattern)
		}
	}
	return slices.DeleteFunc(all, func(w *workload) bool { return !chosen[w] }), nil
}
