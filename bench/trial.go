package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
	"github.com/recalc/recalc/bench/internal/rig"
	"github.com/recalc/recalc/bench/internal/source"
)

// trial is one contender's turn at one workload, on a store and a source of its own.
type trial struct {
	*rig.Rig
	session *session
	*workload
	contender results.Contender
	// idle says that the trial will only wait from now on, so others may start.
	idle func()

	source        *source.Source
	store         *rig.Store    // nil for the embedded store
	database      *rig.Postgres // nil unless the job is on PostgreSQL
	storeAddr     string        // through the slow link, if there is one
	secret, token string
	latest        *replica

	samples []sample
	op      string
	cost    *results.Cost
	faults  []string
}

type sample struct {
	metric results.Metric
	value  float64
}

func (t *trial) perform(ctx context.Context) (err error) {
	if t.Rig, err = rig.New(ctx); err != nil {
		return err
	}
	defer t.Close()
	t.secret = rand.Text() + rand.Text()
	if t.token, err = job.Token(t.secret, jwt.MapClaims{"sub": "bench", "scope": "recalc:admin"}); err != nil {
		return err
	}
	shape := t.shape
	shape.Rows, shape.Listed = cmp.Or(shape.Rows, 20), t.scaled(t.ids)
	if t.source, err = source.Start(shape); err != nil {
		return err
	}
	t.Defer(t.source.Close)
	if err := t.startStore(); err != nil {
		return err
	}
	if err := t.play(t); err != nil {
		return errors.Join(err, t.latestLog())
	}
	return context.Cause(t)
}

func (t *trial) startStore() (err error) {
	if t.embedded {
		return nil
	}
	if t.store, err = t.StartStore(t.session.server, max(t.shards, 1)); err != nil {
		return err
	}
	if t.storeAddr = t.store.Addr; t.distance > 0 {
		t.storeAddr, err = t.Delayed(t.store.Addr, t.distance)
	}
	return err
}

func (t *trial) scaled(count int) int {
	return max(int(float64(count)*t.session.scale), min(count, job.Concurrency))
}

func (t *trial) record(m results.Metric, value float64) {
	t.samples = append(t.samples, sample{m, value})
}

func (t *trial) recordRate(unit string, count int, took time.Duration) {
	t.record(results.Metric{Unit: unit}, float64(count)/took.Seconds())
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// meter times one stretch of a trial, and counts its CPU.
type meter struct {
	*trial
	replicas []*rig.Process
	began    time.Time
	cpu      [3]time.Duration
}

func (t *trial) startMeter(replicas ...*replica) (*meter, error) {
	m := &meter{trial: t}
	for _, r := range replicas {
		m.replicas = append(m.replicas, r.Process)
	}
	if t.profiled() {
		if _, err := m.commandStats(); err != nil {
			return nil, err
		}
		if err := m.replicas[0].Signal(syscall.SIGUSR1); err != nil {
			return nil, err
		}
	}
	m.began, m.cpu = time.Now(), m.readCPU()
	return m, nil
}

func (m *meter) readCPU() [3]time.Duration {
	var store time.Duration
	if m.store != nil {
		store = rig.CPU(m.store.Processes...)
	}
	return [3]time.Duration{rig.CPU(m.replicas...), store, rig.OwnCPU()}
}

// stop records the cost of count ops. generator is the CPU time of wrk, if it ran.
func (m *meter) stop(op string, count int, generator time.Duration) (took time.Duration, err error) {
	took, now := time.Since(m.began), m.readCPU()
	now[2] += generator
	each := func(i int) float64 { return millis(now[i]-m.cpu[i]) * 1000 / float64(count) }
	m.op, m.cost = op, &results.Cost{Contender: each(0), Store: each(1), Harness: each(2)}
	if m.profiled() {
		err = m.saveProfiles()
	}
	return took, err
}

func (t *trial) profiled() bool { return t.session.profile && t.contender == results.Recalc }

func (t *trial) profileStem() string { return filepath.Join(t.session.out, t.Name) }

func (m *meter) commandStats() (string, error) {
	if m.store == nil {
		return "", nil
	}
	return m.store.CommandStats()
}

func (m *meter) saveProfiles() error {
	stats, err := m.commandStats()
	if err := errors.Join(err, os.MkdirAll(m.session.out, 0o755),
		os.WriteFile(m.profileStem()+".commands.txt", []byte(stats), 0o644), m.replicas[0].Signal(syscall.SIGUSR1)); err != nil {
		return err
	}
	log.Printf("go tool pprof -top -cum %s.cpu.prof", m.profileStem())
	return m.Await("the profile", 10*time.Millisecond, func() (bool, error) {
		return os.Remove(filepath.Join(m.Dir, "profiled")) == nil, nil
	})
}

// recordLongestScript reports on the scripts since Store.WatchScripts.
func (t *trial) recordLongestScript() error {
	longest, which, err := t.store.LongestScript()
	log.Printf("longest script, %s: %s", longest, which)
	t.record(results.Metric{Name: "longest script", Unit: "ms", Less: true}, millis(longest))
	return err
}

// numbers returns the ids from first on.
func numbers(first, count int) []int {
	ids := make([]int, count)
	for i := range ids {
		ids[i] = first + i
	}
	return ids
}

func (t *trial) keys(ids []int) []string {
	keys := make([]string, len(ids))
	for i, n := range ids {
		keys[i] = job.Key(t.aggregateOf(n), source.ID(n))
	}
	return keys
}

// awaitStored returns as soon as every id has had a value, and tells whether any was late.
func (t *trial) awaitStored(ids []int) (waited bool, err error) {
	keys := t.keys(ids)
	err = t.Await(fmt.Sprint(len(ids), " values"), time.Millisecond, func() (done bool, err error) {
		keys, err = t.store.Missing(keys)
		waited = waited || len(keys) > 0
		return len(keys) == 0, err
	})
	return waited, err
}

// wrong returns a complaint for each id whose stored value is not the current one.
func (t *trial) wrong(ids []int) (complaints []error, err error) {
	for part := range slices.Chunk(ids, 1000) {
		values, err := t.store.Get(t.keys(part))
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			if err := t.source.Check(part[i], value); err != nil {
				complaints = append(complaints, err)
			}
		}
	}
	return complaints, nil
}

func (t *trial) verify(ids []int) error {
	complaints, err := t.wrong(ids)
	if len(complaints) > 0 {
		return fmt.Errorf("%d of %d values are wrong; %w", len(complaints), len(ids), complaints[0])
	}
	return err
}
