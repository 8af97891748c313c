package fleet

import (
	"context"
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

//go:embed change.lua
var changeLua string

var changeScript = lua.New(changeLua)

// The fields that this package keeps in a queue's settings. docs/storage.md describes them.
const (
	generationField = "generation"
	reasonField     = "reason"
	untilField      = "until"
	lifeField       = "life"
	lostField       = "lost"
	definitionField = "definition"
	changedField    = "changed"
	replacedField   = "replaced"
	sweepField      = "sweep"
	livePrefix      = "live:"

	// mixed stands in definitionField from when a second definition is seen until one is left.
	mixed = "mixed"
)

// goneAfter is how long a definition counts as running after its last sign of life.
const goneAfter = 3 * Every

// The reasons for starting over that this package finds by itself.
const (
	storeLost         = "the store lost data"
	definitionChanged = "the definition changed"
	versionReturned   = "this version was not running while another took changes"
)

// Record is the hash that an aggregate's replicas share: the operator's settings,
// the generation, and the definitions that run.
type Record map[string]string

func recordOf(call *store.Call) (Record, error) {
	flat, err := call.Strings()
	r := make(Record, len(flat)/2)
	for pair := range slices.Chunk(flat, 2) {
		r[pair[0]] = pair[1]
	}
	return r, err
}

func (r Record) number(field string) int64 {
	n, _ := strconv.ParseInt(r[field], 10, 64) // anything else counts as 0
	return n
}

// Generation is when the aggregate last started over, in Unix ms, or 0.
func (r Record) Generation() int64 { return r.number(generationField) }

// Reason says why the aggregate last started over.
func (r Record) Reason() string { return r[reasonField] }

// Replaced reports whether a pass has replaced the values of older generations.
func (r Record) Replaced() bool { return r.number(replacedField) >= r.Generation() }

// Mixed reports whether the replicas have yet to agree on one definition.
func (r Record) Mixed() bool { return r[definitionField] == mixed }

// definitions returns the definitions that run, and the fields of those that have gone.
func (r Record) definitions(now time.Time) (running, gone []string) {
	for field := range r {
		if definition, ok := strings.CutPrefix(field, livePrefix); !ok {
			continue
		} else if now.Sub(time.UnixMilli(r.number(field))).Abs() < goneAfter {
			running = append(running, definition)
		} else {
			gone = append(gone, field)
		}
	}
	slices.Sort(running)
	return running, gone
}

// startOver returns the changes that begin a generation at or after the time at.
// life is the longest that the caller's own entries last.
func (r Record) startOver(at int64, reason string, life time.Duration) Record {
	generation := max(at, r.Generation()+1)
	until := max(r.number(untilField), generation+max(r.number(lifeField), life.Milliseconds()))
	return Record{
		generationField: itoa(generation), reasonField: reason,
		untilField: itoa(until), lifeField: itoa(life.Milliseconds()),
	}
}

// view is what one replica brings to the record.
type view struct {
	now        time.Time
	definition string
	life       time.Duration
	// lost is when the stores last lost data.
	lost int64
	// last is the record as the replica last saw it, or nil.
	last Record
	// settings names the operator's fields.
	settings []string
}

// wentBack reports whether the record lacks something that last had.
func (r Record) wentBack(last Record) bool {
	return last != nil && (r[definitionField] == "" || r.Generation() < last.Generation())
}

// owed returns the changes that the record needs, in the view of one replica.
func (r Record) owed(v view) Record {
	changes := Record{}
	// The store has lost the operator's latest change, so this replica puts it back.
	if r.number(changedField) < v.last.number(changedField) || r[definitionField] == "" && v.last != nil && r[changedField] == "" {
		for _, field := range append(slices.Clone(v.settings), changedField) {
			changes[field] = v.last[field]
		}
	}
	if v.life.Milliseconds() > r.number(lifeField) {
		changes[lifeField] = itoa(v.life.Milliseconds())
	}

	running, gone := r.definitions(v.now)
	for _, field := range gone {
		changes[field] = ""
	}
	first, alone := r[definitionField] == "", !slices.ContainsFunc(running, func(d string) bool { return d != v.definition })
	if changes[definitionField] = mixed; alone {
		changes[definitionField] = v.definition
	}
	changes[lostField] = itoa(max(v.lost, r.number(lostField)))

	later := v.last.Generation() + 1
	switch {
	case alone && !first && r[definitionField] != v.definition:
		maps.Copy(changes, r.startOver(max(v.now.UnixMilli(), later), definitionChanged, v.life))
	case first && v.last == nil && v.now.Sub(time.UnixMilli(v.lost)) > v.life:
		// The aggregate is new, and the loss is so old that no entry from before it is alive.
	case v.lost > r.number(lostField):
		maps.Copy(changes, r.startOver(max(v.lost, later), storeLost, v.life))
	case r.wentBack(v.last):
		maps.Copy(changes, r.startOver(max(v.now.UnixMilli(), later), storeLost, v.life))
	}
	maps.DeleteFunc(changes, func(field, value string) bool { return r[field] == value })
	return changes
}

// shared is where a Record is kept.
type shared struct {
	store *store.Store
	key   []string
}

func sharedBy(s *store.Store, queueKey string) shared {
	return shared{s, []string{keys.Sibling(queueKey, "settings")}}
}

func (s shared) read() *store.Call { return s.store.Command("hgetall", s.key) }

// change applies what decide returns for r, and returns the result. If another
// replica has changed the record since, it reads it and asks again.
func (s shared) change(ctx context.Context, r Record, decide func(Record) (Record, error)) (Record, error) {
	guarded := []string{generationField, definitionField, changedField, lifeField, lostField}
	for {
		changes, err := decide(r)
		if err != nil || len(changes) == 0 {
			return r, err
		}
		args := []string{strconv.Itoa(len(guarded))}
		for _, field := range guarded {
			args = append(args, field, r[field])
		}
		for field, value := range changes {
			args = append(args, field, value)
		}
		if r, err = recordOf(s.store.Call(changeScript, s.key, args...).Confirmed().Run(ctx)); err != nil || len(r) > 0 {
			return r, err
		}
		if r, err = recordOf(s.read().Run(ctx)); err != nil {
			return r, err
		}
	}
}
