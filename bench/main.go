// Command bench runs the same job on recalc and its peers, checks every
// stored value, and compares them. README.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/recalc/recalc/bench/internal/results"
)

type options struct {
	run, contenders     string
	rounds              int
	duration            time.Duration
	scale               float64
	server, recalc, out string
	postgres            string
	profile             bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.run, "run", results.Headline, "groups, workloads or summary, with commas between; * matches anything")
	flag.StringVar(&o.contenders, "contenders", "", "who takes part, with commas between (default all)")
	flag.IntVar(&o.rounds, "rounds", 0, "trials of each workload and contender (default 3 for the headline, else 1)")
	flag.DurationVar(&o.duration, "duration", 4*time.Second, "length of each timed load, in whole seconds")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies every count of ids")
	flag.StringVar(&o.server, "server", "redis-server", "the store's `program`: Redis 7 or later, or Valkey")
	flag.StringVar(&o.postgres, "postgres", "", "the `directory` of PostgreSQL's programs (default that of the initdb on the PATH, or Debian's)")
	flag.StringVar(&o.recalc, "recalc", "", "a ready `binary`, in place of building the working tree")
	flag.StringVar(&o.out, "out", "out", "`directory` for results.json, results.md, chart.svg and profiles")
	flag.BoolVar(&o.profile, "profile", false, "write recalc's CPU and allocation profiles for each workload")
	list := flag.Bool("list", false, "list the workloads")
	from := flag.String("from", "", "run nothing; make the tables and chart of this JSON `file`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; choose workloads with -run", flag.Arg(0))
	case *list:
		for _, w := range workloads() {
			fmt.Printf("%-10s %-24s %s\n", w.Group, w.Name, w.Title)
		}
	case *from != "":
		err = redraw(*from, o.out)
	default:
		err = measure(ctx, o)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func measure(ctx context.Context, o options) error {
	if o.rounds < 0 || o.scale <= 0 || o.scale > 50 || o.duration < time.Second || o.duration > time.Minute {
		return errors.New("use -rounds of 1 or more, a -scale above 0 and up to 50, and a -duration from 1s to 1m")
	}
	if o.profile && o.recalc != "" {
		return errors.New("-profile makes a build of its own; leave out -recalc")
	}
	chosen, err := choose(o.run)
	if err != nil {
		return err
	}
	s := &session{options: o}
	named := strings.FieldsFunc(o.contenders, func(c rune) bool { return c == ',' })
	for _, name := range named {
		if !slices.Contains(results.Contenders, results.Contender(name)) {
			return fmt.Errorf("no contender is called %q; choose from %v", name, results.Contenders)
		}
	}
	for _, w := range chosen {
		for _, c := range w.contenders {
			if (len(named) == 0 || slices.Contains(named, string(c))) && !slices.Contains(s.entrants, c) {
				s.entrants = append(s.entrants, c)
			}
		}
	}
	if err := s.install(ctx, chosen); err != nil {
		return err
	}
	// A second thread here would spend the contenders' CPU on looking for work.
	runtime.GOMAXPROCS(1)
	failed := s.runAll(ctx, chosen)
	return errors.Join(publish(&s.results, o.out), failed)
}

func redraw(path, out string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var run results.Run
	if err := json.Unmarshal(text, &run); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return publish(&run, out)
}

func publish(run *results.Run, out string) error {
	fmt.Print("\n", run.Markdown())
	saved, err := json.MarshalIndent(run, "", "  ")
	if err != nil {
		return err
	}
	err = os.MkdirAll(out, 0o755)
	for name, text := range map[string]string{"results.json": string(saved) + "\n", "results.md": run.Markdown(), "chart.svg": run.Chart()} {
		if text != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(out, name), []byte(text), 0o644))
		}
	}
	return err
}
