package queue

import (
	"context"
	_ "embed"
	"slices"

	"github.com/recalc/recalc/status"
)

var (
	//go:embed dead.lua
	deadLua string
	//go:embed handback.lua
	handBackLua string

	deadScript     = newScript(movesLua, deadLua)
	handBackScript = newScript(movesLua, handBackLua)
)

// RetryDead makes those of ids that are dead pending, as far as the cap allows.
func (q *Queue) RetryDead(ctx context.Context, ids []string) (status.Revived, error) {
	return q.takeNamed(ctx, "retry", ids)
}

// RetryAllDead makes dead ids pending, oldest first, as far as the cap allows.
func (q *Queue) RetryAllDead(ctx context.Context) (status.Revived, error) {
	return q.takeAll(ctx, "retry")
}

// DropDead forgets those of ids that are dead, and returns how many.
func (q *Queue) DropDead(ctx context.Context, ids []string) (int, error) {
	taken, err := q.takeNamed(ctx, "drop", ids)
	return taken.Retried, err
}

// DropAllDead forgets every dead id, and returns how many.
func (q *Queue) DropAllDead(ctx context.Context) (int, error) {
	taken, err := q.takeAll(ctx, "drop")
	return taken.Retried, err
}

func (q *Queue) takeNamed(ctx context.Context, action string, ids []string) (total status.Revived, err error) {
	for part := range slices.Chunk(ids, maxStep) {
		if _, err = q.takeDead(ctx, action, part, &total); err != nil {
			break
		}
	}
	return total, err
}

func (q *Queue) takeAll(ctx context.Context, action string) (total status.Revived, err error) {
	for {
		if n, err := q.takeDead(ctx, action, nil, &total); err != nil || n < maxStep {
			return total, err
		}
	}
}

func (q *Queue) takeDead(ctx context.Context, action string, ids []string, total *status.Revived) (int, error) {
	args := append([]string{action, itoa(q.cfg.Capacity), itoa(maxStep)}, ids...)
	r, err := q.call(deadScript, args...).Confirmed().Run(ctx).Ints()
	if err != nil {
		return 0, err
	}
	total.Retried += int(r[0])
	total.Left += int(r[1])
	return int(r[0]), nil
}

// HandBack makes every due, background, retrying and running id pending, and returns how
// many it moved. Pause the queue first, or workers take them up again.
func (q *Queue) HandBack(ctx context.Context) (int, error) {
	total := 0
	for {
		n, err := q.call(handBackScript, itoa(maxStep)).Confirmed().Run(ctx).Int()
		if total += n; err != nil || n == 0 {
			return total, err
		}
	}
}
