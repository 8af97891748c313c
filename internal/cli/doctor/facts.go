package doctor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// facts are what one server reveals about itself.
type facts struct {
	// info has the fields of INFO, "save" from CONFIG GET and "default_commands"
	// from ACL GETUSER. A hidden one is missing.
	info map[string]string
	// full and readOnly come from a refused write, so they are known even without INFO.
	full, readOnly bool
	noWait         bool // the server does not have WAIT
}

func learn(ctx context.Context, node *redis.Client, absentKey string) (facts, error) {
	f := facts{info: map[string]string{}}
	text, err := node.Info(ctx).Result()
	if err != nil && (!answered(err) || redis.IsAuthError(err)) {
		return f, err
	}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			f.info[name] = value
		}
	}
	if save, ok := node.ConfigGet(ctx, "save").Val()["save"]; ok {
		f.info["save"] = save
	}
	user, _ := node.Do(ctx, "acl", "getuser", "default").Slice() // usually denied
	if i := slices.Index(user, any("commands")); i >= 0 && i+1 < len(user) {
		f.info["default_commands"], _ = user[i+1].(string)
	}
	err = node.Do(ctx, "set", absentKey, "v", "xx").Err()
	f.full, f.readOnly = redis.HasErrorPrefix(err, "OOM"), redis.HasErrorPrefix(err, "READONLY")
	f.noWait = isUnknownCommand(node.Do(ctx, "wait", 0, 1).Err())
	return f, nil
}

func (f facts) number(name string) (n int64, known bool) {
	n, err := strconv.ParseInt(f.info[name], 10, 64)
	return n, err == nil
}

// evictable reports whether any key has an expiry, as in "db0:keys=9,expires=2,avg_ttl=7".
func (f facts) evictable() bool {
	for name, value := range f.info {
		if strings.HasPrefix(name, "db") && strings.Contains(value, "expires=") && !strings.Contains(value, ",expires=0,") {
			return true
		}
	}
	return false
}

func (f facts) replicasOnline() (n int) {
	for name, value := range f.info {
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			n++
		}
	}
	return n
}

func hidden(what, should string) Finding {
	return found(Unknown, "the server does not show %s", what).fix("check with its provider or its configuration that %s", should)
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/(1<<20)) }
