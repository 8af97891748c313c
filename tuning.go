package recalc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/fleet"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/status"
	"github.com/recalc/recalc/worker"
)

const (
	pausedSetting = "paused"
	// longestSetting keeps every time far from overflow, in Go and in Lua.
	longestSetting  = limits.Longest
	mostConcurrency = 10_000
)

var overridable = []string{"ttl", "max_stale", "batch_delay", "concurrency", "rate"}

// settings are the limits in force: the Config with the store's overrides on top.
type settings struct {
	worker.Limits
	ttl       time.Duration
	rate      float64
	overrides status.Settings
	// ignored says why the overrides are not in force, or is "".
	ignored string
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

// adopt puts the store's overrides in force, and reports whether that changed the
// ttl. If they do not fit this replica's Config, it goes by the Config alone, so
// that all replicas agree. The fleet calls it with one record at a time.
func (a *Aggregate) adopt(stored map[string]string) (newTTL bool) {
	s, err := a.resolve(stored)
	if err != nil {
		s, _ = a.resolve(nil) // checked at the start
		s.overrides, _ = decodeOverrides(stored)
		s.ignored = err.Error()
	}
	old := a.live.Swap(s)
	if s.ignored != "" && s.ignored != old.ignored {
		a.log.Error("ignoring the overrides in the store; change or clear them", "error", err)
	}
	if old.rate != s.rate {
		a.source.SetRate(s.rate)
	}
	if old.Limits != s.Limits {
		a.worker.Wake()
	}
	return old.ttl != s.ttl
}

// Tuning returns the overrides and the settings in force.
func (a *Aggregate) Tuning(ctx context.Context) (status.Tuning, error) {
	return a.inForce(a.ifOwner(ctx, func() (fleet.Record, error) { return a.fleet.Sync(ctx) }))
}

// Override changes the settings that are set in o, for the whole fleet. Every
// replica follows within seconds, and restarts keep them.
func (a *Aggregate) Override(ctx context.Context, o status.Settings) (status.Tuning, error) {
	changes, err := encodeOverrides(o)
	if err != nil {
		return status.Tuning{}, err
	}
	return a.inForce(a.change(ctx, changes, func(changed fleet.Record) error {
		_, err := a.resolve(changed)
		return err
	}))
}

// ClearOverrides returns the fleet to its configured settings.
func (a *Aggregate) ClearOverrides(ctx context.Context) (status.Tuning, error) {
	changes := fleet.Record{}
	for _, name := range overridable {
		changes[name] = ""
	}
	return a.inForce(a.change(ctx, changes, nil))
}

func (a *Aggregate) setPaused(ctx context.Context, paused bool) error {
	changes := fleet.Record{pausedSetting: ""}
	if paused {
		changes[pausedSetting] = "1"
	}
	_, err := a.change(ctx, changes, nil)
	return err
}

func (a *Aggregate) change(ctx context.Context, changes fleet.Record, check func(fleet.Record) error) (fleet.Record, error) {
	return a.ifOwner(ctx, func() (fleet.Record, error) { return a.fleet.Change(ctx, changes, check) })
}

// stillPaused is asked when the store shows no pause. If the store has lost one,
// it puts it back before the worker can take an id.
func (a *Aggregate) stillPaused(ctx context.Context) bool {
	if a.fleet.Last()[pausedSetting] != "" {
		_, _ = a.fleet.Sync(ctx) // until that works, the pause stands
	}
	return a.fleet.Last()[pausedSetting] != ""
}

// inForce describes the settings once the fleet's record has been read.
func (a *Aggregate) inForce(_ fleet.Record, err error) (status.Tuning, error) {
	if err != nil {
		return status.Tuning{}, err
	}
	s := a.live.Load()
	return status.Tuning{Ignored: s.ignored, Overrides: s.overrides, Effective: status.Settings{
		TTL: new(s.ttl.Seconds()), MaxStale: new(s.MaxStale.Seconds()), BatchDelay: new(s.Window.Seconds()),
		Concurrency: new(s.Concurrency), Rate: new(s.rate),
	}}, nil
}
