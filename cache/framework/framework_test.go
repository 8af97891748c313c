package framework_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache/framework"
	"github.com/recalc/recalc/clients/store"
)

const clients = `[
  {"name": "Other", "config": {"anything": true}},
  {"name": "RedisClient", "config": {
    "host": "cache.example", "port": 6380, "usetls": true,
    "resiliencePolicy": {
      "retryOptions": {"enabled": true, "interval": 200, "maxAttempts": 2, "intervalType": "regular"},
      "circuitBreakerOptions": {"enabled": true, "errorThresholdTimespan": 5000, "errorThresholdPercentage": 25, "resetTime": 4000, "requestTimeout": 1500}
    }
  }}
]`

func only(config string) string { return `[{"name": "RedisClient", "config": ` + config + `}]` }

func TestTheNamedClientBecomesAConnection(t *testing.T) {
	full := store.Config{
		URL: "rediss://cache.example:6380", Timeout: 1500 * time.Millisecond,
		Retry:   store.Retry{Attempts: 2, Interval: 200 * time.Millisecond},
		Breaker: store.Breaker{Percent: 25, Window: 5 * time.Second, Reset: 4 * time.Second},
	}
	for text, want := range map[string]store.Config{
		clients: full,
		"\ufeff" + strings.ReplaceAll(clients, "\n", "\r\n"):                           full,
		strings.ReplaceAll(clients, `"enabled": true`, `"enabled": false`):             {URL: full.URL},
		only(`{"host": "cache.example"}`):                                              {URL: full.URL},
		only(`{"host": "::1", "useTls": false, "username": "me", "password": "a/b@"}`): {URL: "redis://me:a%2Fb%40@[::1]:6379"},
	} {
		t.Setenv(framework.Variable, text)
		cfg, err := framework.FromEnv(framework.DefaultClient)
		require.NoError(t, err)
		require.Equal(t, want, cfg)
	}
}

func TestAFaultIsNamedAndNoPasswordShown(t *testing.T) {
	changed := func(old, new string) string { return strings.Replace(clients, old, new, 1) }
	for text, want := range map[string]string{
		``:                                               "breaks at byte 0",
		only(`{"password": hunter2}`):                    "breaks at byte",
		`{"name": "RedisClient"}`:                        "not a list",
		`[{"name": "redisclient"}]`:                      `the names are ["redisclient"]`,
		changed("Other", "RedisClient"):                  "exactly one",
		`[{"name": "RedisClient"}]`:                      "host must be",
		only(`{"host": "<redis-host>"}`):                 "host must be",
		only(`{"host": "cache:6380,password=hunter2"}`):  "host must be",
		only(`{"host": "cache", "password": 123456789}`): "cannot be this number",
		changed(`"usetls"`, `"tls"`):                     `unknown field "tls"`,
		changed(`6380`, `"6380"`):                        "cannot be this string",
		changed(`6380`, `70000`):                         "port 70000",
		changed(`200`, `-1`):                             "nterval cannot be",
		changed(`"maxAttempts": 2`, `"maxAttempts": 99`): "maxAttempts is 99",
		changed(`regular`, `fibonacci`):                  "use regular or exponential",
		changed(`25`, `250`):                             "errorThresholdPercentage",
	} {
		_, err := framework.Parse(text, framework.DefaultClient)
		require.ErrorContains(t, err, want, text)
		require.NotRegexp(t, "hunter2|123456789", err.Error())
	}
}
