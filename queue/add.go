package queue

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/wakeup"
	"github.com/recalc/recalc/status"
)

var (
	//go:embed add.lua
	addLua string
	//go:embed background.lua
	backgroundLua string

	addScript        = newScript(addLua)
	backgroundScript = newScript(movesLua, backgroundLua)
)

// changedShares gives ids that have changed twice the background lane's bound, so
// that a sweep cannot keep them out.
const changedShares = 2

// ErrFull means that a request would take its lane past its bound.
var ErrFull = errors.New("the queue is full")

// Adding is one or more requests on their way into the queue, each admitted or
// refused on its own. Together they hold 1,000 ids at most. Run its Call, then
// read each Result.
type Adding struct {
	Call *store.Call

	reply []int64
}

// Adding prepares requests for the live lane. An id whose last load failed
// stays in the retry lane, where it is tried within the window.
func (q *Queue) Adding(window time.Duration, requests ...[]string) *Adding {
	size, wake := 3, ""
	for _, ids := range requests {
		size += 1 + len(ids)
	}
	if wakeup.Pushed(q.cfg.Store, window) {
		wake = "1"
	}
	args := append(make([]string, 0, size), itoa(q.cfg.Capacity), itoa(window.Milliseconds()), wake)
	for _, ids := range requests {
		args = append(append(args, itoa(len(ids))), ids...)
	}
	return &Adding{Call: q.call(addScript, args...).Confirmed()}
}

// AddingChanged prepares one request for the background lane, of ids that are
// known to have changed. They go before the lane's other ids, and count towards the lag.
func (q *Queue) AddingChanged(ids []string) *Adding {
	return &Adding{Call: q.background("change", changedShares, ids).Confirmed()}
}

// RoomForChanged returns ErrFull if AddingChanged would be refused now.
func (q *Queue) RoomForChanged(ctx context.Context, ids []string) error {
	asking := Adding{Call: q.background("ask", changedShares, ids).Run(ctx)}
	_, err := asking.Result(0)
	return err
}

// AddBackground puts 1 to 1,000 ids in the background lane, or returns ErrFull.
func (q *Queue) AddBackground(ctx context.Context, ids []string) (status.Accepted, error) {
	adding := Adding{Call: q.background("add", 1, ids).Confirmed().Run(ctx)}
	return adding.Result(0)
}

func (q *Queue) background(action string, shares int, ids []string) *store.Call {
	bound := shares * limits.Background(q.cfg.Capacity)
	return q.call(backgroundScript, append([]string{itoa(bound), action}, ids...)...)
}

// Result returns the outcome of request i: ErrFull, the store's error, or what was accepted.
func (a *Adding) Result(i int) (accepted status.Accepted, err error) {
	if a.reply == nil {
		if a.reply, err = a.Call.Ints(); err != nil {
			return accepted, err
		}
	}
	if a.reply[2*i] < 0 {
		return accepted, ErrFull
	}
	return status.Accepted{Queued: int(a.reply[2*i]), Scheduled: a.reply[2*i+1] == 1}, nil
}
