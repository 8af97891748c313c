package recalc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/recalc/recalc/status"
	"github.com/recalc/recalc/worker"
)

const (
	followEvery = time.Second
	// longestSetting keeps every time far from overflow, in Go and in Lua.
	longestSetting  = 365 * 24 * time.Hour
	mostConcurrency = 10_000
)

var overridable = []string{"ttl", "max_stale", "batch_delay", "concurrency", "rate"}

// settings are the limits in force: the Config with the store's overrides on top.
type settings struct {
	worker.Limits
	ttl       time.Duration
	rate      float64
	overrides status.Settings
}

// resolve applies overrides, as the store holds them, to the Config.
func (a *Aggregate) resolve(stored map[string]string) (*settings, error) {
	o, err := decodeOverrides(stored)
	if err != nil {
		return nil, err
	}
	s := &settings{ttl: seconds(o.TTL, a.cfg.TTL), rate: *cmp.Or(o.Rate, &a.cfg.Rate), overrides: o}
	s.Concurrency = *cmp.Or(o.Concurrency, &a.cfg.Concurrency)
	s.Window = seconds(o.BatchDelay, a.cfg.BatchDelay)
	s.MaxStale = seconds(o.MaxStale, cmp.Or(a.cfg.MaxStale, s.Window+5*time.Second))

	switch {
	case s.ttl < time.Millisecond || s.ttl > longestSetting:
		err = fmt.Errorf("ttl is %s; use between a millisecond and a year", s.ttl)
	case s.Window < 0 || s.Window > longestSetting:
		err = fmt.Errorf("batch_delay is %s; use between 0 and a year", s.Window)
	case s.MaxStale <= s.Window || s.MaxStale > longestSetting:
		err = fmt.Errorf("max_stale is %s; use more than the batch_delay of %s, and at most a year", s.MaxStale, s.Window)
	case s.Concurrency < 1 || s.Concurrency > mostConcurrency:
		err = fmt.Errorf("concurrency is %d; use between 1 and %d", s.Concurrency, mostConcurrency)
	case s.rate < 0:
		err = fmt.Errorf("rate is %g; use calls a second, or 0 for no limit", s.rate)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadSetting, err)
	}
	return s, nil
}

func seconds(override *float64, otherwise time.Duration) time.Duration {
	if override == nil {
		return otherwise
	}
	limit := 2 * longestSetting.Seconds()
	return time.Duration(min(max(*override, -limit), limit) * float64(time.Second))
}

// The store holds each override as a JSON number under its JSON name.
func decodeOverrides(stored map[string]string) (o status.Settings, err error) {
	numbers := map[string]json.Number{}
	for _, name := range overridable {
		if value, ok := stored[name]; ok {
			numbers[name] = json.Number(value)
		}
	}
	if err := recode(numbers, &o); err != nil {
		return o, fmt.Errorf("%w: %w", ErrBadSetting, err)
	}
	return o, nil
}

func encodeOverrides(o status.Settings) (map[string]string, error) {
	var numbers map[string]json.Number
	if err := recode(o, &numbers); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadSetting, err)
	}
	stored := map[string]string{}
	for name, n := range numbers {
		stored[name] = n.String()
	}
	return stored, nil
}

func recode[From, To any](from From, to *To) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// adopt puts the store's overrides in force. If they do not fit this replica's
// Config, it goes by the Config alone, so that all replicas agree.
func (a *Aggregate) adopt(stored map[string]string) status.Tuning {
	a.tuning.Lock()
	defer a.tuning.Unlock()
	s, err := a.resolve(stored)
	ignored := ""
	if err != nil {
		ignored = err.Error()
		if !maps.Equal(stored, a.ignored) {
			a.log.Error("ignoring the overrides in the store; change or clear them", "error", err)
		}
		a.ignored = stored
		s, _ = a.resolve(nil) // checked at the start
		s.overrides, _ = decodeOverrides(stored)
	}
	old := a.live.Swap(s)
	if old.rate != s.rate {
		a.source.SetRate(s.rate)
	}
	if old.Limits != s.Limits {
		a.worker.Wake()
	}
	return status.Tuning{Ignored: ignored, Overrides: s.overrides, Effective: status.Settings{
		TTL: new(s.ttl.Seconds()), MaxStale: new(s.MaxStale.Seconds()), BatchDelay: new(s.Window.Seconds()),
		Concurrency: new(s.Concurrency), Rate: new(s.rate),
	}}
}

// follow keeps the overrides current until ctx ends.
func (a *Aggregate) follow(ctx context.Context) {
	ticker := time.NewTicker(followEvery)
	defer ticker.Stop()
	for turn := 1; ; turn++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			a.refresh(ctx, turn%3 == 0)
		}
	}
}

// refresh reads the overrides. With rehearse it also makes the kinds of call
// that an enqueue makes, so that a missing grant or a wrong mode shows before
// any request does.
func (a *Aggregate) refresh(ctx context.Context, rehearse bool) {
	_, _ = a.Tuning(ctx) // the settings in force outlast an outage
	if rehearse {
		_, _ = a.queue.Change(ctx, nil)
		_ = a.entries.Rehearse(ctx)
	}
}

// Tuning returns the overrides and the settings in force.
func (a *Aggregate) Tuning(ctx context.Context) (status.Tuning, error) {
	return a.adopted(a.queue.Settings(ctx))
}

// Override changes the settings that are set in o, for the whole fleet. Every
// replica follows within seconds, and restarts keep them.
func (a *Aggregate) Override(ctx context.Context, o status.Settings) (status.Tuning, error) {
	changes, err := encodeOverrides(o)
	if err != nil {
		return status.Tuning{}, err
	}
	stored, err := a.queue.Settings(ctx)
	if err != nil {
		return status.Tuning{}, err
	}
	maps.Copy(stored, changes)
	if _, err := a.resolve(stored); err != nil {
		return status.Tuning{}, err
	}
	return a.adopted(a.queue.Change(ctx, changes))
}

// ClearOverrides returns the fleet to its configured settings.
func (a *Aggregate) ClearOverrides(ctx context.Context) (status.Tuning, error) {
	changes := map[string]string{}
	for _, name := range overridable {
		changes[name] = ""
	}
	return a.adopted(a.queue.Change(ctx, changes))
}

func (a *Aggregate) adopted(stored map[string]string, err error) (status.Tuning, error) {
	if err != nil {
		return status.Tuning{}, err
	}
	return a.adopt(stored), nil
}
