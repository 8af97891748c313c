package entries

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

//go:embed expected.lua
var expectedLua string

var expectedScript = lua.New(expectedLua)

// expectedLife is how long changes are expected after the last sign of one.
const expectedLife = 10 * time.Minute

func (e *Entries) expect(ctx context.Context, n int) (lacking int, err error) {
	key := []string{e.cfg.Namespace.Join(keys.Own, e.cfg.Namespace.Name, "expected")}
	return e.cfg.Store.Call(expectedScript, key, strconv.Itoa(n), millis(expectedLife)).Run(ctx).Int()
}

// ExpectChanges says that n posted changes are to be loaded as background work.
// That lane does not tell them from a pass's ids, so only the changes that it
// finds beyond their number count as unannounced. A negative n takes that back.
func (e *Entries) ExpectChanges(ctx context.Context, n int) {
	_, _ = e.expect(ctx, n) // only a count depends on it
}

// countUnannounced takes the ids whose values background work has found changed.
func (e *Entries) countUnannounced(ctx context.Context, ids []string) {
	if len(ids) == 0 || e.cfg.ExpectsChanges != nil && e.cfg.ExpectsChanges() {
		return
	}
	unexpected, _ := e.expect(ctx, -len(ids)) // after a failure none is counted
	for _, id := range ids[:unexpected] {
		e.count(ctx, unannounced, id)
	}
}
