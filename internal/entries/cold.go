package entries

import (
	"context"
	"sync/atomic"

	"github.com/recalc/recalc/internal/load"
)

// A hit is cheapest as a plain GET, but then a miss needs another round trip for
// its lease. While over a quarter of reads miss, as after a flush or a change of
// version, asking for the entry or its lease in one script is cheaper on average.
const (
	missScore = 3
	coldScore = 8 * missScore
	topScore  = 2 * coldScore
	// largeHit is the size past which an entry costs more to return through Lua
	// than a round trip would.
	largeHit = 16 << 10
)

// coldness rises with each miss and falls with each hit. Updates that race may
// be lost, which does no harm.
type coldness struct{ score atomic.Int32 }

func (c *coldness) note(entry []byte, err error) {
	switch score := c.score.Load(); {
	case err == nil && len(entry) == 0:
		c.score.Store(min(score+missScore, topScore))
	case score == 0:
	case err != nil || len(entry) > largeHit:
		c.score.Store(0)
	default:
		c.score.Store(score - 1)
	}
}

// expectsMiss reports whether a read of id should ask for its lease at once.
// Entries with generations do not, since only get checks for a restart.
func (e *Entries) expectsMiss(id string) bool {
	return e.cold.score.Load() >= coldScore && !e.cfg.ReadOnly && e.cfg.Generations == nil && e.sharing.recentFailure(id) == nil
}

// readCold is Read with the entry and the lease asked for in one round trip.
func (e *Entries) readCold(ctx context.Context, w want, source load.Source, readable Readable) load.Result {
	found, leases := e.Acquire(ctx, []string{w.id}, false)
	entry, err := []byte(found[0]), leases[0].Err
	e.cold.note(entry, err)
	if result, ok := e.judge(ctx, &w, entry, err, readable); ok {
		return result
	}
	r := read{Entries: e, source: source, readable: readable, results: make([]load.Result, 1)}
	wants := []want{w}
	if leases[0].token != "" {
		wants = r.joinOrStart(ctx, wants, leases, nil, true)
	}
	r.resolve(ctx, wants)
	return r.results[0]
}
