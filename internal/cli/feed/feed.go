// Package feed sends a long list of ids to a queue, as fast as the queue drains.
//
// A list that does not fit at once leaves a quarter of its lane free, so that it
// does not get the services' own requests refused.
package feed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/status"
)

const (
	// Parallel is how many requests are under way at once.
	Parallel  = 4
	lookEvery = 50 * time.Millisecond
	// retryPause is the wait after a failure that names none of its own.
	retryPause = 500 * time.Millisecond
)

// Config describes one run.
type Config struct {
	// Client must not retry by itself.
	Client *recalc.Client
	Queue  string
	// Background sends the ids to the background lane.
	Background bool
	// Patience is how long to go on while no id is accepted.
	Patience time.Duration
	// OnSent hears how many ids from the start of the list have been accepted.
	OnSent func(sent int)
	// OnFull hears of a queue that has no room, and OnRetry of a request that
	// will be repeated. Both are called again and again while that lasts.
	OnFull  func(status.Queue)
	OnRetry func(error)
}

// Result counts what a run did, whether or not it ended well.
type Result struct {
	// Sent ids from the start of the list were accepted. A few later ones may have been too.
	Sent int `json:"sent"`
	// Queued counts those that were not already waiting.
	Queued int `json:"queued"`
}

// ErrNoRoom ends a run whose queue stayed too full.
var ErrNoRoom = errors.New("the queue has no room")

type feeder struct {
	Config
	Result
	// blind is set when the queue is not to be looked at, and limit then is what to try next.
	blind bool
	limit int
	// reached is set once recalc has answered, so that the address is known to be right.
	reached bool
}

// Send enqueues ids. Repeating a request is always safe, so it also rides out a
// replica that restarts.
func Send(ctx context.Context, cfg Config, ids []string) (Result, error) {
	// A short list is simply tried: its ids may be waiting already, and need no room.
	f := &feeder{Config: cfg, blind: len(ids) <= limits.IDsPerRequest, limit: len(ids)}
	for moved := time.Now(); f.Sent < len(ids); {
		before := f.Sent
		err := f.step(ctx, ids[f.Sent:])
		if f.Sent > before {
			moved = time.Now()
		}
		if err == nil {
			continue
		}
		pause, again := f.pauseAfter(err)
		if ctx.Err() != nil {
			return f.Result, ctx.Err()
		}
		if !again || time.Since(moved) >= f.Patience {
			return f.Result, err
		}
		if !errors.Is(err, ErrNoRoom) {
			f.OnRetry(err)
		}
		if sleep.For(ctx, pause); ctx.Err() != nil {
			return f.Result, ctx.Err()
		}
	}
	return f.Result, nil
}

// step sends as many of rest as there is room for.
func (f *feeder) step(ctx context.Context, rest []string) error {
	n, err := f.room(ctx, len(rest))
	if err != nil {
		return err
	}
	err = f.send(ctx, rest[:n])
	if f.limit = 2 * n; recalc.CodeOf(err) == status.QueueFull {
		// A request is admitted whole, so a smaller one fits sooner.
		f.limit = (min(n, limits.IDsPerRequest) + 1) / 2
	}
	return err
}

// room returns how many of the remaining ids to send now.
func (f *feeder) room(ctx context.Context, remaining int) (int, error) {
	if f.blind {
		return min(f.limit, remaining), nil
	}
	q, err := f.Client.Queue(ctx, f.Queue)
	if recalc.CodeOf(err) == status.Forbidden { // a token may enqueue without reading
		f.blind = true
		return f.room(ctx, remaining)
	}
	if err != nil {
		return 0, err
	}
	f.reached = true
	held, capacity := q.Depth, q.Capacity
	if f.Background {
		held, capacity = q.Background, limits.Background(q.Capacity)
	}
	room := capacity - held
	if remaining <= room {
		return remaining, nil
	}
	if room -= capacity / 4; room > 0 {
		return room, nil
	}
	f.OnFull(q)
	return 0, fmt.Errorf("%w for the other %d ids: it holds %d of %d, and a long list leaves a quarter free", ErrNoRoom, remaining, held, capacity)
}

// send posts ids in several requests at once, and stops at the first failure.
func (f *feeder) send(ctx context.Context, ids []string) error {
	enqueue := f.Client.Enqueue
	if f.Background {
		enqueue = f.Client.EnqueueBackground
	}
	parts := slices.Collect(slices.Chunk(ids, limits.IDsPerRequest))
	var mu sync.Mutex
	accepted, before := make([]int, len(parts)), f.Sent

	requests, open := errgroup.WithContext(ctx)
	requests.SetLimit(Parallel)
	next := 0 // the first part that is not accepted whole
	for i, part := range parts {
		requests.Go(func() error {
			if open.Err() != nil {
				return ctx.Err()
			}
			// Not under open: one request's failure must not cut off another's answer.
			reply, err := enqueue(ctx, f.Queue, part...)
			sent := len(part)
			if partial, ok := errors.AsType[*recalc.PartialError](err); ok {
				sent, err = partial.Sent, partial.Err
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			f.Queued, f.reached, accepted[i] = f.Queued+reply.Queued, true, sent
			for next < len(parts)-1 && accepted[next] == len(parts[next]) {
				next++
			}
			f.Sent = before + next*limits.IDsPerRequest + accepted[next]
			f.OnSent(f.Sent)
			return err
		})
	}
	return requests.Wait()
}

// pauseAfter says whether err may pass, and how long to wait for that.
func (f *feeder) pauseAfter(err error) (pause time.Duration, again bool) {
	if errors.Is(err, ErrNoRoom) {
		return lookEvery, true
	}
	if refusal, ok := errors.AsType[*recalc.Error](err); ok {
		f.reached = f.reached || refusal.Code != ""
		return max(refusal.RetryAfter, retryPause), f.reached && refusal.Status >= http.StatusBadGateway
	}
	_, lost := errors.AsType[*url.Error](err)
	return retryPause, lost && f.reached
}
