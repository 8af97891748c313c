package worker

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

//go:embed presence.lua
var presenceLua string

var presenceScript = lua.New(presenceLua)

// reportLife is how long a worker counts as live after its last report.
const reportLife = 4 * time.Second

// announce lists this worker as live, with the text of its report. An empty text withdraws it.
func (w *Worker) announce(ctx context.Context, text string) error {
	_, err := w.presence(ctx, w.name, text)
	return err
}

// announced returns the text of each live worker's report.
func (w *Worker) announced(ctx context.Context) ([]string, error) { return w.presence(ctx, "", "") }

func (w *Worker) presence(ctx context.Context, name, text string) ([]string, error) {
	q, life := w.cfg.Queue.Config(), strconv.FormatInt(reportLife.Milliseconds(), 10)
	return q.Store.Call(presenceScript, []string{keys.Sibling(q.Key, "workers")}, life, name, text).Run(ctx).Strings()
}
