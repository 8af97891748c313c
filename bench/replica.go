package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
	"github.com/recalc/recalc/bench/internal/rig"
	"github.com/recalc/recalc/bench/internal/source"
)

// Settings that workloads lay over the defaults.
const (
	apiOnly    = "ROLE=api"
	workerOnly = "ROLE=worker"
	noWindow   = "BATCH_DELAY_SECONDS=0"
)

// idsPerRequest is the most that POST /v1/recalculations takes.
const idsPerRequest = 100

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// replica is one process of the contender.
type replica struct {
	*rig.Process
	t    *trial
	addr string
}

// launch starts a replica. All contenders take recalc's settings.
func (t *trial) launch(settings ...string) (*replica, error) {
	port, err := rig.FreePort()
	if err != nil {
		return nil, err
	}
	env, err := t.environment(port)
	if err != nil {
		return nil, err
	}
	program := t.contender
	if t.asLibrary && program == results.Recalc && slices.Contains(settings, workerOnly) {
		program = library
	}
	process, err := t.Spawn(t.session.programs[program], append(env, settings...))
	if err != nil {
		return nil, err
	}
	t.latest = &replica{process, t, "127.0.0.1:" + port}
	return t.latest, nil
}

// runRecalc runs a command of recalc's to its end, with a replica's settings.
func (t *trial) runRecalc(args ...string) (err error) {
	cmd := exec.CommandContext(t, t.session.programs[results.Recalc][0], args...)
	if cmd.Env, err = t.environment("0"); err != nil {
		return err
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("recalc %s: %w\n%s", strings.Join(args, " "), err, text)
	}
	return nil
}

func (t *trial) environment(port string) ([]string, error) {
	env := []string{
		"HOST=127.0.0.1", "PORT=" + port, "JWT_SECRET=" + t.secret, "PRODUCTS_SERVICE_URL=" + t.source.URL,
		"BATCH_DELAY_SECONDS=5", fmt.Sprint("MAX_QUEUE_SIZE=", job.MaxQueueSize),
		"JOB=" + string(t.shape.Kind), "NODE_ENV=production", "BENCH_PROFILE=" + t.profileStem(),
	}
	if t.store != nil {
		env = append(env, "CACHE_URL=redis://"+t.storeAddr)
	}
	if t.database != nil {
		env = append(env, "DATABASE_URL="+t.database.URL)
	}
	if t.rate > 0 {
		env = append(env, fmt.Sprint("RATE=", t.rate))
	}
	if t.shards > 1 {
		env = append(env, "CACHE_MODE=cluster")
	}
	if file := t.definitions(); file != "" {
		path := filepath.Join(t.Dir, port+".yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			return nil, err
		}
		env = append(env, "RECALC_CONFIG="+path)
	}
	return env, nil
}

// start is launch, and waits until the replica is ready.
func (t *trial) start(settings ...string) (*replica, error) {
	r, err := t.launch(settings...)
	if err != nil {
		return nil, err
	}
	return r, t.Await("a replica", 5*time.Millisecond, func() (bool, error) {
		_, err := r.call(http.MethodGet, "/ready", nil)
		return err == nil, nil
	})
}

// latestLog may explain a failed trial.
func (t *trial) latestLog() error {
	if t.latest == nil {
		return nil
	}
	return fmt.Errorf("the latest replica's log ends:\n%s", t.latest.Tail())
}

