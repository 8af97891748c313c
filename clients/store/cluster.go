package store

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/redis/go-redis/v9"
)

// go-redis keeps the slot table, but calls go to the nodes directly: its cluster
// client re-sends commands whose reply was lost, and cannot put a WAIT on the
// connection that wrote.

// retireAfter is how long a node that is down is probed with no call routed to it.
const retireAfter = 2 * time.Second

// slotsOnly keeps go-redis from trying CLUSTER SHARDS, which is newer than Redis
// 6.0, and which the smallest ACL would log as a violation at every reload.
type slotsOnly struct{}

func (slotsOnly) DialHook(next redis.DialHook) redis.DialHook { return next }

func (slotsOnly) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (slotsOnly) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if _, shards := cmd.(*redis.ClusterShardsCmd); !shards {
			return next(ctx, cmd)
		}
		// go-redis goes on to CLUSTER SLOTS, but if that fails too it reports this
		// error. So this one must be the real cause.
		return cmp.Or(next(ctx, redis.NewClusterSlotsCmd(ctx, "cluster", "slots")), errors.ErrUnsupported)
	}
}

// route groups calls by the node that serves them, failing those that have none.
func (s *Store) route(calls []*Call, deadline time.Time) map[*shard][]*Call {
	if err := s.slots.err(); err != nil {
		fail(calls, err)
		return nil
	}
	ctx := s.until(deadline)
	groups := make(map[*shard][]*Call, 1)
	for _, c := range calls {
		sh := c.target
		if sh == nil {
			client, err := s.cluster.MasterForKey(ctx, c.routingKey())
			if s.slots.observe(err); err != nil {
				fail(calls, err)
				return nil
			}
			sh = s.shardAt(client.Options().Addr)
		}
		sh.usedAt.Store(deadline.UnixMilli())
		groups[sh] = append(groups[sh], c)
	}
	return groups
}

func (s *Store) probeSlots(ctx context.Context) error {
	_, err := s.cluster.MasterForKey(ctx, "")
	return err
}

// shardAt returns the node at addr. The slot table need not list it: a node
// that is importing its first slot is known only from an ASK.
func (s *Store) shardAt(addr string) *shard {
	if found, ok := s.shards.Load(addr); ok {
		return found.(*shard)
	}
	sh := s.newShard(addr, func() *redis.Client {
		opts := s.opts.Simple()
		opts.Addr = addr
		return redis.NewClient(opts)
	})
	sh.health.probe = func(ctx context.Context) error {
		if time.Since(time.UnixMilli(sh.usedAt.Load())) > retireAfter {
			s.shards.Delete(addr)
			sh.close()
			return backoff.Permanent(errors.New("the node serves no slot in use"))
		}
		s.reloadSlots()
		return sh.ping(ctx)
	}
	winner, lost := s.shards.LoadOrStore(addr, sh)
	if lost || s.life.Err() != nil {
		sh.close()
	}
	return winner.(*shard)
}

// reloadSlots starts a reload of the slot table. go-redis spaces them out.
func (s *Store) reloadSlots() { s.cluster.ReloadState(s.life) }

// redirect prepares c for another try if a node turned it away, and says
// whether to pause first.
func (s *Store) redirect(c *Call) (redirected, pause bool) {
	addr, moved := redis.IsMovedError(c.err)
	asking := false
	if !moved {
		addr, asking = redis.IsAskError(c.err)
	}
	if moved || redis.IsClusterDownError(c.err) {
		s.reloadSlots()
	}
	if !moved && !asking && !redis.IsTryAgainError(c.err) {
		return false, false
	}
	// Two nodes can point at each other for a moment, so only a first hop is taken at once.
	hopped := c.target != nil
	c.target = nil
	// TRYAGAIN names no node, and a node that does not know its own host names none.
	if host, _, _ := net.SplitHostPort(addr); host != "" {
		c.target = s.shardAt(addr)
	}
	c.asking = asking && c.target != nil
	return true, hopped || c.target == nil
}
