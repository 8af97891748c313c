package cache

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/recalc/recalc/clients/store"
)

var (
	//go:embed invalidate.lua
	invalidateLua string
	//go:embed expire.lua
	expireLua string

	invalidateScript = store.NewScript(keysLua, invalidateLua)
	expireScript     = store.NewScript(keysLua, expireLua)
)

// Invalidate deletes the entries and voids the loads under way. It returns how
// many entries there were.
func (e *Entries) Invalidate(ctx context.Context, ids []string) (int, error) {
	e.forgetUnleased(ids)
	return sum(ctx, e.calls(invalidateScript, ids))
}

// Expire makes the entries, and whatever the loads under way go on to store,
// end between earliest and latest from now. It never extends an entry's life,
// and returns how many it cut short.
func (e *Entries) Expire(ctx context.Context, ids []string, earliest, latest time.Duration) (int, error) {
	e.forgetUnleased(ids)
	return sum(ctx, e.ExpireCalls(ids, earliest, latest))
}

// ExpireCalls prepares Expire, for a caller that sends it along with a step of its own.
func (e *Entries) ExpireCalls(ids []string, earliest, latest time.Duration) []*store.Call {
	return e.calls(expireScript, ids, millis(earliest), millis(max(earliest, latest)), strconv.Itoa(rand.IntN(1<<30)))
}

func sum(ctx context.Context, calls []*store.Call) (int, error) {
	err := store.Run(ctx, calls...)
	total := 0
	for _, call := range calls {
		n, _ := call.Int()
		total += n
	}
	return total, err
}
