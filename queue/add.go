package queue

import (
	"context"
	_ "embed"
	"errors"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/status"
)

//go:embed add.lua
var addLua string

var addScript = newScript(addLua)

// MaxAdd is the most ids that one Add, or all the requests of one Adding, may hold.
const MaxAdd = 1000

// ErrFull means that a request would take the queue past its cap.
var ErrFull = errors.New("the queue is full")

// Adding is one or more requests on their way into the queue, each admitted or
// refused on its own. Run its Call, then read each Result.
type Adding struct {
	Call *store.Call

	reply []int64
}

// Adding prepares requests for admission while the depth stays within limit.
func (q *Queue) Adding(limit int, requests ...[]string) *Adding {
	size := 1
	for _, ids := range requests {
		size += 1 + len(ids)
	}
	args := append(make([]string, 0, size), itoa(min(limit, q.cfg.Capacity)))
	for _, ids := range requests {
		args = append(append(args, itoa(len(ids))), ids...)
	}
	return &Adding{Call: q.call(addScript, args...).Confirmed()}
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

// Add makes ids pending, unless that would take the depth past limit or the cap.
func (q *Queue) Add(ctx context.Context, limit int, ids []string) (status.Accepted, error) {
	adding := q.Adding(limit, ids)
	adding.Call.Run(ctx)
	return adding.Result(0)
}

// AddBackground puts up to MaxAdd ids in the background lane, or returns ErrFull.
func (q *Queue) AddBackground(ctx context.Context, ids []string) (status.Accepted, error) {
	return q.Add(ctx, q.cfg.Capacity*3/4, ids)
}
