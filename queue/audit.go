package queue

import (
	"context"
	_ "embed"
	"slices"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
)

//go:embed audit.lua
var auditLua string

var auditScript = newScript(movesLua, auditLua)

// Audit repairs records that disagree, a little at a time, and returns how many.
// A key of the wrong type is renamed to the queue's "misplaced" key, for a week.
func (q *Queue) Audit(ctx context.Context) (int, error) {
	all := append(slices.Clip(q.keys), keys.Sibling(q.cfg.Key, "misplaced"))
	if q.atRest(ctx) {
		return 0, nil
	}
	repairs := 0
	for _, hash := range []string{"running", "failures", "batches"} {
		for cursor := "0"; ; {
			r, err := q.cfg.Store.Call(auditScript, all, hash, cursor, itoa(maxStep)).Run(ctx).Strings()
			if err != nil {
				return repairs, err
			}
			repairs += int(atoi(r[1]))
			if cursor = r[0]; cursor == "0" {
				break
			}
		}
	}
	return repairs, nil
}

// atRest reports whether the queue has no key but its settings, and those are a hash.
func (q *Queue) atRest(ctx context.Context) bool {
	settings := keys.Sibling(q.cfg.Key, "settings")
	others := q.cfg.Store.Command("exists", slices.DeleteFunc(slices.Clone(q.keys), func(key string) bool { return key == settings }))
	err := store.Run(ctx, others, q.cfg.Store.Command("hlen", []string{settings}))
	held, _ := others.Int()
	return err == nil && held == 0
}
