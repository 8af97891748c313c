package source

import (
	"context"
	"slices"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/load"
)

// maxIDList keeps a bulk call's URL under the 8 KB that common servers accept.
const maxIDList = 7000

const listIsCut = "the source reads only a part of a list of ids, so the others are asked for again; check how it takes a list, or lower bulk.size"

// oneCall counts the leading ids that can share a call with the first.
func (c *Client) oneCall(ids []string) int {
	source := &c.def.Source
	ids = ids[:min(len(ids), source.BulkSize())]
	for n, size := 1, 0; n < len(ids); n++ {
		if size += len(definition.EscapeText(ids[n])) + 1; (size > maxIDList && source.Body == nil) || source.CheckID(ids[n]) != nil {
			return n
		}
	}
	return len(ids)
}

// loadMany loads several ids in one call. A source may read only the start or the
// end of a list, so an id without rows is believed only if it stands between ids
// with rows, or in a list no longer than one that the source has read whole.
// The others are asked for again, in lists of that length.
func (c *Client) loadMany(ctx context.Context, ids []string, results []load.Result) {
	read, err := c.load(ctx, ids, results)
	if err != nil {
		return
	}
	if int64(read.to-read.from) > c.reach.Load() {
		c.reach.Store(int64(read.to - read.from))
	}
	reach := max(int(c.reach.Load()), 1)
	if len(ids) <= reach {
		return
	}
	for _, unproven := range []span{{0, read.from}, {read.to, len(ids)}} {
		for from := unproven.from; from < unproven.to; from += reach {
			to := min(from+reach, unproven.to)
			if load.RefusalOf(err).Excused { // More calls would only meet the same refusal.
				copy(results[from:to], load.Failed(to-from, err))
				continue
			}
			var found span
			if found, err = c.load(ctx, ids[from:to], results[from:to]); found != (span{}) {
				c.warnOfList.Do(func() { c.log.Warn(listIsCut) })
			}
		}
	}
}

// cutsLists reports whether an id that has rows loses them when it shares a call with another.
func (c *Client) cutsLists(ctx context.Context, id string) bool {
	other := "999999999" // More sources accept a number than any other form.
	if id == other || c.def.Source.BulkSize() == 1 {
		return false
	}
	return slices.ContainsFunc([][]string{{other, id}, {id, other}}, func(ids []string) bool {
		read, err := c.load(ctx, ids, make([]load.Result, len(ids)))
		return err == nil && !slices.Contains(ids[read.from:read.to], id)
	})
}
