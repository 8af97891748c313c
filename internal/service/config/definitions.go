package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/schedule"
)

const (
	day  = 24 * time.Hour
	year = limits.Longest
)

// Definitions are the aggregates that a fleet serves.
type Definitions struct {
	// Service is the file's service, or the built-in aggregate's.
	Service    string
	Aggregates []Aggregate
}

// Aggregate is a definition with the settings that result from it and the environment.
type Aggregate struct {
	*definition.Definition
	// Settings has the names and the limits, but no store, function or logger.
	Settings recalc.Config
}

// LoadDefinitions reads only the aggregates and their limits.
func LoadDefinitions(env Env) (Definitions, error) {
	r := &reader{env: env}
	definitions := r.definitions()
	return definitions, r.err()
}

// Services returns the names that prefix the aggregates' keys and sign their
// sources' tokens. There are two when another service's file defines the built-in aggregate.
func (d Definitions) Services() []string {
	var names []string
	for _, a := range d.Aggregates {
		if !slices.Contains(names, a.Settings.Service) {
			names = append(names, a.Settings.Service)
		}
	}
	return names
}

// signsWithSecret names an aggregate whose source needs JWT_SECRET, if there is one.
func (d Definitions) signsWithSecret() string {
	needs := func(e definition.Endpoint) bool {
		jwt := e.Auth.ServiceJWT
		return jwt != nil && jwt.Secret+jwt.Key+jwt.KeyFile == ""
	}
	for _, a := range d.Aggregates {
		if needs(a.Source.Endpoint) || a.Sweep != nil && needs(a.Sweep.Endpoint) {
			return a.Name
		}
	}
	return ""
}

func (r *reader) definitions() Definitions {
	defaults := recalc.Config{
		TTL:          r.wholeSeconds("CACHE_TTL", limits.TTL, year),
		BatchDelay:   r.seconds("BATCH_DELAY_SECONDS", limits.Window, 0, day),
		MaxStale:     r.seconds("MAX_STALE_SECONDS", 0, time.Millisecond, year),
		LockTTL:      r.wholeSeconds("LOCK_TTL_SECONDS", limits.LockTTL, time.Hour),
		BatchSize:    r.integer("BATCH_SIZE", 0, 1, limits.IDsPerClaim),
		Concurrency:  r.integer("CONCURRENCY", limits.Concurrency, 1, 10_000),
		MaxQueueSize: r.integer("MAX_QUEUE_SIZE", limits.MaxQueueSize, 1, 100_000_000),
		MaxAttempts:  r.integer("MAX_ATTEMPTS", limits.MaxAttempts, 1, 1_000_000),
		Reconcile:    r.reconcile(),
	}
	file := r.file()
	defaults.AppIDPrefix = file.AppIDPrefix
	d := Definitions{Service: file.Service}
	for _, def := range file.Aggregates {
		d.Aggregates = append(d.Aggregates, Aggregate{def, r.settingsOf(def, file.Service, defaults)})
	}
	r.checkQuotas(d.Aggregates)
	return d
}

func (r *reader) reconcile() string {
	every := r.wholeSeconds("RECONCILE_INTERVAL_SECONDS", limits.AuditEvery, day)
	cron := r.text("RECONCILE_CRON")
	if cron == "" {
		return "@every " + every.String()
	}
	if r.text("RECONCILE_INTERVAL_SECONDS") != "" {
		r.fault("RECONCILE_CRON", "RECONCILE_INTERVAL_SECONDS is set too; keep one of them")
	} else if _, err := schedule.Parse(cron); err != nil {
		r.fault("RECONCILE_CRON", "%v", err)
	}
	return cron
}

// file returns the aggregates as defined, or none if they have a fault.
func (r *reader) file() *definition.File {
	var file *definition.File
	var err error
	if path := r.text("RECALC_CONFIG"); path == "" {
		file, err = definition.Parse(builtin.FileName, []byte(builtin.File), r.variable)
	} else if text := r.textFile("RECALC_CONFIG"); !r.failed("RECALC_CONFIG") {
		file, err = definition.Parse(path, text, r.variable)
	}
	if err != nil {
		r.faults = append(r.faults, strings.Split(err.Error(), "\n")...)
	}
	return cmp.Or(file, &definition.File{})
}

