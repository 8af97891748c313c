package store

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// replicaCountLife is how long INFO's answer is trusted. A replica takes
	// longer than this to attach and finish its first sync.
	replicaCountLife = 200 * time.Millisecond

	// replicaGrace is how long a primary that has lost a replica still
	// needs it. The replica may be gone because it has just been promoted:
	//
	//	Sentinel promotes the replica, which hangs up on the primary
	//	the primary, with no other replica missing, takes 7; we answer 202
	//	a second or two later Sentinel demotes it, and 7 is gone
	replicaGrace = 5 * time.Second

	// glanceEvery is how often unconfirmed calls have the replicas counted, so
	// that a loss is known as one even to a process that seldom confirms.
	glanceEvery = 2 * time.Second

	// waitLateness is how late WAIT can give up: an idle server looks at its
	// timeouts ten times a second.
	waitLateness = 110 * time.Millisecond

	// markerTries is enough to hit a given node of a cluster of a hundred.
	markerTries = 1000
)

//go:embed marker.lua
var markerLua string

var markerScript = NewScript(markerLua)

// replicaWatch is what a shard knows of its primary's replicas.
type replicaWatch struct {
	glanceAt atomic.Int64 // when the next glance is due, in Unix milliseconds

	mu         sync.Mutex
	acks       int
	trustUntil time.Time
	// lineage is the replication id last seen with a replica. Promotion and
	// restart both change the id, so a new primary inherits no grace.
	lineage string
	// It had most replicas until some went missing, the latest at lostAt.
	most, left int
	lostAt     time.Time
	// served is the replication id and the counts of syncs, when last seen without a replica.
	served string
}

func (w *replicaWatch) known() (acks int, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.acks, time.Now().Before(w.trustUntil)
}

// doubt makes the next confirmed call count again.
func (w *replicaWatch) doubt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trustUntil = time.Time{}
}

// learn takes the text of INFO and returns the acknowledgements needed:
// that of every replica, since any of them may be the one that is promoted.
func (w *replicaWatch) learn(info string) int {
	lineage, syncs := infoField(info, "master_replid"), infoField(info, "sync_full")+" "+infoField(info, "sync_partial_ok")
	now := time.Now()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.acks, w.trustUntil = 0, now.Add(replicaCountLife)
	if strings.Contains(info, "role:slave") {
		// It was demoted under our connections. Asking for a receipt makes it say
		// so, even to a call that writes nothing.
		w.acks = 1
		return w.acks
	}
	online := strings.Count(info, "state=online")
	if strings.Count(info, ",state=") > online {
		w.trustUntil = now // a replica is syncing and may come online at any moment
	}
	// A process that has just started, or was stalled, may have missed the replica
	// altogether. Syncs that it has not accounted for show that there was one.
	if online == 0 && strings.Trim(syncs, "0 ") != "" && w.served != lineage+syncs {
		w.served = lineage + syncs
		w.saw(lineage, 1)
	}
	if online > 0 {
		w.saw(lineage, online)
	}
	if w.acks = online; lineage == w.lineage && online < w.most {
		if w.lostAt.IsZero() || online < w.left {
			w.lostAt, w.left = now, online
		}
		if now.Sub(w.lostAt) >= replicaGrace {
			w.most, w.lostAt = online, time.Time{}
		}
		w.acks = w.most
	}
	return w.acks
}

// saw notes that a primary has, or just had, at least n replicas.
func (w *replicaWatch) saw(lineage string, n int) {
	if lineage != w.lineage || n >= w.most {
		w.lineage, w.most, w.lostAt = lineage, n, time.Time{}
	}
}

func infoField(info, name string) string {
	_, value, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ = strings.Cut(value, "\r")
	return value
}

