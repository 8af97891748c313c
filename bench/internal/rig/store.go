package rig

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const slots = 16384

// Store is an empty server without persistence, or a cluster of them.
type Store struct {
	// Addr is the server, or a node of the cluster.
	Addr      string
	Client    redis.UniversalClient
	Processes []*Process

	rig   *Rig
	first *redis.Client
}

// StartStore starts program, which is redis-server or valkey-server, once for each shard.
func (r *Rig) StartStore(program string, shards int) (*Store, error) {
	s := &Store{rig: r}
	var nodes []*redis.Client
	for shard := range shards {
		node, err := s.startNode(program, shard, shards)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	s.Addr, s.Client = s.first.Options().Addr, s.first
	if shards == 1 {
		return s, nil
	}
	for _, node := range nodes {
		if err := r.Await("the cluster", 50*time.Millisecond, func() (bool, error) {
			info, err := node.ClusterInfo(r).Result()
			return strings.Contains(info, "cluster_state:ok"), err
		}); err != nil {
			return nil, err
		}
	}
	s.Client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{s.Addr}})
	r.Defer(func() { s.Client.Close() })
	return s, nil
}

func (s *Store) startNode(program string, shard, shards int) (*redis.Client, error) {
	r := s.rig
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	bus, err := FreePort()
	if err != nil {
		return nil, err
	}
	argv := []string{program, "--bind", "127.0.0.1", "--port", port, "--save", ""}
	if shards > 1 {
		argv = append(argv, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-config-file", port+".conf")
	}
	process, err := r.Spawn(argv, nil)
	if err != nil {
		return nil, err
	}
	s.Processes = append(s.Processes, process)
	if err := r.AwaitPort("127.0.0.1:" + port); err != nil {
		return nil, err
	}
	node := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port})
	r.Defer(func() { node.Close() })
	if shard == 0 {
		s.first = node
	} else if err := s.first.Do(r, "CLUSTER", "MEET", "127.0.0.1", port, bus).Err(); err != nil {
		return nil, err
	}
	if shards > 1 {
		err = node.ClusterAddSlotsRange(r, shard*slots/shards, (shard+1)*slots/shards-1).Err()
	}
	return node, err
}

// Get returns the keys' values, and nil for each that is missing.
func (s *Store) Get(keys []string) ([][]byte, error) {
	pipe, replies := s.Client.Pipeline(), make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Get(s.rig, key)
	}
	_, _ = pipe.Exec(s.rig) // each reply has its own error
	values := make([][]byte, len(keys))
	for i, reply := range replies {
		if value, err := reply.Bytes(); err == nil {
			values[i] = value
		} else if !errors.Is(err, redis.Nil) {
			return nil, err
		}
	}
	return values, nil
}

// Missing returns those of keys that do not exist.
func (s *Store) Missing(keys []string) (missing []string, err error) {
	pipe, replies := s.Client.Pipeline(), make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Exists(s.rig, key)
	}
	_, err = pipe.Exec(s.rig)
	for i, reply := range replies {
		if reply.Val() == 0 {
			missing = append(missing, keys[i])
		}
	}
	return missing, err
}

// DataBytes is the memory of a single server, less its clients' buffers.
func (s *Store) DataBytes() (int, error) {
	info := s.first.InfoMap(s.rig, "memory")
	used, err := strconv.Atoi(info.Item("Memory", "used_memory"))
	clients, _ := strconv.Atoi(info.Item("Memory", "mem_clients_normal"))
	return used - clients, cmp.Or(info.Err(), err)
}

// CommandStats returns the first server's account of the commands since the last call.
func (s *Store) CommandStats() (string, error) {
	stats, err := s.first.Info(s.rig, "commandstats").Result()
	return stats, cmp.Or(err, s.first.ConfigResetStat(s.rig).Err())
}

// Commands is how many commands a single server has run, those in scripts included.
func (s *Store) Commands() (int, error) {
	info := s.first.InfoMap(s.rig, "stats")
	count, err := strconv.Atoi(info.Item("Stats", "total_commands_processed"))
	return count, cmp.Or(info.Err(), err)
}

// WatchScripts makes a single server log every command of 100 µs or more.
func (s *Store) WatchScripts() error {
	return cmp.Or(s.first.ConfigSet(s.rig, "slowlog-log-slower-than", "100").Err(),
		s.first.ConfigSet(s.rig, "slowlog-max-len", "1000000").Err())
}

// LongestScript returns the longest script since WatchScripts or the last call,
// and enough of its arguments to tell which it was.
func (s *Store) LongestScript() (longest time.Duration, which string, err error) {
	entries, err := s.first.SlowLogGet(s.rig, 1_000_000).Result()
	for _, e := range entries {
		if strings.HasPrefix(strings.ToLower(e.Args[0]), "eval") && e.Duration > longest {
			longest, which = e.Duration, fmt.Sprintf("%.40q with %s keys, ending %.30q", e.Args[1], e.Args[2], e.Args[max(len(e.Args)-3, 3):])
		}
	}
	return longest, which, cmp.Or(err, s.first.Do(s.rig, "SLOWLOG", "RESET").Err())
}
