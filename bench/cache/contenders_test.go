package cache

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/testenv"
)

const (
	prefix = "users-service_user_"
	ttl    = time.Hour
)

type user struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Email   string   `json:"email"`
	Roles   []string `json:"roles"`
	Credits int      `json:"credits"`
}

type loader = func(ctx context.Context, id string) (user, error)

// client is one contender's way to read. getMany is nil if it has none.
type client struct {
	get     loader
	getMany func(ctx context.Context, ids []string) (map[string]user, error)
}

var contenders = []struct {
	name string
	open func(*testing.B, *testenv.Server, loader) client
}{
	{"recalc", openRecalc},
	{"go-redis", openGoRedis},
	{"rueidisaside", openAside(false)},
	{"rueidisaside-local", openAside(true)},
}

func openRecalc(b *testing.B, s *testenv.Server, load loader) client {
	c, err := cache.New(cache.Config{Service: "users-service", Store: s.Open(b)})
	require.NoError(b, err)
	kind := cache.Declare[user](new(cache.Registry), cache.Namespace{Service: "users-service", Name: "user"})
	owner, err := cache.NewOwner(c, kind, cache.Source[user]{Load: load}, cache.Policy{TTL: ttl})
	require.NoError(b, err)
	return client{owner.Get, owner.GetMany}
}

func openGoRedis(b *testing.B, s *testenv.Server, load loader) client {
	options, err := redis.ParseURL(s.URL())
	require.NoError(b, err)
	options.PoolSize = callers // so that none waits for a connection
	rdb := redis.NewClient(options)
	b.Cleanup(func() { rdb.Close() })

	get := func(ctx context.Context, id string) (u user, err error) {
		text, err := rdb.Get(ctx, prefix+id).Bytes()
		if err == nil {
			return u, json.Unmarshal(text, &u)
		}
		if !errors.Is(err, redis.Nil) {
			return u, err
		}
		if u, err = load(ctx, id); err != nil {
			return u, err
		}
		if text, err = json.Marshal(u); err != nil {
			return u, err
		}
		return u, rdb.Set(ctx, prefix+id, text, ttl).Err()
	}
	getMany := func(ctx context.Context, ids []string) (map[string]user, error) {
		keys, users := make([]string, len(ids)), make(map[string]user, len(ids))
		for i, id := range ids {
			keys[i] = prefix + id
		}
		texts, err := rdb.MGet(ctx, keys...).Result()
		for i, text := range texts {
			var u user
			if err := json.Unmarshal([]byte(text.(string)), &u); err != nil {
				return nil, err
			}
			users[ids[i]] = u
		}
		return users, err
	}
	return client{get, getMany}
}

func openAside(local bool) func(*testing.B, *testenv.Server, loader) client {
	return func(b *testing.B, s *testenv.Server, load loader) client {
		options, err := rueidis.ParseURL(s.URL())
		require.NoError(b, err)
		options.DisableCache = !local
		aside, err := rueidisaside.NewClient(rueidisaside.ClientOption{ClientOption: options})
		require.NoError(b, err)
		b.Cleanup(aside.Close)
		typed := rueidisaside.NewTypedCacheAsideClient(aside,
			func(u *user) (string, error) {
				text, err := json.Marshal(u)
				return string(text), err
			},
			func(text string) (*user, error) {
				u := new(user)
				return u, json.Unmarshal([]byte(text), u)
			})
		loadKey := func(ctx context.Context, key string) (*user, error) {
			u, err := load(ctx, key[len(prefix):])
			return &u, err
		}
		return client{get: func(ctx context.Context, id string) (user, error) {
			u, err := typed.Get(ctx, ttl, prefix+id, loadKey)
			if err != nil {
				return user{}, err
			}
			return *u, nil
		}}
	}
}
