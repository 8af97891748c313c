package sweep

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

var (
	//go:embed keys.lua
	keysLua string
	//go:embed record.lua
	recordLua string
	//go:embed step.lua
	stepLua string
	//go:embed scan.lua
	scanLua string
	//go:embed listed.lua
	listedLua string

	recordScript = lua.New(keysLua, recordLua)
	stepScript   = lua.New(keysLua, stepLua)
	scanScript   = lua.New(keysLua, scanLua)
	listedScript = lua.New(keysLua, listedLua)
)

const (
	// pageSize keeps each script near a millisecond.
	pageSize = 500
	// top is the cursor with which a scan starts and ends.
	top = "0"
)

// Roster is an aggregate's listed ids in the store, beside the record of its passes.
type Roster struct {
	store *store.Store
	keys  []string
}

// NewRoster returns the roster of the queue whose pending set is queueKey.
func NewRoster(s *store.Store, queueKey string) Roster {
	return Roster{s, []string{keys.Sibling(queueKey, "sweep"), keys.Sibling(queueKey, "roster")}}
}

// Listed implements entries.Roster.
func (r Roster) Listed(ctx context.Context, ids []string, add []bool) ([]bool, error) {
	var calls []*store.Call
	for from := 0; from < len(ids); from += pageSize {
		to := min(from+pageSize, len(ids))
		flags := []byte(strings.Repeat("0", to-from))
		for i := range flags {
			if add[from+i] {
				flags[i] = '1'
			}
		}
		calls = append(calls, r.store.Call(listedScript, r.keys, append([]string{string(flags)}, ids[from:to]...)...))
	}
	_ = store.Run(ctx, calls...) // each call keeps its own error
	listed := make([]bool, 0, len(ids))
	for _, call := range calls {
		reply, err := call.Ints()
		if err != nil {
			return nil, err
		}
		for _, n := range reply {
			listed = append(listed, n == 1)
		}
	}
	return listed, nil
}

// member is an id on the roster.
type member struct {
	id string
	// listing is the last that named it, and turn the last pass that queued it.
	listing, turn int64
	// leaving is set for an id that is being removed. Both numbers are then 0.
	leaving bool
}

func idsOf(members []member, match func(member) bool) (ids []string) {
	for _, m := range members {
		if match == nil || match(m) {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// page returns about count members. A server may return all of them at once.
func (r Roster) page(ctx context.Context, cursor string, count int) (members []member, next string, err error) {
	reply, err := r.store.Call(scanScript, r.keys, cursor, strconv.Itoa(count)).Run(ctx).Strings()
	if err != nil {
		return nil, "", err
	}
	for pair := range slices.Chunk(reply[:len(reply)-1], 2) {
		listing, turn, _ := strings.Cut(pair[1], " ")
		members = append(members, member{pair[0], number(listing), number(turn), pair[1] == "-"})
	}
	return members, reply[len(reply)-1], nil
}

// each passes every member to visit, up to pageSize at a time.
func (r Roster) each(ctx context.Context, visit func([]member) error) error {
	for cursor := top; ; {
		members, next, err := r.page(ctx, cursor, pageSize)
		for part := range slices.Chunk(members, pageSize) {
			if err == nil {
				err = visit(part)
			}
		}
		if cursor = next; err != nil || next == top {
			return err
		}
	}
}

// Each passes every id to visit. An id may come twice.
func (r Roster) Each(ctx context.Context, visit func(id string)) error {
	return r.each(ctx, func(members []member) error {
		for _, m := range members {
			visit(m.id)
		}
		return nil
	})
}

// record is the record of an aggregate's passes at one moment. Its times, like
// all here, are the store's Unix milliseconds.
type record struct {
	now, covered, asked int64
	// size is the roster's.
	size int
	pass
}

func (r Roster) record(ctx context.Context, args ...string) (record, error) {
	reply, err := r.store.Call(recordScript, r.keys, args...).Run(ctx).Strings()
	if err != nil {
		return record{}, err
	}
	rec := record{now: number(reply[0]), covered: number(reply[1]), asked: number(reply[2]), size: int(number(reply[3]))}
	if json.Unmarshal([]byte(reply[4]), &rec.pass) != nil {
		rec.pass = pass{} // there has been none, or a new one mends the record
	}
	return rec, nil
}

// number reads what a script wrote; anything else is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
