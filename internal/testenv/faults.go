package testenv

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
)

// Nodes returns the processes that hold data, replicas included. The embedded
// store has none, so this and every fault built on it skip the test there.
func (s *Server) Nodes() []*Node {
	if !s.IsReal() {
		s.t.Skip("the embedded store has no process to break")
	}
	return s.d.nodes
}

// Sentinels returns the sentinels, if the topology has any.
func (s *Server) Sentinels() []*Node { return s.d.sentinels }

// Freeze freezes every data node.
func (s *Server) Freeze() { s.each((*Node).Freeze) }

// Thaw thaws every data node.
func (s *Server) Thaw() { s.each((*Node).Thaw) }

// Kill kills every data node.
func (s *Server) Kill() { s.each((*Node).Kill) }

// Restart kills every data node, starts them again and waits until the store
// is healthy. Only what was persisted survives.
func (s *Server) Restart() {
	s.Kill()
	s.each((*Node).Restart)
	s.AwaitHealthy()
}

// DoAll runs a command, such as CONFIG SET, on every data node that is up.
func (s *Server) DoAll(args ...any) {
	s.each(func(n *Node) {
		if n.Up() {
			n.Do(args...)
		}
	})
}

// FlushScripts makes the store forget every script.
func (s *Server) FlushScripts() {
	if s.IsReal() {
		s.DoAll("SCRIPT", "FLUSH")
		return
	}
	require.NoError(s.t, s.Client.ScriptFlush(context.Background()).Err())
}

// Fill makes every node refuse to grow, as at maxmemory with nothing to evict.
// The function that it returns makes room again.
func (s *Server) Fill() (makeRoom func()) {
	s.DoAll("CONFIG", "SET", "maxmemory", "1")
	return func() { s.DoAll("CONFIG", "SET", "maxmemory", "0") }
}

func (s *Server) each(f func(*Node)) {
	for _, n := range s.Nodes() {
		f(n)
	}
}

// Primaries returns the nodes that are up and take writes.
func (s *Server) Primaries() []*Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *Node) bool { return !n.isPrimary() })
}

// Primary returns the node that serves key, waiting for one if there is none.
func (s *Server) Primary(key string) (primary *Node) {
	s.t.Helper()
	Await(s.t, "a primary for "+key, func() bool {
		for _, n := range s.Primaries() {
			if s.serves(n, key) {
				primary = n
				return true
			}
		}
		return false
	})
	return primary
}

func (s *Server) serves(n *Node, key string) bool {
	switch s.Topology {
	case Sentinel:
		return s.d.sentinelsAgreeOn(n)
	case Cluster:
		return n.ownerOf(s.Slot(key)) == n.id && n.clusterOK()
	}
	return true
}

// Replicas returns the replicas that are up of the node that serves key.
func (s *Server) Replicas(key string) []*Node {
	s.t.Helper()
	port := strconv.Itoa(s.Primary(key).port.port)
	return slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *Node) bool { return !n.Up() || n.Info("replication", "master_port") != port })
}

// Replica returns the first of [Server.Replicas].
func (s *Server) Replica(key string) *Node {
	s.t.Helper()
	replicas := s.Replicas(key)
	require.NotEmptyf(s.t, replicas, "the primary of %s has no replica that is up", key)
	return replicas[0]
}

// Lag freezes the replica behind key, and returns it. It stays connected, but
// gets no later write before it is thawed: the sockets between the two are
// first filled, since a frozen process would still find there what was sent.
func (s *Server) Lag(key string) *Node {
	primary, replica := s.Primary(key), s.Replica(key)
	primary.Do("WAIT", len(s.Replicas(key)), 5000)
	replica.Freeze()
	filler, megabyte := keys.Sibling(key, "filler"), strings.Repeat("x", 1<<20)
	for range 24 {
		primary.Do("SET", filler, megabyte, "PX", 1)
	}
	return replica
}

// Failover kills the primary of key, thaws any lagging replica, and waits for
// the store to promote it. It returns the dead node, which rejoins as a
// replica if restarted.
func (s *Server) Failover(key string) (dead *Node) {
	s.t.Helper()
	dead = s.Primary(key)
	dead.Kill()
	s.Thaw()
	s.Primary(key)
	return dead
}

// Swap makes the primary of key and a replica change places, as planned
// maintenance does. Both keep running.
func (s *Server) Swap(key string) {
	s.t.Helper()
	s.d.spoiled = true
	s.AwaitHealthy()
	replicas := s.Replicas(key)
	if s.Topology == Cluster {
		s.Replica(key).Do("CLUSTER", "FAILOVER")
	} else {
		// One that last saw the replica as a primary would demote it again at once.
		Await(s.t, "every sentinel to see the replicas as such", s.d.sentinelsSeeReplicas)
		// A sentinel refuses until it has had a fresh look at the replica.
		Await(s.t, "a sentinel to start the failover", func() bool {
			return s.d.sentinels[0].Client.Do(context.Background(), "SENTINEL", "FAILOVER", masterName).Err() == nil
		})
	}
	Await(s.t, "a replica to take over", func() bool {
		return slices.ContainsFunc(replicas, func(n *Node) bool { return n.isPrimary() && s.serves(n, key) })
	})
}

