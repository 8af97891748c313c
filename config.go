package recalc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/queue"
)

// NoDelay, as Config.BatchDelay, recomputes ids as soon as they are posted.
const NoDelay time.Duration = -1

// Config describes one aggregate. Service, Name and Store are required.
type Config struct {
	// Service starts every key, and Name follows it: billing_customerSpend_<id>.
	Service, Name string
	// Version n makes the keys billing:vn:customerSpend:<id> instead. Each
	// version has a queue of its own.
	Version int
	// Sole leaves Name out of the keys of the queue and its lock, for a service
	// whose queue other programs know as <service>_queue. A second Sole
	// aggregate of that service, in any process, can only read values.
	Sole bool
	// AppIDPrefix, if set, holds the keys to the rules of cache.Registry's.
	AppIDPrefix string
	// IDs is the rule for ids; the default is cache.Token.
	IDs cache.IDRule

	// Store holds the values, and the queue too unless QueueStore is set.
	Store, QueueStore *store.Store

	// Revision names what the function computes. Change it when the results change:
	// once the last process with another Revision has gone, the aggregate starts over.
	Revision string
	// Materialize keeps a value in the store for every listed id, at all times. A
	// value is then replaced in place, and MaxStale does not apply. It needs ListEach or List.
	Materialize bool

	// TTL is a value's life, with ±10% jitter; 0 means 5 minutes. Under Materialize
	// each value is recomputed at least this often instead, and 0 means 24 hours.
	TTL time.Duration
	// BatchDelay is the window in which requests are collapsed; 0 means 5 s.
	BatchDelay time.Duration
	// MaxStale is how long after an Enqueue an older value may still be read;
	// 0 means the window and 5 s.
	MaxStale time.Duration
	// Keep serves the old value during a recomputation, within MaxStale,
	// instead of deleting it first.
	Keep bool

	// LockTTL is how long a dead worker's ids wait for another; 0 means 10 s.
	LockTTL time.Duration
	// LoadTimeout bounds one computation; 0 means a minute.
	LoadTimeout time.Duration
	// ShutdownGrace is how long computations may go on once Run's context has
	// ended; 0 means 5 s.
	ShutdownGrace time.Duration
	// BatchSize is the most ids taken from the queue at once; 0 means 100, or
	// BulkSize if that is more.
	BatchSize int
	// BulkSize is the most ids in one computation; 0 means 1, or 100 for NewBatch.
	BulkSize int
	// Concurrency is the most computations at once in a worker; 0 means 16.
	Concurrency int
	// MaxQueueSize caps the live ids that wait, and apart from them the failing ones; 0 means 10,000.
	MaxQueueSize int
	// MaxAttempts is how many failures of its own make an id dead; 0 means 10.
	MaxAttempts int

	// Rate is the most calls of the source a second, across the fleet; 0 means no limit.
	Rate float64
	// Quota, if set, names a limit that the service's aggregates share. Those that
	// name it make Rate calls a second between them, and pause together.
	Quota string

	// Reconcile is the cron schedule of the queue's audit; "" means "@every 30s".
	Reconcile string
	// ListEach, if set, passes every id to each, one at a time, for sweeps. It stops
	// at an error from each, and fails if it could not list them all. Sweeps run
	// when Sweep asks, on starting over, and on SweepSchedule if there is one.
	ListEach func(ctx context.Context, each func(id string) error) error
	// List is instead of ListEach, for ids that are few enough to hold at once.
	List          func(context.Context) ([]string, error)
	SweepSchedule string

	// OnFresh, if set, hears how long each stored group of ids took from its
	// first request to its values.
	OnFresh func(wait time.Duration, ids int)
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

func (c Config) namespace() cache.Namespace {
	return cache.Namespace{Service: c.Service, Name: c.Name, Version: c.Version, IDs: c.IDs}
}

// key names the aggregate's queue or lock.
func (c Config) key(kind string) string {
	return keys.Aggregate{Namespace: c.namespace(), Sole: c.Sole}.Of(kind)
}

// rateKey names the state of the source's rate. A quota spans versions.
func (c Config) rateKey() string {
	if c.Quota == "" {
		return c.namespace().Join(keys.Own, c.Name, "rate")
	}
	return c.namespace().AllVersions().Join(keys.Own, "quota", c.Quota, "rate")
}

func (c Config) newQueue() (*queue.Queue, error) {
	return queue.New(queue.Config{
		Store: c.QueueStore, Key: c.key(keys.Queue),
		Capacity: c.MaxQueueSize, MaxAttempts: c.MaxAttempts, ClaimTTL: c.LockTTL,
	})
}

// withDefaults fills in every zero but MaxStale, which follows the live window.
func (c Config) withDefaults() Config {
	c.QueueStore = cmp.Or(c.QueueStore, c.Store)
	c.IDs = cmp.Or(c.IDs, cache.Token)
	if c.Materialize {
		c.TTL = cmp.Or(c.TTL, limits.MaterializedTTL)
	}
	c.TTL = cmp.Or(c.TTL, limits.TTL)
	if c.BatchDelay = cmp.Or(c.BatchDelay, limits.Window); c.BatchDelay == NoDelay {
		c.BatchDelay = 0
	}
	c.LockTTL = cmp.Or(c.LockTTL, limits.LockTTL)
	c.LoadTimeout = cmp.Or(c.LoadTimeout, limits.LoadTimeout)
	c.ShutdownGrace = cmp.Or(c.ShutdownGrace, limits.ShutdownGrace)
	c.BulkSize = min(cmp.Or(c.BulkSize, 1), limits.IDsPerClaim)
	c.BatchSize = cmp.Or(c.BatchSize, max(100, c.BulkSize))
	c.BulkSize = min(c.BulkSize, c.BatchSize)
	c.Concurrency = cmp.Or(c.Concurrency, limits.Concurrency)
	c.MaxQueueSize = cmp.Or(c.MaxQueueSize, limits.MaxQueueSize)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, limits.MaxAttempts)
	c.Reconcile = cmp.Or(c.Reconcile, "@every "+limits.AuditEvery.String())
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) validate() error {
	switch {
	case c.Store == nil:
		return errors.New("a Store is required; make one with store.New")
	case min(c.BatchSize, c.BulkSize, c.MaxQueueSize, c.MaxAttempts) < 0:
		return errors.New("a limit is negative; use 0 for the default")
	case c.LockTTL < 100*time.Millisecond:
		return fmt.Errorf("LockTTL %s is too short to be renewed in time; use 100ms or more", c.LockTTL)
	case c.BatchSize > limits.IDsPerClaim:
		return fmt.Errorf("BatchSize %d would hold up the store; use %d or less", c.BatchSize, limits.IDsPerClaim)
	case c.Quota != "" && !keys.IsName(c.Quota):
		return fmt.Errorf("%q cannot name a Quota; use 1 to 64 letters, digits, dots and hyphens", c.Quota)
	case c.List != nil && c.ListEach != nil:
		return errors.New("both List and ListEach are set; keep one")
	case c.SweepSchedule != "" && c.listing() == nil:
		return errors.New("SweepSchedule needs a ListEach or List function")
	case c.Materialize && c.listing() == nil:
		return errors.New("to Materialize, set ListEach or List, so that the ids are known")
	case c.IDs == cache.Hashed:
		return errors.New("a queue holds ids as they are, so Hashed would not hide them; use cache.Text")
	}
	var appID error
	if c.AppIDPrefix != "" {
		appID = c.namespace().CheckAppID(c.AppIDPrefix)
	}
	return errors.Join(
		appID,
		limits.CheckDuration("TTL", c.TTL, 100*time.Millisecond),
		limits.CheckDuration("BatchDelay", c.BatchDelay, time.Millisecond),
		limits.CheckDuration("MaxStale", c.MaxStale, time.Millisecond),
		limits.CheckDuration("LockTTL", c.LockTTL, time.Millisecond),
		limits.CheckDuration("LoadTimeout", c.LoadTimeout, time.Millisecond),
		limits.CheckDuration("ShutdownGrace", c.ShutdownGrace, time.Millisecond),
	)
}
