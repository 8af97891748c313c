package recalc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

// MaxEnqueue is the most ids that one Enqueue takes: 1,000.
const MaxEnqueue = limits.IDsPerRequest

// mergedIDs bounds the ids of concurrent requests that share one pair of scripts.
const mergedIDs = 500

type request struct {
	ids      []string
	accepted status.Accepted
	err      error
}

// Enqueue says that ids have changed at the source. Call it after the change is
// committed. It admits all of them or none. After an error that is
// store.ErrUnavailable they may be queued or not, and repeating the call is safe.
func (a *Aggregate) Enqueue(ctx context.Context, ids ...string) (status.Accepted, error) {
	return a.enqueue(ctx, ids, func() (status.Accepted, error) { return a.addLive(ids) })
}

func (a *Aggregate) addLive(ids []string) (status.Accepted, error) {
	r := &request{ids: ids}
	a.requests.Do(r, len(ids))
	return r.accepted, a.explainRefusal(ids, r.err)
}

// EnqueueLarge is Enqueue for a change to so many ids that live changes should
// overtake it. The old values expire all the same, and the ids wait in the
// background lane. On ErrQueueFull, call it again once some have drained.
func (a *Aggregate) EnqueueLarge(ctx context.Context, ids ...string) (status.Accepted, error) {
	return a.enqueue(ctx, ids, func() (status.Accepted, error) { return a.addLarge(ctx, ids) })
}

// addLarge asks for room first. A refused caller tries again for as long as the lane
// takes to drain, and each try would expire the values that readers have loaded since.
func (a *Aggregate) addLarge(ctx context.Context, ids []string) (status.Accepted, error) {
	if err := a.queue.RoomForChanged(ctx, ids); err != nil {
		return status.Accepted{}, err
	}
	if err := a.eachOtherVersion(ctx, func(v otherVersion) error { return v.roomForChanged(ctx, ids) }); err != nil {
		return status.Accepted{}, err
	}
	adding := a.queue.AddingChanged(ids)
	if err := a.expireAndAdd(ids, adding, largeChange); err != nil {
		return status.Accepted{}, err
	}
	return adding.Result(0)
}

// EnqueueEvent is Enqueue for a change that its sender will not repeat, such as a
// webhook's. If the live lane has no room, it is EnqueueLarge, and says so in background.
func (a *Aggregate) EnqueueEvent(ctx context.Context, ids ...string) (accepted status.Accepted, background bool, err error) {
	accepted, err = a.enqueue(ctx, ids, func() (status.Accepted, error) {
		live, err := a.addLive(ids)
		if background = errors.Is(err, ErrQueueFull) || errors.Is(err, ErrTooManyIDs); background {
			return a.addLarge(ctx, ids)
		}
		return live, err
	})
	return accepted, background, err
}

// EnqueueBackground has ids recomputed when there is room, behind live changes.
// It expires nothing, so it suits a backfill of values that may well be right.
// On ErrQueueFull, call it again once some have drained.
func (a *Aggregate) EnqueueBackground(ctx context.Context, ids ...string) (status.Accepted, error) {
	return a.enqueue(ctx, ids, func() (status.Accepted, error) {
		if err := a.eachOtherVersion(ctx, func(v otherVersion) error { return v.enqueue(ctx, ids, backfill) }); err != nil {
			return status.Accepted{}, err
		}
		return a.queue.AddBackground(ctx, ids)
	})
}

// enqueue checks a request, has add queue it, and counts it.
func (a *Aggregate) enqueue(ctx context.Context, ids []string, add func() (status.Accepted, error)) (status.Accepted, error) {
	if len(ids) > MaxEnqueue {
		return status.Accepted{}, errTooMany(len(ids), MaxEnqueue)
	}
	for _, id := range ids {
		if err := a.CheckID(id); err != nil {
			return status.Accepted{}, err
		}
	}
	if err := ctx.Err(); err != nil || len(ids) == 0 {
		return status.Accepted{}, err
	}
	var accepted status.Accepted
	err := a.checkOwner(ctx)
	if err == nil {
		accepted, err = add()
	}
	if err != nil {
		a.refused.Add(int64(len(ids)))
		return status.Accepted{}, err
	}
	a.requested.Add(int64(len(ids)))
	a.queued.Add(int64(accepted.Queued))
	if accepted.Scheduled {
		a.worker.Wake()
	}
	return accepted, nil
}

// explainRefusal tells a queue that is full for now from a request that can never fit.
func (a *Aggregate) explainRefusal(ids []string, err error) error {
	if errors.Is(err, ErrQueueFull) && len(ids) > a.cfg.MaxQueueSize {
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(ids)))); distinct > a.cfg.MaxQueueSize {
			return errTooMany(distinct, a.cfg.MaxQueueSize)
		}
	}
	return err
}

func errTooMany(ids, most int) error {
	return fmt.Errorf("%w: it has %d; split it into requests of at most %d", ErrTooManyIDs, ids, most)
}

// admit queues concurrent requests together.
func (a *Aggregate) admit(requests []*request) {
	lists, ids := make([][]string, len(requests)), make([]string, 0, len(requests)*len(requests[0].ids))
	for i, r := range requests {
		lists[i], ids = r.ids, append(ids, r.ids...)
	}
	adding := a.queue.Adding(a.live.Load().Window, lists...)
	err := a.expireAndAdd(ids, adding, liveChange)
	for i, r := range requests {
		if r.err = err; err == nil {
			r.accepted, r.err = adding.Result(i)
		}
	}
}

// expireAndAdd expires the entries of ids and then queues them. In the other
// order, a worker's fresh value could be the one that is cut short. A request
// that the cap refuses still expires its entries: the source did change.
// The other live versions get the ids too, as the same kind of request.
func (a *Aggregate) expireAndAdd(ids []string, adding *queue.Adding, kind requestKind) error {
	// No caller's context may fail the others. The store's deadline bounds the wait.
	ctx, live := context.Background(), a.live.Load()
	a.entries.Changed(ids)
	first := expiries(a.entries, ids, live.Window, live.MaxStale)
	if a.cfg.Version == 0 {
		return store.Chain(ctx, first, adding.Call)
	}
	versions := a.versions.Read()
	if err := store.Chain(ctx, append(first, versions), adding.Call); err != nil {
		return err
	}
	return a.eachVersionIn(versions, func(v otherVersion) error { return v.enqueue(ctx, ids, kind) })
}

// expiries prepares the calls that make the entries of ids end within maxStale.
func expiries(e *entries.Entries, ids []string, window, maxStale time.Duration) []*store.Call {
	jitter := min((maxStale-window)/5, time.Second)
	calls := e.ExpireCalls(ids, maxStale-jitter, maxStale)
	for _, call := range calls {
		call.Confirmed() // a replica promoted without it would keep the old entry for its whole TTL
	}
	return calls
}
