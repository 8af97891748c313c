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

const bullmqDir = "contenders/bullmq"

// library is the program that stands in for recalc as the Go worker.
const library results.Contender = "library"

// install builds the programs, and notes what they are.
func (s *session) install(ctx context.Context) (err error) {
	if _, err := os.Stat(bullmqDir); err != nil {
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
	for _, c := range []results.Contender{results.Recalc, library, results.Asynq, results.Empty} {
		if err := s.build(ctx, c); err != nil {
			return err
		}
	}
	s.programs[results.FastHTTP] = []string{s.programs[results.Empty][0], "fasthttp"}
	if slices.Contains(s.entrants, results.BullMQ) {
		if err := s.installBullMQ(ctx); err != nil {
			return err
		}
	}
	s.describe(ctx)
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

func (s *session) installBullMQ(ctx context.Context) error {
	node, err := output(ctx, ".", "node", "-p", "process.execPath")
	if err != nil {
		return fmt.Errorf("%w; install Node.js 20 or later, or leave bullmq out of -contenders", err)
	}
	if _, err := output(ctx, bullmqDir, "npm", "ls"); err != nil {
		log.Print("installing BullMQ")
		if _, err := output(ctx, bullmqDir, "npm", "ci", "--no-audit", "--no-fund"); err != nil {
			return err
		}
	}
	script, err := filepath.Abs(filepath.Join(bullmqDir, "server.js"))
	s.programs[results.BullMQ] = []string{node, script}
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
	s.results.Method = []string{
		fmt.Sprintf("%s, on %d cores of %s, shared by the contender, the store, the source and the load",
			time.Now().Format(time.DateOnly), runtime.NumCPU(), find(`model name\s*: (.+)`, "cat", "/proc/cpuinfo")),
		fmt.Sprintf("recalc %s and asynq %s on %s; BullMQ %s on Node.js %s; %s %s",
			recalc, find(`asynq v(\S+)`, "cat", "go.mod"), runtime.Version(),
			find(`"bullmq": "(.+)"`, "cat", bullmqDir+"/package.json"), find(`v(.+)`, "node", "--version"),
			filepath.Base(s.server), find(`v=(\S+)`, s.server, "--version")),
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
