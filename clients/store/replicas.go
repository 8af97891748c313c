package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// replicaCountLife is how long INFO's answer is trusted. A replica takes longer
// than this to attach and finish its first sync.
const replicaCountLife = 200 * time.Millisecond

type replicaCount struct {
	acks int
	at   time.Time
}

// acksNeeded returns how many replicas must confirm a write on this shard.
func (sh *shard) acksNeeded(ctx context.Context, client *redis.Client) (int, error) {
	if n := sh.store.cfg.ReplicaAcks; n != 0 {
		return max(n, 0), nil
	}
	if known := sh.replicas.Load(); known != nil && time.Since(known.at) < replicaCountLife {
		return known.acks, nil
	}
	info, err := client.Info(ctx, "replication").Result()
	switch {
	case redis.IsPermissionError(err):
		return 0, fmt.Errorf("%w: add +info to the user's ACL, or set REPLICA_ACKS to a number: %w", ErrDenied, err)
	case redis.IsAuthError(err), err != nil && !answered(err):
		return 0, err
	}
	// Any other error is from a proxy that hides replication, and WAIT with it.
	count := &replicaCount{at: time.Now()}
	if strings.Contains(info, "state=online") {
		count.acks = 1
	} else if strings.Contains(info, "slave0:") {
		return 0, nil // a replica is syncing and may come online at any moment, so ask every time
	}
	sh.replicas.Store(count)
	return count.acks, nil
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
// So a short-lived marker is written first. Replicas apply writes in order.
func askReplicas(ctx context.Context, pipe redis.Pipeliner, beside *Call, acks int) receipt {
	if beside.asking {
		pipe.Do(ctx, "asking")
	}
	deadline, _ := ctx.Deadline()
	// WAIT must give up before the socket does, or lag would look like an outage.
	patience := max(time.Until(deadline).Milliseconds()*4/5, 1)
	return receipt{
		mark: pipe.Do(ctx, "set", Sibling(beside.keys[0], "sync"), "", "px", 100),
		wait: pipe.Do(ctx, "wait", acks, patience),
	}
}

// checkReceipt fails the calls that succeeded on the primary alone.
func (sh *shard) checkReceipt(r receipt, calls []*Call, acks int) {
	got, err := r.wait.Int()
	switch {
	case err != nil:
		err = sh.store.explain("wait", err)
	case r.mark.Err() != nil:
		err = sh.store.explain("set", r.mark.Err())
	case got < acks:
		sh.replicas.Store(nil)
		err = fmt.Errorf("%w: %d of %d replicas confirmed the write in time", ErrUnavailable, got, acks)
	default:
		return
	}
	for _, c := range calls {
		if c.err == nil {
			c.err = err
		}
	}
}
