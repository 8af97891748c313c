package entries

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
)

//go:embed peek.lua
var peekLua string

var peekScript = lua.New(keysLua, peekLua)

// Snapshot is an entry as it lies in the store.
type Snapshot struct {
	Key string
	// Entry is JSON, load.Absent, or "" if there is none.
	Entry  string
	TTL    time.Duration
	Leased bool
}

// Rehearse runs a script on two entries and changes nothing. A store that lacks
// a grant, or has slots that its Mode knows nothing of, refuses it.
func (e *Entries) Rehearse(ctx context.Context) error {
	return store.Run(ctx, e.calls(peekScript, []string{"0", "1"})...)
}

// Peek looks at an entry without loading or counting anything.
func (e *Entries) Peek(ctx context.Context, id string) (Snapshot, error) {
	reply, err := e.calls(peekScript, []string{id})[0].Run(ctx).Strings()
	if err != nil {
		return Snapshot{}, err
	}
	ms, err := strconv.ParseInt(reply[1], 10, 64)
	return Snapshot{e.key(id), reply[0], time.Duration(max(ms, 0)) * time.Millisecond, reply[2] == "1"}, err
}
