package entries

import (
	"context"
	"crypto/sha1" //nolint:gosec // A checksum, and the only hash that Lua has.
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/recalc/recalc/clients/store"
)

// Generations says when entries stopped being trusted.
//
// While an entry of an older generation may be alive, each load writes a mark
// beside its entry, and an entry without a current mark is a miss. A mark names
// the generation in which the load began, and a checksum of the value, so that it
// vouches for no value that another program or definition stores later.
type Generations interface {
	// Generation returns the current one, or 0 if no older entry can be alive.
	Generation() int64
	// Verify makes Generation account for any restart of the store before the call.
	Verify(context.Context) error
}

func (e *Entries) generation() int64 {
	if e.cfg.Generations == nil {
		return 0
	}
	return e.cfg.Generations.Generation()
}

func (e *Entries) markKeys(ids []string) []string {
	return e.appendKeys(make([]string, 0, len(ids)), e.leasePrefix, ids, "}:generation")
}

func checksum(entry string) string {
	sum := sha1.Sum([]byte(entry)) //nolint:gosec // See the import.
	return hex.EncodeToString(sum[:8])
}

// markCall writes the mark of an entry that was loaded under l.
func (e *Entries) markCall(l Lease, entry string, life time.Duration) *store.Call {
	return e.cfg.Store.Command("set", e.markKeys([]string{l.ID}), strconv.FormatInt(l.generation, 10)+" "+checksum(entry), "px", millis(life))
}

// vouches reports whether mark shows entry to be of generation or a later one.
func vouches(mark, entry string, generation int64) bool {
	number, sum, _ := strings.Cut(mark, " ")
	marked, _ := strconv.ParseInt(number, 10, 64)
	return marked >= generation && sum == checksum(entry)
}

// get returns id's entry, or nil if there is none of the current generation.
func (e *Entries) get(ctx context.Context, id string) (entry []byte, err error) {
	if e.generation() == 0 {
		if text, err := e.cfg.Store.Get(ctx, e.key(id)); text == "" || e.stillIn(ctx, 0) {
			return bytesOf(text), err
		}
	}
	found, errs := e.getMany(ctx, []string{id})
	return bytesOf(found[0]), errs[0]
}

// bytesOf does not copy an entry, which nothing else has once the store has replied.
func bytesOf(entry string) []byte { return unsafe.Slice(unsafe.StringData(entry), len(entry)) }

// getMany is get for many ids, in one round trip to each server.
func (e *Entries) getMany(ctx context.Context, ids []string) (found []string, errs []error) {
	generation := e.generation()
	found, errs = e.fetch(ctx, ids, generation)
	if !slices.ContainsFunc(found, func(entry string) bool { return entry != "" }) || e.stillIn(ctx, generation) {
		return found, errs
	}
	if err := e.cfg.Generations.Verify(ctx); err != nil {
		return make([]string, len(ids)), slices.Repeat([]error{err}, len(ids))
	}
	return e.fetch(ctx, ids, e.generation())
}

// stillIn reports whether what was just read under generation may be served. The
// read itself may have been the first to reach a server that has restarted.
func (e *Entries) stillIn(ctx context.Context, generation int64) bool {
	g := e.cfg.Generations
	return g == nil || g.Verify(ctx) == nil && g.Generation() <= generation
}

// Stored returns what a direct reader finds for each id, of whatever generation:
// JSON, load.Absent, or "".
func (e *Entries) Stored(ctx context.Context, ids []string) ([]string, error) {
	found, errs := e.fetch(ctx, ids, 0)
	if failed := slices.IndexFunc(errs, func(err error) bool { return err != nil }); failed >= 0 {
		return nil, errs[failed]
	}
	return found, nil
}

// fetch reads the entries of ids. Unless generation is 0, older ones read as "".
func (e *Entries) fetch(ctx context.Context, ids []string, generation int64) (found []string, errs []error) {
	width, keys := 1, e.appendKeys(make([]string, 0, len(ids)), e.entryPrefix, ids, "")
	if generation != 0 {
		marked := make([]string, 0, 2*len(ids))
		for i, mark := range e.markKeys(ids) {
			marked = append(marked, keys[i], mark)
		}
		width, keys = 2, marked
	}
	var calls []*store.Call
	for part := range slices.Chunk(keys, width*e.perCall()) {
		calls = append(calls, e.cfg.Store.Command("mget", part))
	}
	found, errs = make([]string, len(ids)), make([]error, len(ids))
	e.replies(ctx, calls, len(ids), width, func(i int, reply []string, err error) {
		if errs[i] = err; err == nil && (generation == 0 || vouches(reply[1], reply[0], generation)) {
			found[i] = reply[0]
		}
	})
	return found, errs
}
