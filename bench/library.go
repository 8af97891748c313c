package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/recalc/recalc/bench/internal/results"
)

var nanosPerOp = regexp.MustCompile(`([\d.]+) ns/op`)

// cacheMiss runs one contender's part of BenchmarkMiss in ./cache, which starts a server of its own.
func cacheMiss(t *trial) error {
	cmd := exec.CommandContext(t, t.session.programs[cacheBenchmarks][0], "-test.run=^$",
		fmt.Sprintf("-test.bench=^BenchmarkMiss$/^%s$", t.contender), fmt.Sprintf("-test.benchtime=%dx", t.scaled(t.ids)))
	cmd.Env = append(os.Environ(), "RECALC_TEST_SERVER="+t.session.server)
	text, err := cmd.CombinedOutput()
	match := nanosPerOp.FindSubmatch(text)
	if err != nil || match == nil {
		return fmt.Errorf("the benchmark gave no result:\n%s", text)
	}
	nanos, err := strconv.ParseFloat(string(match[1]), 64)
	t.record(results.Metric{Unit: "µs", Less: true}, nanos/1000)
	return err
}
