package acl_test

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/cli/acl"
	"github.com/recalc/recalc/internal/testenv"
)

var (
	billing = []cache.Namespace{{Service: "billing"}}
	users   = []cache.Namespace{{Service: "users", Name: "user"}, {Service: "files", Name: "job", Version: 2}}
)

// logIn gives a new server the user's line, and connects as that user.
func logIn(t *testing.T, u acl.User) *redis.Client {
	node := testenv.Real(t, testenv.On(testenv.Standalone)).Nodes()[0]
	if len(u.Owns) > 0 && len(u.Reads) > 0 && strings.HasPrefix(node.Info("server", "redis_version"), "6.") {
		t.Skip("Redis 6 has no selectors")
	}
	u.Name, u.Password = "someone", "pass word>#"
	line, err := u.Line()
	require.NoError(t, err)
	require.NotContains(t, line, u.Password)
	args := []any{"acl", "setuser"}
	for _, word := range strings.Fields(line)[1:] {
		args = append(args, word)
	}
	node.Do(args...)
	client := redis.NewClient(&redis.Options{Addr: node.Addr, Username: u.Name, Password: u.Password})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestLinesGrantWhatTheySayAndNoMore(t *testing.T) {
	never := []string{"flushall", "keys *", "scan 0", "randomkey", "config get save", "function flush", "script flush", "get other_user_1"}
	owning := []string{"set billing_a_1 v", "eval return(1) 1 billing_a_1", "time", "wait 0 1", "info"}
	reading := []string{"get users_user_1", "mget users_user_1 files:v2:job:1", "info"}
	notTheirs := []string{"del users_user_1", "get users_secret_1", "get files:v1:job:1", "get files:v2:key:1:job:1", "eval return(1) 1 users_user_1"}
	for name, c := range map[string]struct {
		user        acl.User
		may, mayNot []string
	}{
		"owner":           {acl.User{Owns: billing, Cluster: true}, owning, []string{"get users_user_1", "get billing-eu_a_1", "get billing:v1:a:1", "clusterscan 0"}},
		"versioned owner": {acl.User{Owns: []cache.Namespace{{Service: "billing", Version: 1}}}, []string{"set billing:v7:a:1 v", "select 1"}, []string{"get billing_a_1"}},
		"consumer":        {acl.User{Reads: users, Cluster: true}, reading, append(notTheirs, "clusterscan 0")},
		"both":            {acl.User{Owns: billing, Reads: users}, append(owning, reading...), notTheirs},
	} {
		t.Run(name, func(t *testing.T) {
			client := logIn(t, c.user)
			do := func(command string) error {
				var args []any
				for word := range strings.FieldsSeq(command) {
					args = append(args, word)
				}
				return client.Do(t.Context(), args...).Err()
			}
			for _, command := range c.may {
				if err := do(command); err != nil {
					require.ErrorIs(t, err, redis.Nil, command)
				}
			}
			for _, command := range append(c.mayNot, never...) {
				require.Regexp(t, "NOPERM|unknown command", do(command), command)
			}
		})
	}
}

func TestNamesCannotWidenALine(t *testing.T) {
	for _, u := range []acl.User{
		{Name: "a +@all", Password: "p", Owns: billing},
		{Name: "a\nuser b", Password: "p", Owns: billing},
		{Name: "a", Password: "p", Owns: []cache.Namespace{{Service: "*"}}},
		{Name: "a", Password: "p", Reads: []cache.Namespace{{Service: "users", Name: "* +@write"}}},
		{Name: "a", Password: "p"},
		{Name: "a", Owns: billing},
	} {
		_, err := u.Line()
		require.Error(t, err, "%+v", u)
	}
}

func TestParseKind(t *testing.T) {
	for i, text := range []string{"users_user", "files:v2:job"} {
		n, err := acl.ParseKind(text)
		require.NoError(t, err)
		require.Equal(t, users[i], n)
	}
	for _, text := range []string{"", "users", "users_user_*", "files:2:job", "files:v0:job", "files:v2x:job", "files:job"} {
		_, err := acl.ParseKind(text)
		require.ErrorContains(t, err, "SERVICE_NAME", text)
	}
}
