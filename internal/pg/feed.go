package pg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/status"
)

// The kinds of status.Warning that a relay gives.
const (
	databaseFault = "database_fault"
	relayFailing  = "relay_failing"
)

const (
	// lookEvery is the pause between looks at the catalogue and the outbox's size,
	// for each aggregate of the database. So many aggregates cost it little more than one.
	lookEvery   = 2 * time.Second
	slowestLook = 10 * time.Second
	// inspectEvery is the longest time between inspections. A change of the
	// catalogue, a fault or an error brings one at the next look.
	inspectEvery = 30 * time.Second
)

// monitoring is where feed.errs has the monitor's own error. The poll's is at the zero slot.
var monitoring = slot{Large: true}

var errStarting = errors.New("this replica is checking its database")

// feed is one aggregate's share of a relay. Its monitor notices what no trigger
// does, and keeps what the aggregate's status shows.
type feed struct {
	*Source
	relay   *Relay
	target  *recalc.Aggregate
	log     *slog.Logger
	ruleIDs []int64 // the first is the aggregate's own
	lanes   [2]*lane

	// Only the monitor uses these.
	inspected time.Time
	catalogue []byte

	mu     sync.Mutex
	looked bool // the first look is over
	sound  bool // an inspection has found no fault
	found  Inspection
	outbox status.Outbox
	window time.Duration
	errs   map[slot]error
}

func newFeed(r *Relay, s *Source, target *recalc.Aggregate) *feed {
	cfg := target.Config()
	f := &feed{Source: s, relay: r, target: target, log: cfg.Logger.With("aggregate", s.Name), window: cfg.BatchDelay, errs: map[slot]error{}}
	for _, rule := range s.rules() {
		f.ruleIDs = append(f.ruleIDs, rule.id)
	}
	f.lanes = [2]*lane{newLane(f, false), newLane(f, true)}
	return f
}

func (f *feed) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *feed) monitor(ctx context.Context) {
	for ctx.Err() == nil {
		f.noteError(ctx, monitoring, f.look(ctx))
		f.locked(func() { f.looked = true })
		if tuning, err := f.target.Tuning(ctx); err == nil {
			f.locked(func() { f.window = time.Duration(*tuning.Effective.BatchDelay * float64(time.Second)) })
		}
		pause := lookEvery
		if f.ready() == nil {
			pause = min(lookEvery*time.Duration(len(f.relay.feeds)), slowestLook)
		}
		sleep.For(ctx, pause)
	}
}

func (f *feed) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	var troubled bool
	f.locked(func() { troubled = len(f.errs) > 0 || f.found.Err(NotInstalled) != nil })
	if troubled || time.Since(f.inspected) > inspectEvery {
		if err := f.inspect(ctx); err != nil {
			return err
		}
	}
	if !f.found.relayable {
		return nil
	}
	if len(f.Watch) > 0 {
		if err := f.compareCatalogue(ctx); err != nil {
			return err
		}
	}
	var outbox status.Outbox
	err := transact(ctx, f.DB.relay, pgx.ReadOnly, settings(pollTimeout, "enable_seqscan", "off", "enable_bitmapscan", "off"), func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, backlogSQL, f.Service, f.Name).Scan(&outbox.Rows, &outbox.OldestSeconds, &outbox.SetAside)
	})
	if outbox.OldestSeconds = math.Round(outbox.OldestSeconds*1000) / 1000; err == nil {
		f.locked(func() { f.outbox = outbox })
	}
	return err
}

func (f *feed) inspect(ctx context.Context) error {
	found, err := f.Inspect(ctx)
	if err != nil {
		return err
	}
	for _, finding := range found.Findings {
		if slices.Contains(f.found.Findings, finding) {
			continue
		}
		if finding.Severity == Advice {
			f.log.Warn("a query is slower than it need be", "advice", finding.Text)
		} else {
			f.log.Error("the database does not fit the definition, so values may be stale or missing", "fault", finding.Text)
		}
	}
	f.inspected = time.Now()
	f.locked(func() { f.found, f.sound = found, f.sound || found.Err(NotInstalled) == nil })
	sleep.Wake(f.relay.again)
	return nil
}

// compareCatalogue starts over if the catalogue differs from what the fleet last
// recorded. The record and the request to start over are one statement.
func (f *feed) compareCatalogue(ctx context.Context) error {
	latest, err := f.fingerprint(ctx)
	if err == nil && f.catalogue != nil && !bytes.Equal(latest, f.catalogue) {
		if err = f.inspect(ctx); err == nil { // The queries may now use other views and functions.
			latest, err = f.fingerprint(ctx)
		}
	}
	if err != nil || !f.found.planned || !f.found.relayable {
		return err
	}
	f.catalogue = latest
	definition := hash(f.Service, f.Name, strconv.Itoa(f.Version), f.Fingerprint())
	_, err = f.DB.relay.Exec(ctx, recordSQL, definition, f.Version, f.ruleIDs, latest, f.ruleIDs[0])
	return err
}

func (f *feed) fingerprint(ctx context.Context) (sum []byte, err error) {
	tables, triggers := []string{}, []string{}
	for _, r := range f.rules()[1:] {
		tables, triggers = append(tables, tableName(r.Table)), append(triggers, fmt.Sprintf("recalc_%x_%%", r.id))
	}
	err = f.DB.relay.QueryRow(ctx, catalogueSQL, tables, triggers, f.found.views, f.found.functions).Scan(&sum)
	return sum, err
}

// noteError keeps the outcome of one part's latest try, and logs when the feed
// begins to fail and when it has recovered.
func (f *feed) noteError(ctx context.Context, part slot, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	failing := len(f.errs) > 0
	err = shorten(err)
	if delete(f.errs, part); err != nil && ctx.Err() == nil && (f.NeedsOutbox() || f.found.relayable) {
		f.errs[part] = err
	}
	if !failing && len(f.errs) > 0 {
		f.log.Warn("cannot relay changes; they wait in the outbox", "error", err)
	} else if failing && len(f.errs) == 0 && ctx.Err() == nil {
		f.log.Info("relaying changes again")
	}
}

func (f *feed) pace() (window time.Duration, relayable bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.found.relayable { // Only the monitor still tries anything.
		maps.DeleteFunc(f.errs, func(part slot, _ error) bool { return part != monitoring })
	}
	return f.window, f.found.relayable
}

func (f *feed) ready() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.sound:
		return nil
	case !f.looked:
		return errStarting
	}
	return f.found.Err(NotInstalled)
}

// report adds the outbox and the faults to the aggregate's status.
func (f *feed) report(q *status.Queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.NeedsOutbox() || f.found.relayable {
		q.Outbox = new(f.outbox)
	}
	if err := f.found.Err(NotInstalled); err != nil {
		q.Warnings = append(q.Warnings, status.Warning{Kind: databaseFault, Message: strings.ReplaceAll(err.Error(), "\n", ". ")})
	}
	var messages []string
	for _, err := range f.errs {
		messages = append(messages, err.Error())
	}
	if len(messages) > 0 {
		q.Warnings = append(q.Warnings, status.Warning{Kind: relayFailing, Message: "Changes wait in the outbox, and none is lost: " + slices.Min(messages)})
	}
}