// variable looks up a file's ${NAME}, which may be a secret.
func (r *reader) variable(name string) (string, bool) {
	if name == builtin.URLVariable {
		return builtin.URL(r.httpURL(name)), true
	}
	_, set := r.env(name)
	return r.secret(name), set || r.text(name+"_FILE") != ""
}

// settingsOf lays a definition's own limits over the environment's.
func (r *reader) settingsOf(def *definition.Definition, service string, cfg recalc.Config) recalc.Config {
	cfg.Service, cfg.Name, cfg.Version, cfg.IDs = service, def.Name, def.Version, def.IDRule()
	cfg.Keep, cfg.BulkSize, cfg.Rate = def.Keep, def.Source.BulkSize(), def.Source.Rate
	cfg.Quota, cfg.LoadTimeout = def.Source.Quota, def.LoadTimeout
	if cfg.Revision, cfg.Materialize = def.Fingerprint, def.Materialize; def.Materialize {
		cfg.TTL = limits.MaterializedTTL
	}
	cfg.TTL = cmp.Or(def.TTL, cfg.TTL)
	cfg.MaxStale = cmp.Or(def.MaxStale, cfg.MaxStale)
	cfg.MaxQueueSize = cmp.Or(def.MaxQueueSize, cfg.MaxQueueSize)
	cfg.Concurrency = cmp.Or(def.Concurrency, cfg.Concurrency)
	cfg.MaxAttempts = cmp.Or(def.MaxAttempts, cfg.MaxAttempts)
	if def.BatchDelay != nil {
		cfg.BatchDelay = *def.BatchDelay
	}
	if def.Sweep != nil {
		cfg.SweepSchedule = def.Sweep.Schedule
	}

	if window := cfg.BatchDelay.Seconds(); cfg.MaxStale != 0 && cfg.MaxStale <= cfg.BatchDelay && !r.failed("BATCH_DELAY_SECONDS") {
		if def.MaxStale == 0 {
			r.fault("MAX_STALE_SECONDS", "it must exceed the window of %s, which is %g s; use %g, or unset it", def.Name, window, window+5)
		} else {
			r.fault("RECALC_CONFIG", "max_stale of %s must exceed BATCH_DELAY_SECONDS, which is %g; raise it, or give that aggregate a shorter batch_delay", def.Name, window)
		}
	}
	cfg.BatchDelay = cmp.Or(cfg.BatchDelay, recalc.NoDelay)
	if def.Name == builtin.Name {
		if cfg.AppIDPrefix != "" {
			r.fault("RECALC_CONFIG", "%v", builtin.ErrAppID)
		}
		k := builtin.Keys(def.IDs)
		cfg.Service, cfg.Version, cfg.IDs, cfg.Sole = k.Service, k.Version, k.IDs, k.Sole
	}
	return cfg
}

// checkQuotas reports an aggregate that cannot share the built-in one's quota.
func (r *reader) checkQuotas(aggregates []Aggregate) {
	i := slices.IndexFunc(aggregates, func(a Aggregate) bool { return a.Name == builtin.Name && a.Settings.Quota != "" })
	if i < 0 {
		return
	}
	quota := aggregates[i].Settings.Quota
	for _, a := range aggregates {
		if err := builtin.CheckQuota(quota, a.Keys().Namespace); a.Settings.Quota == quota && err != nil {
			r.fault("RECALC_CONFIG", "%v", err)
			return
		}
	}
}

// Keys returns what names the aggregate's keys.
func (a Aggregate) Keys() keys.Aggregate {
	s := a.Settings
	return keys.Aggregate{Service: s.Service, Name: s.Name, Version: s.Version, IDs: s.IDs, Sole: s.Sole}
}
