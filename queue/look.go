package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"
)

var (
	//go:embed look.lua
	lookLua string
	//go:embed seal.lua
	sealLua string

	lookScript = newScript(movesLua, lookLua)
	sealScript = newScript(sealLua)
)

// View is the queue at one moment. Its times are the server's.
type View struct {
	Now    time.Time
	Paused bool

	Pending, Due, Running, Retrying, Dead, Background int
	// Rested counts the retrying ids whose backoff is over.
	Rested int
	// Expired counts the claims past their deadline, and Alone the ids waiting
	// for a claim of their own. Their ids count as running.
	Expired, Alone int

	// Opened and Since are when the windows of pending and of due opened.
	Opened, Since time.Time

	capacity int
}

// Look returns the queue's state. On the way it opens a window for ids that another program added.
func (q *Queue) Look(ctx context.Context) (View, error) {
	r, err := q.call(lookScript).Run(ctx).Ints()
	if err != nil {
		return View{}, err
	}
	if r[1] > Format {
		return View{}, fmt.Errorf("queue %s is stored in format %d, and this release knows %d; upgrade it", q.cfg.Key, r[1], Format)
	}
	v := View{
		Now: time.UnixMilli(r[0]), Paused: r[2] == 1,
		Pending: int(r[3]), Due: int(r[4]), Running: int(r[5]), Retrying: int(r[6]), Dead: int(r[7]),
		Expired: int(r[8]), Alone: int(r[9]), Background: int(r[12]), Rested: int(r[13]),
		Opened: time.UnixMilli(r[10]), Since: time.UnixMilli(r[11]),
		capacity: q.cfg.Capacity,
	}
	return v, nil
}

// Depth is what the cap counts.
func (v View) Depth() int { return v.Pending + v.Due }

// Backlog counts the ids that are yet to be finished, in every lane.
func (v View) Backlog() int { return v.Depth() + v.Running + v.Retrying + v.Background }

// Oldest is how long the oldest pending or due id has waited.
func (v View) Oldest() time.Duration {
	var oldest time.Duration
	if v.Pending > 0 {
		oldest = max(oldest, v.Now.Sub(v.Opened))
	}
	if v.Due > 0 {
		oldest = max(oldest, v.Now.Sub(v.Since))
	}
	return oldest
}

// UntilRipe returns the time left in the open window. To make room sooner, the
// window shrinks from its full length at half the cap to a tenth at three quarters.
func (v View) UntilRipe(window time.Duration) time.Duration {
	crowding := min(max(4*float64(v.Pending)/float64(v.capacity)-2, 0), 1)
	window -= time.Duration(0.9 * crowding * float64(window))
	age := v.Now.Sub(v.Opened)
	if age < 0 {
		return 0 // the server's clock went back, as it can in a failover
	}
	return window - age
}

// Seal makes the ids of the window that v saw due, provided that none are due
// already. It returns how many.
func (q *Queue) Seal(ctx context.Context, v View) (int, error) {
	return q.call(sealScript, itoa(v.Opened.UnixMilli())).Run(ctx).Int()
}
