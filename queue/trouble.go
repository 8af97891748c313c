package queue

import (
	"context"
	_ "embed"
	"time"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/status"
)

var (
	//go:embed trouble.lua
	troubleLua string
	//go:embed repaired.lua
	repairedLua string

	troubleScript  = newScript(movesLua, troubleLua)
	repairedScript = newScript(movesLua, repairedLua)
)

// Trouble is what a queue's counts do not show.
type Trouble struct {
	// Lag is the age of the oldest change that is running, has failed or waits in the background lane.
	Lag time.Duration
	// Failing counts the ids that have failed, and are not dead.
	Failing int
	// Example is an id that keeps failing although the source works, if there is one.
	Example status.ID
	// Forgotten counts the dead ids that were dropped to make room for others,
	// until an hour after they were made up for.
	Forgotten int
}

// Trouble reads the queue's trouble.
func (q *Queue) Trouble(ctx context.Context) (Trouble, error) {
	r, err := q.call(troubleScript).Run(ctx).Strings()
	if err != nil {
		return Trouble{}, err
	}
	return Trouble{Lag: duration(r[0]), Failing: int(atoi(r[1])), Example: failureOf(r[2], r[3]), Forgotten: int(atoi(r[4]))}, nil
}

// RepairForgotten calls startOver if dead ids were forgotten since it last did,
// and that is at least pause ago.
func (q *Queue) RepairForgotten(ctx context.Context, pause time.Duration, startOver func() error) error {
	key := []string{keys.Sibling(q.cfg.Key, "forgotten")}
	r, err := q.cfg.Store.Command("hmget", key, "ids", "repaired", "at").Run(ctx).Strings()
	if err != nil || r[0] == "" || r[0] == r[1] || time.Since(time.UnixMilli(atoi(r[2]))).Abs() < pause {
		return err
	}
	if err := startOver(); err != nil {
		return err
	}
	return q.call(repairedScript, r[0]).Run(ctx).Err()
}
