// Package fleet keeps an aggregate's replicas agreed on the operator's settings,
// and on the generation: the time before which any stored value may be wrong.
//
// It guarantees that:
//
//   - a generation begins when a store has lost data, and when the last replica
//     of another definition has gone;
//   - a failover that lost no confirmed write begins none;
//   - a replica that saw a pause or an override puts it back if the store loses it.
//
// An idle aggregate costs two commands a second.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
)

// Every is how often a running Member must Sync.
const Every = time.Second

// Config describes one replica of an aggregate. Every field is required.
type Config struct {
	Cache, Queue *store.Store
	Namespace    keys.Namespace
	// QueueKey is the aggregate's pending set.
	QueueKey string
	// Definition is the same on all replicas that compute the same values.
	Definition string
	// Settings names the fields of the record that an operator sets.
	Settings []string
	// Life returns the longest that an entry lasts, from the start of its load.
	Life func() time.Duration
	// Rehearse is called every few seconds, for one of the service's aggregates.
	Rehearse func(context.Context)
	// OnRecord gets the record each time that it is read, in order. news is set
	// if a pass may be owed that was not before.
	OnRecord func(r Record, news bool)
	Logger   *slog.Logger
}

// Member is one replica's part in the fleet, safe for concurrent use.
type Member struct {
	cfg    Config
	shared shared
	// heart is nil unless the member has joined.
	heart atomic.Pointer[heartbeat]
	known atomic.Pointer[known]
	// mu orders the reads and changes of the record.
	mu sync.Mutex
	// caughtUp is when a read last asked for the record itself.
	caughtUp atomic.Pointer[time.Time]
	catching sync.Mutex
}

// known is the latest record, with the numbers that every read needs.
type known struct {
	record      Record
	generation  int64
	until, life int64
	// lost is the latest loss that the generation accounts for.
	lost int64
}

// New returns a Member. It does not touch the store.
func New(cfg Config) *Member {
	m := &Member{cfg: cfg, shared: sharedBy(cfg.Queue, cfg.QueueKey)}
	m.known.Store(&known{})
	return m
}

// Join makes this replica count as running, from its next Sync until leave is called.
func (m *Member) Join() (leave func()) {
	h, leaveHeartbeat := joinHeartbeat(heartbeatID{m.cfg.Cache, m.cfg.Queue, m.cfg.Namespace.AllVersions()})
	m.heart.Store(h)
	return func() {
		m.heart.Store(nil)
		leaveHeartbeat()
	}
}

// Now is the store's time, or the local time before the member has joined.
func (m *Member) Now() time.Time {
	if h := m.heart.Load(); h != nil {
		return h.now()
	}
	return time.Now()
}

// Tick is the work that a running member does every second.
func (m *Member) Tick(ctx context.Context) {
	if h := m.heart.Load(); h != nil {
		h.tick(ctx, m.cfg.Rehearse)
	}
	_, _ = m.Sync(ctx) // what is known outlasts an outage
}

// Sync reads the record. A member that has joined also signs it, and brings it up to date.
func (m *Member) Sync(ctx context.Context) (Record, error) {
	return m.update(ctx, nil)
}

// Change sets the operator's settings, and removes those that are "". check, if
// not nil, may refuse the record that would result.
func (m *Member) Change(ctx context.Context, settings Record, check func(Record) error) (Record, error) {
	return m.update(ctx, func(r Record) (Record, error) {
		changes, result := maps.Clone(settings), maps.Clone(r)
		changes[changedField] = itoa(max(m.Now().UnixMilli(), r.number(changedField)+1))
		if maps.Copy(result, settings); check != nil {
			return changes, check(result)
		}
		return changes, nil
	})
}

// StartOver begins a generation. It is durable once it returns nil.
func (m *Member) StartOver(ctx context.Context, reason string) error {
	_, err := m.update(ctx, func(r Record) (Record, error) {
		return r.startOver(max(m.Now().UnixMilli(), m.generation()+1), reason, m.cfg.Life()), nil
	})
	return err
}

// AnnounceSweep tells every replica that a sweep has been asked for.
func (m *Member) AnnounceSweep(ctx context.Context) error {
	return m.raise(ctx, sweepField, func(r Record) int64 { return r.number(sweepField) + 1 })
}

// AnnounceReplaced records that a pass has replaced the values from before generation.
func (m *Member) AnnounceReplaced(ctx context.Context, generation int64) error {
	return m.raise(ctx, replacedField, func(Record) int64 { return generation })
}

func (m *Member) raise(ctx context.Context, field string, to func(Record) int64) error {
	_, err := m.update(ctx, func(r Record) (Record, error) {
		if to(r) <= r.number(field) {
			return nil, nil
		}
		return Record{field: itoa(to(r))}, nil
	})
	return err
}

