package queue

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/recalc/recalc/clients/store"
)

//go:embed presence.lua
var presenceLua string

var presenceScript = newScript(presenceLua)

// reportLife is how long a worker counts as live after its last report.
const reportLife = 4 * time.Second

// Report announces this handle as a live worker, with a text for Reports to
// return. An empty text withdraws it.
func (q *Queue) Report(ctx context.Context, text string) error {
	_, err := q.presence(ctx, q.name, text)
	return err
}

// Reports returns what each live worker last reported.
func (q *Queue) Reports(ctx context.Context) ([]string, error) {
	return q.presence(ctx, "", "")
}

// StoreIsFull reports whether the queue's server refuses to grow. The workers'
// reports cannot tell: they expire, so such a server has evicted them.
func (q *Queue) StoreIsFull(ctx context.Context) bool {
	absent := []string{store.Sibling(q.cfg.Key, "absent")}
	return errors.Is(q.cfg.Store.Command("set", absent, "", "xx").Run(ctx).Err(), store.ErrFull)
}

func (q *Queue) presence(ctx context.Context, name, text string) ([]string, error) {
	key := []string{store.Sibling(q.cfg.Key, "workers")}
	return q.cfg.Store.Call(presenceScript, key, itoa(reportLife.Milliseconds()), name, text).Run(ctx).Strings()
}
