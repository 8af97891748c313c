package store

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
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

	// countEvery is how often unconfirmed calls have the replicas counted, so
	// that a loss is known as one even to a process that seldom confirms.
	countEvery = 2 * time.Second

	// waitLateness is how late WAIT can give up: an idle server looks at its
	// timeouts ten times a second.
	waitLateness = 110 * time.Millisecond

	// markerTries is enough to hit a given node of a cluster of a hundred.
	markerTries = 1000
)

// withoutWait is the way out for a server that cannot confirm writes.
const withoutWait = "set REPLICA_ACKS=0 to do without, at the cost that a failover can lose accepted ids"

//go:embed marker.lua
var markerLua string

var markerScript = lua.New(markerLua)

// replicaWatch is what a shard knows of its primary's replicas.
type replicaWatch struct {
	countAt atomic.Int64 // when the next count in the background is due, in Unix milliseconds

	mu         sync.Mutex
	acks       int
	trustUntil time.Time
	// replID is the replication id last seen with a replica. Promotion and
	// restart both change the id, so a new primary inherits no grace.
	replID string
	// The primary had most replicas, and has had left since it last lost one, at lostAt.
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

// forget makes the next confirmed call count again.
func (w *replicaWatch) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trustUntil = time.Time{}
}

// learn takes the text of INFO and returns the acknowledgements needed:
// that of every replica, since any of them may be the one that is promoted.
func (w *replicaWatch) learn(info string) int {
	replID, syncs := infoField(info, "master_replid"), infoField(info, "sync_full")+" "+infoField(info, "sync_partial_ok")
	now := time.Now()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.acks, w.trustUntil = 0, now.Add(replicaCountLife)
	if strings.Contains(info, "role:slave") {
		// It was demoted under our connections. Asking for a confirmation makes it say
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
	if online == 0 && strings.Trim(syncs, "0 ") != "" && w.served != replID+syncs {
		w.served = replID + syncs
		w.saw(replID, 1)
	}
	if online > 0 {
		w.saw(replID, online)
	}
	if w.acks = online; replID == w.replID && online < w.most {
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
func (w *replicaWatch) saw(replID string, n int) {
	if replID != w.replID || n >= w.most {
		w.replID, w.most, w.lostAt = replID, n, time.Time{}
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

// countReplicasIfDue counts the replicas in the background, if that is due.
func (sh *shard) countReplicasIfDue(now time.Time) {
	s, due := sh.store, sh.replicas.countAt.Load()
	if s.cfg.ReplicaAcks != 0 || now.UnixMilli() < due || !sh.replicas.countAt.CompareAndSwap(due, now.Add(countEvery).UnixMilli()) {
		return
	}
	s.background(func() {
		// A confirmed call will report any failure. A user that only reads may lack INFO.
		if _, err := sh.acksNeeded(s.newCallContext(), sh.client.Load()); errors.Is(err, ErrDenied) {
			sh.replicas.countAt.Store(now.Add(askAgainAfterRefusal).UnixMilli())
		}
	})
}

// confirmation is the tail of a confirmed pipeline.
type confirmation struct{ mark, wait *redis.Cmd }

// askReplicas ends a pipeline with WAIT, which covers only what its own
// connection wrote. A call may have written nothing and yet rely on another's write:
//
//	A: adds 7, and is not yet replicated
//	B: adds 7, which is a no-op; WAIT has nothing to wait for; B answers 202
//	the primary dies, and 7 is gone
//
// So a marker is written, and removed, first. Replicas apply writes in order.
func (sh *shard) askReplicas(ctx context.Context, pipe redis.Pipeliner, beside *Call, acks int) confirmation {
	if beside.asking {
		pipe.Do(ctx, "asking")
	}
	deadline, _ := ctx.Deadline()
	// WAIT must give up before the socket does, or lag would look like an outage.
	left := time.Until(deadline)
	waitMillis := max(left-waitLateness, left/2, time.Millisecond).Milliseconds()
	return confirmation{
		mark: pipe.Do(ctx, "eval", &markerScript.Body, 1, sh.marker(ctx, beside)),
		wait: pipe.Do(ctx, "wait", acks, waitMillis),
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
	return keys.Sibling(beside.keys[0], "sync")
}

// checkConfirmation fails the calls that succeeded on the primary alone.
func (sh *shard) checkConfirmation(r confirmation, calls []*Call, acks int) {
	got, err := r.wait.Int()
	switch {
	case unknownCommand(err):
		err = fmt.Errorf("%w: the server has no WAIT, so its replicas cannot confirm an enqueue; %s: %w", ErrDenied, withoutWait, err)
	case err != nil:
		err = sh.store.explain("wait", err)
	case r.mark.Err() != nil:
		sh.markerTag.Add(1) // its slot may be the one that is moving
		err = sh.store.explain("eval", r.mark.Err())
	case got < acks:
		sh.replicas.forget()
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
