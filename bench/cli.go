package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
	"github.com/recalc/recalc/bench/internal/source"
)

var elapsed = results.Metric{Unit: "ms", Less: true}

// command runs recalc to its end, and returns the milliseconds that took.
func (t *trial) command(env []string, args ...string) (float64, error) {
	cmd := exec.CommandContext(t, t.session.programs[results.Recalc][0], args...)
	cmd.Env = append([]string{"HOME=" + t.Dir}, env...)
	began := time.Now()
	if text, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("recalc %s: %w\n%s", args[0], err, text)
	}
	return millis(time.Since(began)), nil
}

func cliStart(t *trial) (err error) {
	times := make([]float64, 21)
	for i := range times {
		if times[i], err = t.command(nil, "version"); err != nil {
			return err
		}
	}
	t.record(elapsed, results.Median(times))
	return nil
}

func cliEnqueue(t *trial) error {
	r, err := t.start(apiOnly)
	if err != nil {
		return err
	}
	count, path := t.scaled(t.ids), filepath.Join(t.Dir, "ids.txt")
	var list []byte
	for n := range count {
		list = fmt.Appendln(list, source.ID(n))
	}
	if err := os.WriteFile(path, list, 0o600); err != nil {
		return err
	}
	took, err := t.command([]string{"RECALC_URL=" + r.url(""), "RECALC_TOKEN=" + t.token}, "enqueue", job.Aggregate, "--file", path)
	if err != nil {
		return err
	}
	t.record(elapsed, took)
	return r.verifyQueued(count, count)
}
