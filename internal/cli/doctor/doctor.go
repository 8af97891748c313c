// Package doctor checks that the stores and sources in a replica's settings are
// fit for it, and says how to mend what is not.
//
// It changes no data: each write that it tries is one that cannot take effect.
// What a server will not reveal is Unknown, and never a failure.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/recalc/recalc/internal/service/config"
)

// Verdict is the outcome of one check.
type Verdict string

// The verdicts. Fail means that recalc cannot work, or cannot keep its promises.
const (
	OK      Verdict = "ok"
	Unknown Verdict = "unknown"
	Warn    Verdict = "warn"
	Fail    Verdict = "fail"
)

// Finding is what one check found.
type Finding struct {
	// Subject is the store, node or source that was checked.
	Subject string  `json:"subject"`
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix"`
}

func found(verdict Verdict, format string, args ...any) Finding {
	return Finding{Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

func (f Finding) of(subject, check string) Finding {
	f.Subject, f.Check = subject, check
	return f
}

// Run checks the settings in env, and as much else as their faults allow. ids
// holds, by aggregate, a real id to load from its source.
func Run(ctx context.Context, env config.Env, ids map[string]string) ([]Finding, error) {
	cfg, settingsErr := config.Load(env)
	stores, storesErr := config.LoadStores(env)
	definitions, definitionsErr := config.LoadDefinitions(env)
	findings := []Finding{checkSettings(definitions, settingsErr).of("settings", "values")}
	if definitionsErr != nil {
		return findings, nil
	}
	for name := range ids {
		if !slices.ContainsFunc(definitions.Aggregates, func(a config.Aggregate) bool { return a.Name == name }) {
			return nil, fmt.Errorf("no aggregate is named %q", name)
		}
	}

	var checks []func() []Finding
	if storesErr == nil {
		for _, s := range serversOf(stores, definitions.Aggregates) {
			checks = append(checks, func() []Finding { return s.check(ctx) })
		}
	}
	for _, a := range definitions.Aggregates {
		if !a.Source.IsQuery {
			checks = append(checks, func() []Finding {
				return []Finding{checkSource(ctx, a, cfg.Auth.Secret, ids[a.Name]).of("sources", a.Name)}
			})
		}
	}
	checks = append(checks, func() []Finding { return CheckDatabases(ctx, env, definitions, ids, Fail) })
	// Together, so that several silent servers cost one wait.
	results := make([][]Finding, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() { results[i] = check() })
	}
	wg.Wait()
	return append(findings, slices.Concat(results...)...), ctx.Err()
}

func checkSettings(definitions config.Definitions, err error) Finding {
	if err != nil {
		return found(Fail, "%v", err).fix("run doctor with the service's own environment; with these values it would not start")
	}
	var names []string
	for _, a := range definitions.Aggregates {
		names = append(names, a.Name)
	}
	return found(OK, "valid, with the aggregates: %s", strings.Join(names, ", "))
}
