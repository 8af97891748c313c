package entries

import (
	"context"
	_ "embed"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
)

var (
	//go:embed tend.lua
	tendLua string
	//go:embed missing.lua
	missingLua string

	tendScript    = lua.New(keysLua, tendLua)
	missingScript = lua.New(keysLua, missingLua)
)

const (
	// ListedLife is the life of a listed id's materialized entry. It has a TTL at
	// all so that volatile-lru evicts it before any queued work.
	ListedLife = 9 * 24 * time.Hour
	// TendEvery is how often Tend must see every listed id, for each entry always
	// to have more than a week left.
	TendEvery = 12 * time.Hour
)

// Roster knows which ids of a materialized namespace are listed.
//
// Such a namespace differs in four ways. No entry is deleted or cut short. A
// load whose id changes meanwhile is renewed and stored like any other, since the
// id is queued again. A listed id's value or absence has ListedLife. And a
// worker's fill fails unless the store's replicas confirm it.
type Roster interface {
	// Listed reports which of ids are listed, once it has added those that add marks.
	Listed(ctx context.Context, ids []string, add []bool) ([]bool, error)
}

func (e *Entries) materialized() bool { return e.cfg.Roster != nil }

// listed reports which fills are to have ListedLife. An id that was posted and
// has a value counts as listed until a listing says otherwise, or a new one would
// be gone long before the next listing. Readers add no id, or they could fill the store.
func (e *Entries) listed(ctx context.Context, fills []Fill) ([]bool, error) {
	ids, add := make([]string, len(fills)), make([]bool, len(fills))
	for i, f := range fills {
		ids[i], add[i] = f.Lease.ID, f.Lease.byWorker() && !f.Lease.Background && f.Value != nil
	}
	return e.cfg.Roster.Listed(ctx, ids, add)
}

// Tend keeps the entries of listed ids from expiring, even if they cannot be recomputed.
func (e *Entries) Tend(ctx context.Context, ids []string) error {
	return store.Run(ctx, e.calls(tendScript, ids, millis(ListedLife-2*TendEvery), millis(ListedLife))...)
}

// Missing returns those of ids that have no entry.
func (e *Entries) Missing(ctx context.Context, ids []string) (missing []string, err error) {
	e.replies(ctx, e.calls(missingScript, ids), len(ids), 1, func(i int, reply []string, failure error) {
		if failure != nil {
			err = failure
		} else if reply[0] == "" {
			missing = append(missing, ids[i])
		}
	})
	return missing, err
}