// definitions returns recalc's file of aggregates, or "" if the built-in one does the job.
func (t *trial) definitions() string {
	if t.database != nil {
		return sellerDefinitions
	}
	if t.rate == 0 && !t.bulk && !t.sweep && t.aggregates == 0 && t.shape.Pages == 0 && t.shape.Kind == job.Stats {
		return ""
	}
	from := `url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}"`
	if t.bulk {
		from = `url: "${PRODUCTS_SERVICE_URL}/v1/products?categories={ids}", bulk: {size: 100, id: /category}`
	}
	if t.shape.Pages > 0 {
		from += ", paging: {next: /links/next}"
	}
	if t.rate > 0 {
		from += fmt.Sprintf(", rate: %d/s", t.rate)
	}
	const stats = "productCount: {op: count}, totalStock: {op: sum, of: /stock}, averagePrice: {op: avg, of: /price, round: 2}"
	rest := map[job.Kind]string{
		job.Stats:  "id_field: categoryId, fields: {" + stats + "}",
		job.Groups: "id_field: categoryId, fields: {" + stats + ", stockByBrand: {op: sum, of: /stock, by: /brand}}",
		job.Raw:    "fields: raw",
	}[t.shape.Kind]
	if t.sweep {
		rest += `, sweep: {url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data}`
	}
	var file strings.Builder
	fmt.Fprintf(&file, "service: %s\naggregates:\n", job.Service)
	for i := range max(t.aggregates, 1) {
		fmt.Fprintf(&file, "  %s: {source: {%s, auth: service-jwt, rows: /data}, %s}\n", t.aggregateOf(i*idsPerRequest), from, rest)
	}
	return file.String()
}

// aggregateOf deals the ids out among the aggregates, a request's worth at a time.
func (t *trial) aggregateOf(n int) string {
	if t.aggregates == 0 {
		return job.Aggregate
	}
	return fmt.Sprint("stats", n/idsPerRequest%t.aggregates)
}

func (r *replica) url(path string) string { return "http://" + r.addr + path }

// call returns the body of a successful reply.
func (r *replica) call(method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(r.t, method, r.url(path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+r.t.token)
	req.Header.Set("Content-Type", "application/json")
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if res.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, res.Status, reply)
	}
	return reply, err
}

func get[Data any](r *replica, path string) (Data, error) {
	var envelope struct{ Data Data }
	reply, err := r.call(http.MethodGet, path, nil)
	if err == nil {
		err = json.Unmarshal(reply, &envelope)
	}
	return envelope.Data, err
}

func (r *replica) post(ids []int) error { return r.postTo(ids, false) }

// postTo queues ids as changes or, with background, as a backfill.
func (r *replica) postTo(ids []int, background bool) error {
	var group errgroup.Group
	group.SetLimit(8)
	for part := range slices.Chunk(ids, idsPerRequest) {
		path, body := "/v1/recalculations", []byte(`{"categoryIds":[`)
		if r.t.aggregates > 0 || background {
			path, body = "/v1/aggregates/"+r.t.aggregateOf(part[0])+"/recalculations", fmt.Appendf(nil, `{"background":%t,"ids":[`, background)
		}
		for _, n := range part {
			body = fmt.Appendf(body, `"%s",`, source.ID(n))
		}
		group.Go(func() error {
			_, err := r.call(http.MethodPost, path, append(body[:len(body)-1], "]}"...))
			return err
		})
	}
	return group.Wait()
}

// verifyReads reads each id over HTTP, checks its value, and returns the source calls that this took.
func (r *replica) verifyReads(ids []int) (calls int, err error) {
	before := r.t.source.Totals().Calls
	var group errgroup.Group
	group.SetLimit(8)
	for _, n := range ids {
		group.Go(func() error {
			value, err := get[json.RawMessage](r, "/v1/category-stats/"+source.ID(n))
			if err != nil {
				return err
			}
			return r.t.source.Check(n, value)
		})
	}
	err = group.Wait()
	return r.t.source.Totals().Calls - before, err
}

const queuePath = "/v1/queues/" + job.Aggregate

// unfinished counts the ids that wait or run.
func (r *replica) unfinished() (int, error) {
	queue, err := get[struct{ Depth, Running int }](r, queuePath)
	return queue.Depth + queue.Running, err
}

func (r *replica) verifyQueued(least, most int) error {
	count, err := r.unfinished()
	if err == nil && (count < least || count > most) {
		return fmt.Errorf("the queue holds %d ids; want %d to %d", count, least, most)
	}
	return err
}

func (r *replica) awaitIdle() error {
	return r.t.Await("an empty queue", 10*time.Millisecond, func() (bool, error) {
		count, err := r.unfinished()
		return count == 0, err
	})
}