// update reads the record, makes the changes that it is owed and then those of
// decide, if that is not nil.
func (m *Member) update(ctx context.Context, decide func(Record) (Record, error)) (Record, error) {
	// The first look fails fast in an outage, where callers would otherwise wait in line.
	if decide != nil {
		if _, err := m.Read(ctx); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := m.current(ctx)
	if err == nil && decide != nil {
		r, err = m.shared.change(ctx, r, decide)
	}
	if err != nil {
		return nil, err
	}
	last := m.known.Swap(&known{r, r.Generation(), r.number(untilField), r.number(lifeField), r.number(lostField)}).record
	if last != nil && r.Generation() > last.Generation() {
		m.cfg.Logger.Info("starting over: values stored until now are recomputed", "reason", r.Reason())
	}
	m.cfg.OnRecord(r, r.Generation() != last.Generation() || r[sweepField] != last[sweepField])
	return r, nil
}

func (m *Member) current(ctx context.Context) (Record, error) {
	h, read := m.heart.Load(), m.shared.read()
	if h == nil {
		return recordOf(read.Run(ctx))
	}
	live, now := livePrefix+m.cfg.Definition, itoa(h.now().UnixMilli())
	sign := m.shared.store.Command("hset", m.shared.key, live, now)
	_ = store.Run(ctx, sign, read) // each call keeps its own error
	r, err := recordOf(read)
	if err != nil {
		return nil, err
	}
	last := m.known.Load().record
	if last[definitionField] == "" {
		last = nil // it was read before any replica had joined
	}
	if r.wentBack(last) {
		_ = h.beat(ctx, false) // so that one loss is not found twice
	}
	return m.shared.change(ctx, r, func(r Record) (Record, error) {
		changes := r.owed(view{h.now(), m.cfg.Definition, m.cfg.Life(), h.lost.Load(), last, m.cfg.Settings})
		if errors.Is(sign.Err(), store.ErrFull) {
			changes[live] = now
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(changes)), func(f string) bool { return slices.Contains(m.cfg.Settings, f) }) {
			m.cfg.Logger.Warn("the store lost the pause or the overrides; putting them back")
		}
		return changes, nil
	})
}

// Read returns the record as it is now, and changes nothing.
func (m *Member) Read(ctx context.Context) (Record, error) { return recordOf(m.shared.read().Run(ctx)) }

// Last returns the record as it was last read.
func (m *Member) Last() Record { return m.known.Load().record }

// Definitions returns the definitions that r shows to be running.
func (m *Member) Definitions(r Record) []string {
	running, _ := r.definitions(m.Now())
	return running
}

func (m *Member) generation() int64 {
	generation := m.known.Load().generation
	if h := m.heart.Load(); h != nil {
		return max(generation, h.lost.Load())
	}
	return generation
}

// Generation returns the generation while an entry of an older one may still be
// alive, and otherwise 0. A loss counts as soon as it is noticed, even if the
// record is out of reach.
func (m *Member) Generation() int64 {
	k := m.known.Load()
	generation, until := k.generation, k.until
	if h := m.heart.Load(); h != nil {
		if lost := h.lost.Load(); lost > k.lost {
			generation, until = max(generation, lost), max(until, lost+max(k.life, m.cfg.Life().Milliseconds()))
		}
	}
	if generation == 0 || m.Now().UnixMilli() > until {
		return 0
	}
	return generation
}

// Verify makes Generation account for any restart of the cache before this call.
// That costs a round trip only after a new connection.
func (m *Member) Verify(ctx context.Context) error {
	h := m.heart.Load()
	if h == nil || m.Last() == nil {
		m.catchUp(ctx)
	}
	if h != nil && !h.sure() {
		return h.makeSure(ctx)
	}
	return nil
}

// catchUp reads the record for a member that does not tick, or has yet to, at
// most as often as a tick would.
func (m *Member) catchUp(ctx context.Context) {
	due := func() bool { at := m.caughtUp.Load(); return at == nil || time.Since(*at) > Every }
	if !due() {
		return
	}
	m.catching.Lock()
	defer m.catching.Unlock()
	if due() {
		_, _ = m.Sync(ctx) // what is known outlasts an outage
		m.caughtUp.Store(new(time.Now()))
	}
}

// Evictions returns a number that grows when the cache evicts keys, or -1 if that is unknown.
func (m *Member) Evictions(ctx context.Context) int64 {
	if h := m.heart.Load(); h != nil {
		return h.evictions(ctx)
	}
	return -1
}
