package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/clients/store"
)

// trials has each command that recalc sends or calls in a script, in a form that
// changes nothing when the key K does not exist. A server checks the ACL before
// a command's own arguments, so any answer but NOPERM shows that it is granted.
var trials = []string{
	"ping", "time", "eval return 0", "evalsha " + strings.Repeat("0", 40) + " 0",
	"get K", "mget K", "getrange K 0 0", "set K v xx", "del K", "unlink K", "exists K", "type K", "rename K K",
	"ttl K", "pttl K", "expire K 1", "pexpire K 1", "persist K",
	"hget K f", "hmget K f", "hgetall K", "hexists K f", "hlen K", "hscan K 0", "hdel K f",
	"hset K f v unpaired", "hincrby K f not-a-number",
	"scard K", "sismember K m", "smembers K", "srandmember K", "sscan K 0", "spop K", "srem K m",
	"zadd K xx 0 m", "zcard K", "zcount K 0 0", "zscore K m", "zrange K 0 0", "zrevrange K 0 0",
	"zrangebyscore K 0 0", "zrevrangebyscore K 0 0", "zrem K m", "zremrangebyscore K 0 0",
}

// alwaysWrite has the commands without such a form. The server is asked about them instead.
var alwaysWrite = []string{"sadd K m", "hsetnx K f v"}

// askACL answers 1 if the command in ARGV is granted, 0 if not, and -1 before Redis 7.
const askACL = `for name in pairs(redis) do
  if name == 'acl_check_cmd' then return redis.acl_check_cmd(unpack(ARGV)) and 1 or 0 end
end
return -1`

func (s server) trials() []string {
	all := slices.Clone(trials)
	if s.cfg.ReplicaAcks == 0 {
		all = append(all, "info replication")
	}
	if s.cfg.ReplicaAcks != store.NoAcks {
		all = append(all, "wait 0 1")
	}
	if s.cfg.Mode == store.Cluster {
		all = append(all, "asking")
	}
	return all
}

// lack is what a user's ACL, or the server itself, is missing.
type lack struct {
	rules    []string // such as +eval or ~billing_*
	commands []string // that the server does not have
	unasked  bool     // those that always write could not be checked
}

func (s server) grants(ctx context.Context, node *redis.Client) Finding {
	var l lack
	for _, p := range s.probes {
		if err := l.try(ctx, node, s.trials(), p); err != nil {
			return found(Fail, "%v", err).fix("the connection failed during the check; run doctor again")
		}
	}
	switch user := node.Options().Username; {
	case len(l.rules) > 0:
		if user == "" {
			user = "default"
		}
		rules := strings.Join(l.rules, " ")
		return found(Fail, "the user %s lacks %s", user, rules).
			fix("ACL SETUSER %s %s, and the same in the ACL file; \"recalc acl recalc\" prints the whole line", user, rules)
	case len(l.commands) > 0:
		return found(Fail, "the server lacks the commands %s", strings.Join(l.commands, ", ")).fix("undo their rename-command, or use a server that has them")
	case l.unasked:
		return found(Unknown, "the rest are there, but SADD and HSETNX cannot be tried here without writing").fix("+@write covers them; a first enqueue will show")
	}
	return found(OK, "all %d commands, on every key that recalc uses", len(s.trials())+len(alwaysWrite))
}

func (l *lack) try(ctx context.Context, node *redis.Client, trials []string, p probe) error {
	pipe := node.Pipeline()
	for _, trial := range trials {
		pipe.Do(ctx, p.command(trial)...)
	}
	var answers []*redis.Cmd
	for _, write := range alwaysWrite {
		answers = append(answers, pipe.Eval(ctx, askACL, nil, p.command(write)...))
	}
	replies, _ := pipe.Exec(ctx) // each reply has its own error

	for _, reply := range replies[:len(trials)] {
		switch err := reply.Err(); {
		case err != nil && !answered(err):
			return err
		case redis.IsPermissionError(err) && strings.Contains(err.Error(), "to run the"):
			l.rules = once(l.rules, "+"+reply.Name())
		case redis.IsPermissionError(err):
			l.rules = once(l.rules, p.pattern)
		// The check of the replicas judges a server without these two.
		case isUnknownCommand(err) && reply.Name() != "wait" && reply.Name() != "info":
			l.commands = once(l.commands, strings.ToUpper(reply.Name()))
		}
	}
	for i, answer := range answers {
		switch granted, err := answer.Int(); {
		case err != nil || granted < 0:
			l.unasked = true
		case granted == 0 && !slices.Contains(l.rules, p.pattern):
			l.rules = once(l.rules, "+"+strings.Fields(alwaysWrite[i])[0])
		}
	}
	return nil
}

// command splits a trial into arguments, with the probe's key for K.
func (p probe) command(trial string) (args []any) {
	for word := range strings.FieldsSeq(trial) {
		if word == "K" {
			word = p.key
		}
		args = append(args, word)
	}
	return args
}

func once(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// answered reports whether err is a server's reply, rather than the lack of one.
func answered(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
