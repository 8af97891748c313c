package doctor

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/recalc/recalc/clients/store"
)

// bytesPerID is a little over what a server spends on a waiting id as long as a UUID.
const bytesPerID = 128

func version(f facts) Finding {
	if v := f.info["valkey_version"]; v != "" {
		return found(OK, "Valkey %s", v)
	}
	v := f.info["redis_version"]
	first, _, _ := strings.Cut(v, ".")
	switch major, err := strconv.Atoi(first); {
	case err != nil:
		return hidden("its version", "it is Redis 6.0 or later, or Valkey")
	case major < 6:
		return found(Fail, "Redis %s", v).fix("upgrade to Redis 6.0 or later, or Valkey")
	}
	return found(OK, "Redis %s", v)
}

func (s server) eviction(f facts) Finding {
	const fix = "set maxmemory-policy volatile-lru, which evicts values and never work"
	limit, known := f.number("maxmemory")
	switch policy := f.info["maxmemory_policy"]; {
	case policy == "":
		return hidden("its eviction policy", "it is volatile-lru")
	case strings.HasPrefix(policy, "allkeys") && s.queues && known && limit == 0:
		return found(Warn, "%s would evict accepted ids, should maxmemory be set", policy).fix(fix)
	case strings.HasPrefix(policy, "allkeys") && s.queues:
		return found(Fail, "%s evicts accepted ids when memory runs short", policy).fix(fix)
	case policy == "noeviction" && s.values:
		return found(Warn, "noeviction lets cached values fill the server, which then refuses writes").fix(fix)
	default:
		return found(OK, "%s", policy)
	}
}

func (s server) memory(f facts) Finding {
	var capacity int64
	for _, a := range s.aggregates {
		if s.queues {
			capacity += int64(a.Settings.MaxQueueSize)
		}
	}
	need := capacity * bytesPerID
	used, usedKnown := f.number("used_memory")
	limit, limitKnown := f.number("maxmemory")
	state := megabytes(used) + " used of " + megabytes(limit)
	if limit == 0 {
		state = megabytes(used) + " used"
	}
	queues := ""
	if s.queues {
		queues = fmt.Sprintf("; full queues need about %s", megabytes(need))
	}
	const raise = "raise maxmemory, or lower MAX_QUEUE_SIZE"

	switch {
	case f.full:
		if !usedKnown {
			state = "it hides how much it has"
		}
		why := "or delete keys that never expire: redis-cli --memkeys finds the largest"
		if f.info["maxmemory_policy"] == "noeviction" && f.evictable() {
			why = "or set maxmemory-policy volatile-lru, so that cached values make way"
		}
		return found(Fail, "the server is full and refuses writes: %s", state).fix("raise maxmemory, as in CONFIG SET maxmemory %dmb; %s", max(2*used>>20+1, 64), why)
	case !usedKnown || !limitKnown:
		return hidden("its memory limit", "it has room"+queues)
	case limit == 0:
		return found(Warn, "%s, with no maxmemory, so the system may kill the server and all that it holds%s", state, queues).
			fix("set maxmemory to about half of the memory that the server may take")
	case need > limit:
		return found(Fail, "%s%s", state, queues).fix(raise)
	case need > limit-used && (f.info["maxmemory_policy"] == "noeviction" || !f.evictable()):
		return found(Warn, "%s, and nothing can be evicted%s", state, queues).fix(raise)
	case need > limit-used:
		return found(OK, "%s%s, for which cached values would be evicted", state, queues)
	}
	return found(OK, "%s%s", state, queues)
}

func (s server) persistence(f facts) Finding {
	log, logKnown := f.number("aof_enabled")
	save, saveKnown := f.info["save"]
	switch {
	case !s.values && !logKnown:
		return hidden("its persistence", "it keeps an append-only file")
	case !s.values && log == 0:
		return found(Warn, "no append-only file, so a restart forgets accepted ids while their old values stay").fix("set appendonly yes")
	case !s.values:
		return replay(f)
	case log != 0 || save != "":
		return found(Warn, "values are saved to disk, so a restart may bring back ones that were since changed").
			fix(`set save "" and appendonly no; to keep queued ids across restarts, give QUEUE_URL a server of its own`)
	case !logKnown || !saveKnown:
		return hidden("whether it saves snapshots", `it does not (save "")`)
	case s.queues:
		return found(OK, "none: a restart forgets queued ids and values together; QUEUE_URL would keep the ids")
	}
	return found(OK, "none, so a restart brings back no old value")
}

// replay checks that an append-only file can be loaded again. From Redis 7 on,
// the writes of scripts are replayed as the default user, and dropped if it may not make them.
func replay(f facts) Finding {
	const line = `"user default off ~* &* +@all", which still allows no login`
	switch commands, known := f.info["default_commands"]; {
	case strings.HasPrefix(f.info["redis_version"], "6."):
	case !known:
		return found(Unknown, "an append-only file, which a restart replays only if the default user has rights; the server does not show them").
			fix("check that any line for it in the ACL file is like %s", line)
	case strings.HasPrefix(commands, "-@all"):
		return found(Fail, "an append-only file, but the default user has no rights, so a restart would drop the queues").fix("use %s", line)
	}
	return found(OK, "an append-only file keeps the queues")
}

func (s server) replicas(f facts) Finding {
	online, acks := f.replicasOnline(), s.cfg.ReplicaAcks
	switch role := f.info["role"]; {
	case f.readOnly || role == "slave":
		return found(Fail, "this server is itself a replica").fix("point %sURL at the primary", s.prefix)
	case f.noWait:
		return withoutWait(online, acks)
	case role == "":
		return hidden("its replicas", "REPLICA_ACKS is their number, or 0 if it has no WAIT")
	case acks > online:
		return found(Fail, "%d online, but REPLICA_ACKS is %d, so every enqueue is refused", online, acks).fix("bring the replicas back, or set REPLICA_ACKS=auto")
	case online > 0 && acks == store.NoAcks:
		return found(Warn, "%d online, but REPLICA_ACKS is 0, so a failover can lose accepted ids", online).fix("set REPLICA_ACKS=auto")
	case online > 0:
		return found(OK, "%d online; an enqueue waits for %d", online, cmp.Or(acks, online))
	case s.cfg.Mode == store.Sentinel || s.cfg.Mode == store.Cluster:
		return found(Warn, "none online, so nothing can take over").fix("start a replica")
	}
	return found(OK, "none")
}

// withoutWait judges a server whose replicas cannot confirm an enqueue.
func withoutWait(online, acks int) Finding {
	const fix = "set REPLICA_ACKS=0 to do without, at the cost that a failover can lose accepted ids; or use a server that has WAIT"
	switch {
	case acks == store.NoAcks && online == 0:
		return found(OK, "none shown, and none is waited for")
	case acks == store.NoAcks:
		return found(Warn, "%d online, but the server has no WAIT, so a failover can lose accepted ids", online).fix("to keep them, use a server that has WAIT, and unset REPLICA_ACKS=0")
	case online > 0 || acks > 0:
		return found(Fail, "%d online, but the server has no WAIT, so every enqueue is refused", online).fix(fix)
	}
	return found(Warn, "none shown; the server has no WAIT, so every enqueue will be refused once it shows one").fix(fix)
}