// acksNeeded returns how many replicas must confirm a write on this shard.
func (sh *shard) acksNeeded(ctx context.Context, client *redis.Client) (int, error) {
	if n := sh.store.cfg.ReplicaAcks; n != 0 {
		return max(n, 0), nil
	}
	if acks, ok := sh.replicas.known(); ok {
		return acks, nil
	}
	info, err := client.Info(ctx, "replication").Result()
	// A cluster's primary takes no write during a planned swap, so there it need not be asked.
	if sh.store.cluster == nil && infoField(info, "connected_slaves") == "0" && infoField(info, "repl_backlog_active") == "1" {
		var stats string
		stats, err = client.Info(ctx, "stats").Result()
		info += stats
	}
	switch {
	case redis.IsPermissionError(err):
		return 0, fmt.Errorf("%w: add +info to the user's ACL, or set REPLICA_ACKS to a number: %w", ErrDenied, err)
	case redis.IsAuthError(err), redis.HasErrorPrefix(err, "BUSY"), err != nil && !answered(err):
		return 0, err
	}
	// Any other error is from a proxy that hides replication, and WAIT with it.
	return sh.replicas.learn(info), nil
}

// glance counts the replicas in the background, if that is due.
func (sh *shard) glance(now time.Time) {
	s, due := sh.store, sh.replicas.glanceAt.Load()
	if s.cfg.ReplicaAcks != 0 || now.UnixMilli() < due || !sh.replicas.glanceAt.CompareAndSwap(due, now.Add(glanceEvery).UnixMilli()) {
		return
	}
	s.background(func() {
		ctx, cancel := context.WithTimeout(s.life, s.cfg.Timeout)
		defer cancel()
		_, _ = sh.acksNeeded(ctx, sh.client.Load()) // a confirmed call will report any failure
	})
}

// receipt is the tail of a confirmed pipeline.
type receipt struct{ mark, wait *redis.Cmd }

// askReplicas ends a pipeline with WAIT, which covers only what its own
// connection wrote. A call may have written nothing and yet rely on another's write:
//
//	A: adds 7, and is not yet replicated
//	B: adds 7, which is a no-op; WAIT has nothing to wait for; B answers 202
//	the primary dies, and 7 is gone
//
// So a marker is written, and removed, first. Replicas apply writes in order.
func (sh *shard) askReplicas(ctx context.Context, pipe redis.Pipeliner, beside *Call, acks int) receipt {
	if beside.asking {
		pipe.Do(ctx, "asking")
	}
	deadline, _ := ctx.Deadline()
	// WAIT must give up before the socket does, or lag would look like an outage.
	left := time.Until(deadline)
	patience := max(left-waitLateness, left/2, time.Millisecond).Milliseconds()
	return receipt{
		mark: pipe.Do(ctx, "eval", &markerScript.body, 1, sh.marker(ctx, beside)),
		wait: pipe.Do(ctx, "wait", acks, patience),
	}
}

// marker names a key with the prefix of beside's that this server will take.
// On a cluster, beside's own slot is the last resort: while it migrates, its
// old node still serves the keys that it has, but takes no new one.
func (sh *shard) marker(ctx context.Context, beside *Call) string {
	if cluster := sh.store.cluster; cluster != nil && beside.target == nil {
		prefix, _, _ := strings.Cut(beside.keys[0], "{")
		first := sh.markerTag.Load()
		for tag := first; prefix != "" && tag < first+markerTries; tag++ {
			key := prefix + ":sync{" + strconv.FormatInt(tag, 10) + "}"
			if node, err := cluster.MasterForKey(ctx, key); err == nil && node.Options().Addr == sh.name {
				sh.markerTag.Store(tag)
				return key
			}
		}
	}
	return Sibling(beside.keys[0], "sync")
}

// checkReceipt fails the calls that succeeded on the primary alone.
func (sh *shard) checkReceipt(r receipt, calls []*Call, acks int) {
	got, err := r.wait.Int()
	switch {
	case err != nil:
		err = sh.store.explain("wait", err)
	case r.mark.Err() != nil:
		sh.markerTag.Add(1) // its slot may be the one that is moving
		err = sh.store.explain("eval", r.mark.Err())
	case got < acks:
		sh.replicas.doubt()
		err = fmt.Errorf("%w: %d of %d replicas confirmed the write in time; REPLICA_ACKS sets how many must", ErrUnavailable, got, acks)
	default:
		return
	}
	for _, c := range calls {
		if c.err == nil {
			c.err = err
		}
	}
}
