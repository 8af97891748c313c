package recalc

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

// Status describes the queue across the fleet, and says why it is not moving.
// Its cost does not grow with the queue.
func (a *Aggregate) Status(ctx context.Context) (status.Queue, error) {
	v, err := a.ifOwner(ctx, func() (queue.View, error) { return a.queue.Look(ctx) })
	if err != nil {
		return status.Queue{}, err
	}
	trouble, err := a.queue.Trouble(ctx)
	if err != nil {
		return status.Queue{}, err
	}
	q := status.Queue{
		Name: a.cfg.Name, IDs: a.cfg.IDs.String(), Depth: v.Depth(), Capacity: a.cfg.MaxQueueSize,
		Pending: v.Pending, Due: v.Due, Running: v.Running, Retrying: v.Retrying, Background: v.Background, Dead: v.Dead,
		OldestSeconds: v.Oldest().Seconds(), LagSeconds: max(v.Oldest(), trouble.Lag).Seconds(),
		Paused: v.Paused, HasSweep: a.hasSweep(), Warnings: warningsOf(trouble, v),
	}
	if message := a.cfg.QueueStore.EvictionWarning(ctx); message != "" {
		q.Warnings = append(q.Warnings, status.Warning{Kind: "eviction_policy", Message: message})
	}
	full, err := a.worker.Fleet(ctx, &q)
	if err != nil {
		return status.Queue{}, err
	}
	if q.Source.Pace, q.Source.HeldUntil = a.source.Limits(ctx); q.Source.HeldUntil != nil {
		q.Source.State = status.SourceSlow
	}
	if add := a.onStatus.Load(); add != nil {
		(*add)(&q)
	}
	backlog := v.Backlog()
	q.Stuck = stuckBy(q, backlog, full && backlog > 0 || a.storeIsFull(ctx))
	if backlog == 0 {
		q.SecondsToEmpty = new(0.0)
	} else if q.DrainRate > 0 && q.Stuck == "" {
		q.SecondsToEmpty = new(math.Ceil(float64(backlog) / q.DrainRate))
	}
	if err := a.describeValues(ctx, &q); err != nil {
		return status.Queue{}, err
	}
	return q, nil
}

// storeIsFull reports whether the queue's server refuses to grow. The workers'
// reports cannot tell: they expire, so such a server has evicted them.
func (a *Aggregate) storeIsFull(ctx context.Context) bool {
	absent := []string{keys.Sibling(a.cfg.key(keys.Queue), "absent")}
	return errors.Is(a.cfg.QueueStore.Command("set", absent, "", "xx").Run(ctx).Err(), store.ErrFull)
}

func stuckBy(q status.Queue, backlog int, storeFull bool) status.Cause {
	switch {
	case q.Paused:
		return status.Paused
	case storeFull:
		return status.StoreFull
	case backlog > 0 && q.Workers == 0:
		return status.NoWorker
	case q.Source.HeldUntil != nil, backlog > 0 && q.Source.State == status.SourceSlow:
		return status.Throttled
	case backlog > 0 && q.Source.State == status.SourceDown:
		return status.SourceFailing
	}
	return ""
}

func warningsOf(t queue.Trouble, v queue.View) []status.Warning {
	warnings := []status.Warning{}
	if id := t.Example; id.LastError != "" {
		warnings = append(warnings, status.Warning{Kind: "failing_ids", Message: fmt.Sprintf(
			"Ids keep failing although the source works: %d retried, %d dead. One is %.140q: %s", t.Failing, v.Dead, id.ID, id.LastError)})
	}
	if t.Forgotten > 0 {
		warnings = append(warnings, status.Warning{Kind: "forgotten_ids", Message: fmt.Sprintf(
			"%d dead ids were dropped to make room for others. recalc starts over to make up for them; fix what fails them.", t.Forgotten)})
	}
	return warnings
}

// OnStatus has add complete each Status, for what feeds the aggregate from
// outside, such as a PostgreSQL relay. It replaces any earlier function.
func (a *Aggregate) OnStatus(add func(*status.Queue)) { a.onStatus.Store(&add) }