// SwapPause is how long the old primary may hold writes after a [Server.Swap].
// In a Redis 6 cluster it stays paused, and so confirms nothing as a replica.
func (s *Server) SwapPause() time.Duration {
	if s.Topology == Cluster && s.d.program.major < 7 {
		return 10 * time.Second
	}
	return 0
}

// AwaitHealthy waits until every node that is up has its place: clusters and
// sentinels agree, and replicas have caught up.
func (s *Server) AwaitHealthy() {
	if s.IsReal() {
		s.d.awaitHealthy()
	}
}

func (d *deployment) awaitHealthy() {
	for _, n := range d.nodes {
		Await(d.t, n.Addr+" to take its place", func() bool { return !n.Up() || n.healthy() })
	}
}

func (n *Node) healthy() bool {
	switch {
	case n.d.slotted() && !n.clusterOK():
		return false
	case !n.isPrimary():
		return n.Info("replication", "master_link_status") == "up"
	case len(n.d.nodes) == 1:
		return true
	case n.d.topology == Sentinel && !n.d.sentinelsAgreeOn(n):
		return false
	}
	// A replica is streamed to only after its first acknowledgement, and a
	// cluster promotes none that has never been sent anything.
	following := 0
	for _, other := range n.d.nodes {
		if other.Up() && other.Info("replication", "master_port") == strconv.Itoa(n.port.port) {
			following++
		}
	}
	ctx := context.Background()
	pipe := n.Client.Pipeline()
	pipe.Do(ctx, "WAIT", following+1, 1) // Asks for acknowledgements, which is a write.
	pipe.Ping(ctx)
	acked := pipe.Do(ctx, "WAIT", following, 100)
	_, err := pipe.Exec(ctx)
	return err == nil && acked.Val() == int64(following)
}

func (n *Node) clusterOK() bool {
	return strings.Contains(n.Client.ClusterInfo(context.Background()).Val(), "cluster_state:ok")
}

// ownerOf returns the id of the node that, as far as n knows, serves slot.
func (n *Node) ownerOf(slot int) string {
	for _, r := range n.Client.ClusterSlots(context.Background()).Val() { //nolint:staticcheck // Redis 6 has no CLUSTER SHARDS
		if r.Start <= slot && slot <= r.End {
			return r.Nodes[0].ID
		}
	}
	return ""
}

func (d *deployment) sentinelsAgreeOn(primary *Node) bool {
	for _, n := range d.sentinels {
		if !n.Up() {
			continue
		}
		addr, _ := n.Client.Do(context.Background(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterName).StringSlice()
		if strings.Join(addr, ":") != primary.Addr {
			return false
		}
	}
	return true
}

func (d *deployment) sentinelsSeeReplicas() bool {
	return !slices.ContainsFunc(d.sentinels, func(n *Node) bool {
		if !n.Up() {
			return false
		}
		cmd := redis.NewMapStringStringSliceCmd(context.Background(), "SENTINEL", "REPLICAS", masterName)
		return n.Client.Process(context.Background(), cmd) != nil || slices.ContainsFunc(cmd.Val(), func(replica map[string]string) bool {
			return replica["role-reported"] != "slave" || strings.Contains(replica["flags"], "down")
		})
	})
}

// Slot returns the hash slot of key, as the cluster computes it.
func (s *Server) Slot(key string) int {
	n := s.Nodes()[slices.IndexFunc(s.Nodes(), (*Node).Up)]
	slot, err := n.Do("CLUSTER", "KEYSLOT", key).Int()
	require.NoError(s.t, err)
	return slot
}

// Migration is a slot on its way from one shard to another. Until it is
// finished, the old shard answers ASK for keys that it does not hold, and
// TRYAGAIN if it holds only some of a command's keys.
type Migration struct {
	s        *Server
	slot     int
	from, to *Node
}

// Migrate starts to move the slot of key to another shard of a [Cluster].
func (s *Server) Migrate(key string) *Migration {
	s.d.spoiled = true
	m := &Migration{s: s, slot: s.Slot(key), from: s.Primary(key)}
	primaries := s.Primaries()
	m.to = primaries[(slices.Index(primaries, m.from)+1)%len(primaries)]
	m.to.Do("CLUSTER", "SETSLOT", m.slot, "IMPORTING", m.from.id)
	m.from.Do("CLUSTER", "SETSLOT", m.slot, "MIGRATING", m.to.id)
	return m
}

// MoveKey moves one key of the slot, and reports false if none was left.
func (m *Migration) MoveKey() bool {
	keys, err := m.from.Do("CLUSTER", "GETKEYSINSLOT", m.slot, 1).StringSlice()
	require.NoError(m.s.t, err)
	for _, key := range keys {
		m.from.Do("MIGRATE", "127.0.0.1", m.to.port.port, key, 0, 5000, "AUTH", adminPassword)
	}
	return len(keys) > 0
}

// Finish moves the remaining keys and gives the slot to its new shard.
func (m *Migration) Finish() {
	for m.MoveKey() {
	}
	m.to.Do("CLUSTER", "SETSLOT", m.slot, "NODE", m.to.id)
	m.from.Do("CLUSTER", "SETSLOT", m.slot, "NODE", m.to.id)
	for _, n := range m.s.Primaries() {
		Await(m.s.t, fmt.Sprintf("%s to learn where slot %d went", n.Addr, m.slot), func() bool {
			return n.ownerOf(m.slot) == m.to.id
		})
	}
}
