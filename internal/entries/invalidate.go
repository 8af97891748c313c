package entries

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
)

var (
	//go:embed invalidate.lua
	invalidateLua string
	//go:embed expire.lua
	expireLua string

	invalidateScript = lua.New(keysLua, invalidateLua)
	expireScript     = lua.New(keysLua, expireLua)
)

// End makes the entries, and whatever the loads under way go on to store, end
// between earliest and latest from now. It never extends an entry's life. With
// a latest of 0 it deletes the entries and voids the loads. It returns the ids
// for which the store did not confirm that.
func (e *Entries) End(ids []string, earliest, latest time.Duration) (failed []string, err error) {
	calls, verb := e.ExpireCalls(ids, earliest, latest), "shortened"
	if latest == 0 {
		calls, verb = e.calls(invalidateScript, ids), "removed"
	}
	err = store.Run(context.Background(), calls...)
	ended := 0
	for _, call := range calls {
		n, _ := call.Int()
		ended += n
	}
	for i, id := range ids {
		if calls[i/e.perCall()].Err() != nil {
			failed = append(failed, id)
		}
	}
	if len(failed) < len(ids) {
		e.cfg.Logger.Debug("cache invalidation", "key", e.key(ids[0]), "keys", len(ids)-len(failed), verb, ended)
	}
	return failed, err
}

// ExpireCalls prepares the expiry of End, for a caller that sends it along with a step of its own.
func (e *Entries) ExpireCalls(ids []string, earliest, latest time.Duration) []*store.Call {
	return e.calls(expireScript, ids, millis(earliest), millis(max(earliest, latest)), strconv.Itoa(rand.IntN(1<<30)), strconv.FormatBool(e.materialized()))
}
