package sweep

import (
	"context"
	"hash/crc32"
	"time"
)

const (
	// sliceCount is how many slices a paced pass takes the ids in. An id's place in a
	// scan can change, but its slice cannot, so it comes at about the same time in each pass.
	sliceCount = 16
	// portions is how many times a paced pass queues ids, at most.
	portions = 500
	// runningGrace is how long a pass whose lane is empty waits for the loads under way.
	runningGrace = 2 * time.Second
)

func sliceOf(id string) int { return int(crc32.ChecksumIEEE([]byte(id)) % sliceCount) }

// awaitsListing reports whether the pass can get no further until a listing succeeds.
// A materialized aggregate goes on with the ids that it has.
func (r *run) awaitsListing() bool {
	return r.Owed && r.Clean && r.Cursor == top && !r.listedLast && (!r.Materialized || r.size == 0)
}

// feedAt returns when the next ids may be queued.
func (r *run) feedAt() int64 {
	due := r.due(r.cfg.TTL())
	if upTo := r.Fed + max(r.size/portions, 1); r.Paced && upTo < r.size && due > r.Started {
		return r.Started + int64(float64(due-r.Started)*float64(upTo)/float64(r.size)) + 1
	} else if r.Paced {
		return due
	}
	return 0
}

// feed queues the ids of one page that are owed to the pass.
func (r *run) feed(ctx context.Context) error {
	r.listedLast = false
	due := r.due(r.cfg.TTL())
	if r.Paced && (r.now >= due || r.Slice == sliceCount) {
		r.Paced, r.Cursor, r.Owed = false, top, true
		return r.save(ctx)
	}
	members, next, err := r.cfg.Roster.page(ctx, r.Cursor, pageSize)
	if err != nil {
		return err
	}
	// After a failover, settle may have skipped ids that it had begun to remove.
	if err := r.remove(ctx, idsOf(members, func(m member) bool { return m.leaving }), r.Whole); err != nil {
		return err
	}
	ids := idsOf(members, func(m member) bool { return !m.leaving && m.turn != r.Turn && (!r.Paced || sliceOf(m.id) <= r.Slice) })
	r.Clean = (r.Clean || r.Cursor == top) && len(ids) == 0
	if r.Paced {
		if allowed := max(int(float64(r.size)*float64(r.now-r.Started)/float64(due-r.Started))-r.Fed, 1); allowed < len(ids) {
			return r.queue(ctx, ids[:allowed])
		}
	}
	if err := r.queue(ctx, ids); err != nil {
		return err
	}
	// A cursor means nothing after a failover, so only a scan that finds no id owed shows the end.
	switch r.Cursor = next; {
	case next != top:
		return nil
	case r.Paced:
		r.Slice++
	case r.Clean && (!r.Owed || r.Materialized && r.Error != "" && r.size > 0):
		return r.fedAll(ctx)
	}
	return r.save(ctx)
}

// queue puts ids in the lane, and stamps them with the pass's turn.
func (r *run) queue(ctx context.Context, ids []string) error {
	return r.enqueue(ctx, ids, func(part []string) error {
		r.Fed += len(part)
		return r.step(ctx, "turn", r.Turn, part)
	})
}

// fedAll ends the feeding. From here on the queue has the ids, whatever crashes.
func (r *run) fedAll(ctx context.Context) error {
	if !r.Materialized {
		if err := r.step(ctx, "clear", 0, nil); err != nil {
			return err
		}
	}
	r.Feeding, r.Draining, r.drain = false, true, drain{}
	r.covered = max(r.covered, r.Covers)
	return r.step(ctx, "cover", r.Covers, nil)
}

// drain is what a run has seen of the lane since the pass's last id went in.
type drain struct {
	looked  bool
	last    int
	emptyAt time.Time
}

// awaitDrain ends the pass once the lane has done its ids. A lane that grows has
// other work too, and may never be empty, so that ends the pass as well.
func (r *run) awaitDrain(ctx context.Context) error {
	v, err := r.cfg.Queue.Look(ctx)
	if err != nil {
		return err
	}
	d := &r.drain
	// Loads that are handed back return to the lane.
	held := v.Background + v.Running
	grew := d.looked && v.Background > d.last
	if d.looked, d.last = true, held; v.Background > 0 || d.emptyAt.IsZero() {
		d.emptyAt = time.Now()
	}
	loading := v.Running > 0 && r.Reason != routine && time.Since(d.emptyAt) < runningGrace
	if !grew && (v.Background > 0 || loading) {
		r.rest()
		return nil
	}
	return r.finish(ctx)
}

func (r *run) finish(ctx context.Context) error {
	if err := r.cfg.Fleet.AnnounceReplaced(ctx, r.Generation); err != nil {
		return err
	}
	took := time.Duration(r.now-r.Started) * time.Millisecond
	r.cfg.Logger.Info("swept", "ids", r.Fed, "took", took.String(), "reason", r.Reason)
	if r.Late++; took <= r.cfg.TTL() {
		r.Late = 0
	}
	if r.Draining = false; r.Materialized {
		if r.Reason != routine {
			r.CheckAt = 0 // the values may not all have fitted
		}
		r.beginRoutine(r.now)
	}
	return r.save(ctx)
}
