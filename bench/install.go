package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc/bench/internal/results"
)

// library is the program that stands in for recalc as the Go worker.
const library results.Contender = "library"

// cacheBenchmarks is the test program of ./cache.
const cacheBenchmarks results.Contender = "cache"

// oldestNode is the release of Node.js that the contenders written for it need.
const oldestNode = 26

// install builds the programs, and notes what they are.
func (s *session) install(ctx context.Context, chosen []*workload) (err error) {
	if _, err := os.Stat("contenders"); err != nil {
		return errors.New("run this in the bench directory, or as: go -C bench run . [flags]")
	}
	if _, err := exec.LookPath("wrk"); err != nil {
		return fmt.Errorf("%w; install the wrk package", err)
	}
	if s.server, err = locate(s.server); err != nil {
		return fmt.Errorf("%w; install Redis or Valkey, or name it with -server", err)
	}
	if s.out, err = filepath.Abs(s.out); err != nil {
		return err
	}
	log.Print("building")
	s.programs = map[results.Contender][]string{}
	for _, c := range append(programsOf(chosen), s.entrants...) {
		if err := s.installOne(ctx, c); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(chosen, func(w *workload) bool { return slices.Contains(w.contenders, results.Poller) }) {
		if err := s.findPostgres(); err != nil {
			return err
		}
	}
	s.describe(ctx)
	return nil
}

// programsOf returns what the workloads need beside their contenders.
func programsOf(chosen []*workload) (programs []results.Contender) {
	for _, w := range chosen {
		if w.asLibrary {
			programs = append(programs, library)
		}
		if slices.Contains(w.contenders, results.Aside) {
			programs = append(programs, cacheBenchmarks)
		}
	}
	return slices.Compact(programs)
}

func (s *session) installOne(ctx context.Context, c results.Contender) error {
	switch c {
	case results.BullMQ, results.Graphile:
		return s.installForNode(ctx, c)
	case results.FastHTTP:
		err := s.build(ctx, results.Empty)
		s.programs[c] = append(slices.Clone(s.programs[results.Empty]), "fasthttp")
		return err
	case results.Source, results.Unwatched, results.Aside: // they have no program of their own
		return nil
	}
	return s.build(ctx, c)
}

func (s *session) findPostgres() (err error) {
	if s.postgres != "" {
		s.postgres, err = filepath.Abs(s.postgres)
		return err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if initdb, err := locate("initdb"); err == nil {
		s.postgres = filepath.Dir(initdb)
	} else if len(debian) > 0 {
		s.postgres = filepath.Dir(slices.Max(debian))
	} else {
		return errors.New("found no initdb; install PostgreSQL, or name the directory of its programs with -postgres")
	}
	return nil
}

func locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func (s *session) build(ctx context.Context, c results.Contender) error {
	if c == results.Recalc && s.recalc != "" {
		path, err := locate(s.recalc)
		s.programs[c] = []string{path}
		return err
	}
	dir := filepath.Join("contenders", string(c))
	if c == results.Recalc {
		dir = "../cmd/recalc"
	}
	binary, err := filepath.Abs(filepath.Join("bin", string(c)))
	if err != nil {
		return err
	}
	args := []string{"build"}
	if c == cacheBenchmarks {
		dir, args = "cache", []string{"test", "-c"}
	}
	if s.profile && (c == results.Recalc || c == library) {
		binary += "-profile"
		if err := writeOverlay(binary + ".json"); err != nil {
			return err
		}
		args = append(args, "-tags=profile", "-overlay="+binary+".json")
	}
	s.programs[c] = []string{binary}
	_, err = output(ctx, dir, "go", append(args, "-o", binary, ".")...)
	return err
}

// writeOverlay has go build see profile/hook.go in the directory that it runs in.
func writeOverlay(path string) error {
	hook, err := filepath.Abs("profile/hook.go")
	if err != nil {
		return err
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {"profile_hook.go": hook}})
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, overlay, 0o644))
}

func (s *session) installForNode(ctx context.Context, c results.Contender) error {
	dir := filepath.Join("contenders", string(c))
	node, err := output(ctx, ".", "node", "-p", fmt.Sprintf("parseInt(process.versions.node) >= %d ? process.execPath : ''", oldestNode))
	if err != nil || node == "" {
		return errors.Join(err, fmt.Errorf("put Node.js %d or later on the PATH, or leave %s out of -contenders", oldestNode, c))
	}
	if _, err := output(ctx, dir, "npm", "ls"); err != nil {
		log.Print("installing ", c)
		if _, err := output(ctx, dir, "npm", "ci", "--no-audit", "--no-fund"); err != nil {
			return err
		}
	}
	script, err := filepath.Abs(filepath.Join(dir, "server.js"))
	s.programs[c] = []string{node, script}
	return err
}

func (s *session) describe(ctx context.Context) {
	find := func(pattern string, argv ...string) string {
		text, _ := output(ctx, ".", argv[0], argv[1:]...) // what is unknown spoils no figure
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
			return match[1]
		}
		return "(unknown)"
	}
	recalc := find(`(.+)`, "git", "describe", "--always", "--dirty")
	if s.recalc != "" {
		recalc = find(`recalc (\S+)`, s.programs[results.Recalc][0], "version")
	}
	servers := filepath.Base(s.server) + " " + find(`v=(\S+)`, s.server, "--version")
	if s.postgres != "" {
		servers += "; PostgreSQL " + find(`\) (\S+)`, filepath.Join(s.postgres, "postgres"), "--version") + " without fsync"
	}
	s.results.Method = []string{
		fmt.Sprintf("%s, on %d cores of %s, shared by the contender, the store, the source and the load",
			time.Now().Format(time.DateOnly), runtime.NumCPU(), find(`model name\s*: (.+)`, "cat", "/proc/cpuinfo")),
		fmt.Sprintf("recalc %s, asynq %s and River %s on %s; BullMQ %s and Graphile Worker %s on Node.js %s; %s",
			recalc, find(`asynq v(\S+)`, "cat", "go.mod"), find(`river v(\S+)`, "cat", "go.mod"), runtime.Version(),
			find(`"bullmq": "(.+)"`, "cat", "contenders/bullmq/package.json"),
			find(`"graphile-worker": "(.+)"`, "cat", "contenders/graphile/package.json"), find(`v(.+)`, "node", "--version"), servers),
		fmt.Sprintf("Medians of `%s`", strings.Join(append([]string{"go -C bench run ."}, os.Args[1:]...), " ")),
	}
}

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, text)
	}
	return strings.TrimSpace(string(text)), nil
}
