package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recalc/recalc/bench/internal/results"
)

// trialLimit ends a trial that hangs.
const trialLimit = 5 * time.Minute

// session is one run of the harness.
type session struct {
	options
	entrants []results.Contender
	programs map[results.Contender][]string

	mu      sync.Mutex
	results results.Run
	failed  int
}

// runAll alternates the contenders within each round, and starts each round
// with another, so that a machine whose speed drifts favours none.
func (s *session) runAll(ctx context.Context, chosen []*workload) error {
	rounds := func(w *workload) int {
		if w.Group == results.Headline {
			return cmp.Or(s.rounds, 3)
		}
		return cmp.Or(s.rounds, 1)
	}
	var starting, overlapping sync.WaitGroup
	for _, w := range chosen {
		s.results.Workloads = append(s.results.Workloads, &w.Workload)
		for round := 0; w.overlaps && round < rounds(w); round++ {
			for _, c := range s.order(w, round) {
				starting.Add(1)
				idle := sync.OnceFunc(starting.Done)
				overlapping.Go(func() {
					defer idle()
					s.runTrial(ctx, w, c, idle)
				})
			}
		}
	}
	starting.Wait()
	for _, w := range chosen {
		for round := 0; !w.overlaps && round < rounds(w); round++ {
			for _, c := range s.order(w, round) {
				s.runTrial(ctx, w, c, nil)
			}
		}
	}
	overlapping.Wait()
	if s.failed > 0 {
		return fmt.Errorf("failed trials: %d", s.failed)
	}
	return context.Cause(ctx)
}

func (s *session) order(w *workload, round int) []results.Contender {
	order := slices.DeleteFunc(slices.Clone(w.contenders), func(c results.Contender) bool { return !slices.Contains(s.entrants, c) })
	first := round % max(len(order), 1)
	return append(order[first:], order[:first]...)
}

// runTrial keeps a trial's figures only if it passed its checks.
func (s *session) runTrial(ctx context.Context, w *workload, c results.Contender, idle func()) {
	limited, cancel := context.WithTimeoutCause(ctx, trialLimit, errors.New("the trial took too long"))
	defer cancel()
	began := time.Now()
	t := &trial{session: s, workload: w, contender: c, idle: idle}
	err := t.perform(limited)
	if ctx.Err() != nil {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failed++
		t.samples, t.cost, t.faults = nil, nil, append(t.faults, "failed: "+err.Error())
	}
	var shown []string
	for _, fault := range t.faults {
		s.results.Faults = append(s.results.Faults, fmt.Sprintf("%s, %s: %s", w.Name, c, fault))
	}
	for _, sample := range t.samples {
		w.Add(sample.metric, c, sample.value)
		shown = append(shown, strings.TrimSpace(sample.metric.Name+" "+results.Figure(sample.value)+" "+sample.metric.Unit))
	}
	if t.cost != nil {
		w.AddCost(t.op, c, *t.cost)
		shown = append(shown, fmt.Sprintf("CPU %s + %s µs", results.Figure(t.cost.Contender), results.Figure(t.cost.Store)))
	}
	log.Printf("%-24s %-12s %5.1fs  %s", w.Name, c, time.Since(began).Seconds(), strings.Join(append(shown, t.faults...), "; "))
}
