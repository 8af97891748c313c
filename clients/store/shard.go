package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/internal/merge"
	"github.com/recalc/recalc/internal/sleep"
)

// maxPipeline bounds the calls that different callers put in one pipeline.
const maxPipeline = 1000

var errBacklog = errors.New("the deadline passed before the command was sent")

// shard is one primary: the whole store, or a cluster node.
type shard struct {
	store     *Store
	name      string // its address, or its name among the sentinels
	newClient func() *redis.Client
	client    atomic.Pointer[redis.Client]
	health    *health
	// Confirmed calls have their own pipelines, so that a lagging replica
	// holds up no read.
	plain, confirmed *merge.Group[request]
	replicas         replicaWatch
	eviction         policyWatch

	replacing atomic.Bool
	// markerTag is the hash tag that last put a marker on this cluster node.
	markerTag atomic.Int64
	// usedAt is the deadline of the latest call, in Unix milliseconds.
	usedAt atomic.Int64
}

type request struct {
	calls    []*Call
	deadline time.Time
}

func (s *Store) newShard(name string, newClient func() *redis.Client) *shard {
	sh := &shard{store: s, name: name, newClient: newClient}
	sh.client.Store(newClient())
	sh.health = &health{store: s, name: name, probe: sh.ping}
	sh.plain = merge.New(maxPipeline, func(batch []request) { sh.exchange(batch, false) })
	sh.confirmed = merge.New(maxPipeline, func(batch []request) { sh.exchange(batch, true) })
	sh.replicas.countAt.Store(time.Now().Add(countEvery).UnixMilli())
	return sh
}

// reconnect makes later calls find the primary afresh. It replaces the client,
// since go-redis would find each pooled connection to the old server bad only
// by failing a call on it.
func (sh *shard) reconnect() {
	s := sh.store
	if s.cluster != nil {
		s.reloadSlots()
	}
	if !sh.replacing.CompareAndSwap(false, true) {
		return
	}
	s.background(func() {
		defer sh.replacing.Store(false)
		old := sh.client.Swap(sh.newClient())
		sh.replicas.forget()
		sleep.For(s.life, s.cfg.Timeout) // calls under way end by then
		_ = old.Close()
	})
}

func (sh *shard) close() { _ = sh.client.Load().Close() }

func (sh *shard) ping(ctx context.Context) error {
	return sh.client.Load().Ping(ctx).Err()
}

func (sh *shard) send(calls []*Call, deadline time.Time) {
	if err := sh.health.err(); err != nil {
		fail(calls, err)
		return
	}
	group := sh.plain
	for _, c := range calls {
		if c.confirm {
			group = sh.confirmed
		}
	}
	group.Do(request{calls, deadline}, len(calls))
}

// exchange makes one round trip for a batch, within its earliest deadline.
func (sh *shard) exchange(batch []request, confirm bool) {
	calls, deadline := sh.sendable(batch)
	if len(calls) == 0 {
		return
	}
	ctx, client := sh.store.until(deadline), sh.client.Load()

	acks := 0
	if confirm {
		var err error
		if acks, err = sh.acksNeeded(ctx, client); err != nil {
			fail(calls, err)
			sh.observe(err)
			return
		}
	} else {
		sh.countReplicasIfDue(time.Now())
	}

	calls, gets := sh.store.joinGets(calls)
	defer shareOut(calls[len(calls)-1], gets)

	var confirmation confirmation
	if c := calls[0]; len(calls) == 1 && acks == 0 && !c.asking {
		_ = client.Process(ctx, c.build(ctx))
	} else {
		pipe := client.Pipeline()
		for _, c := range calls {
			if c.asking {
				pipe.Do(ctx, "asking")
			}
			_ = pipe.Process(ctx, c.build(ctx))
		}
		if acks > 0 {
			confirmation = sh.askReplicas(ctx, pipe, calls[len(calls)-1], acks)
		}
		_, _ = pipe.Exec(ctx) // each command keeps its own error
	}

	var failure error
	for _, c := range calls {
		if c.collect(); c.err != nil {
			failure = c.err
		}
	}
	if acks > 0 {
		sh.checkConfirmation(confirmation, calls, acks)
		if err := confirmation.mark.Err(); readOnly(err) {
			failure = err
		}
	}
	sh.observe(failure)
}

// sendable fails the requests that are out of time and flattens the rest.
func (sh *shard) sendable(batch []request) (calls []*Call, deadline time.Time) {
	now := time.Now()
	for _, r := range batch {
		switch {
		case !r.deadline.After(now) && !sh.store.extend(r.deadline).After(now):
			fail(r.calls, errBacklog)
		case len(batch) == 1:
			return r.calls, r.deadline
		default:
			if calls == nil {
				calls = make([]*Call, 0, len(batch))
			}
			calls = append(calls, r.calls...)
			if deadline.IsZero() || r.deadline.Before(deadline) {
				deadline = r.deadline
			}
		}
	}
	return calls, deadline
}

// observe learns from the outcome of a round trip.
func (sh *shard) observe(err error) {
	if sh.health.observe(err) || readOnly(err) {
		sh.reconnect()
	}
}

func readOnly(err error) bool { return err != nil && strings.Contains(err.Error(), "READONLY") }
