package config

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

const (
	testSecret = "0123456789abcdef0123456789abcdef"
	redisURL   = "CACHE_URL=redis://127.0.0.1:1"
)

// load reads settings given as NAME=value, over a good JWT_SECRET.
func load(settings ...string) (*Config, error) {
	return Load(EnvOf(testenv.Variables([]string{"JWT_SECRET=" + testSecret}, settings)))
}

func mustLoad(t *testing.T, settings ...string) *Config {
	t.Helper()
	cfg, err := load(settings...)
	require.NoError(t, err)
	return cfg
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDefaults(t *testing.T) {
	cfg := mustLoad(t, redisURL)
	assert.Equal(t, ":4003", cfg.Addr)
	assert.Equal(t, All, cfg.Role)
	assert.Equal(t, store.Config{URL: "redis://127.0.0.1:1", Mode: store.Standalone, Timeout: 250 * time.Millisecond}, cfg.Cache)
	assert.Nil(t, cfg.Queue)
	assert.Equal(t, 5*time.Second, cfg.ShutdownGrace)
	assert.Equal(t, "products-sync-service", cfg.Deployment)
	assert.Equal(t, slog.LevelInfo, cfg.LogLevel)
	assert.False(t, cfg.Tracing)
	require.Len(t, cfg.Aggregates, 1)
	assert.Equal(t, recalc.Config{
		Service: "products-sync-service", Sole: true, IDs: keys.LowerCase,
		Name: "categoryStats", TTL: 5 * time.Minute, BatchDelay: 5 * time.Second, LockTTL: 10 * time.Second,
		BulkSize: 1, Concurrency: 16, MaxQueueSize: 10_000, MaxAttempts: 10, Reconcile: "@every 30s", Revision: cfg.Aggregates[0].Fingerprint,
	}, cfg.Aggregates[0].Settings)
}

func TestEverySettingIsApplied(t *testing.T) {
	cfg := mustLoad(t, redisURL, "PORT= 80\r", "HOST=[::1]", "CACHE_MODE=Cluster", "QUEUE_URL=redis://127.0.0.1:2", "QUEUE_MODE=proxy",
		"CACHE_COMMAND_TIMEOUT_MS=90", "REPLICA_ACKS=0", "ROLE=API", "CACHE_TTL=60", "BATCH_DELAY_SECONDS=0.25", "MAX_STALE_SECONDS=1.5",
		"LOCK_TTL_SECONDS=3", "BATCH_SIZE=7", "CONCURRENCY=2", "MAX_QUEUE_SIZE=50", "MAX_ATTEMPTS=4", "RECONCILE_CRON=*/5 * * * *",
		"SHUTDOWN_GRACE_SECONDS=9", "DEPLOYMENT_NAME=blue", "POD_NAME=blue-1", "LOGGER_LEVEL=silly", "LOGGER_FORMAT=pretty")
	assert.Equal(t, "[::1]:80", cfg.Addr)
	assert.Equal(t, store.Cluster, cfg.Cache.Mode)
	assert.Equal(t, &store.Config{URL: "redis://127.0.0.1:2", Mode: store.Proxy, Timeout: 90 * time.Millisecond, ReplicaAcks: store.NoAcks}, cfg.Queue)
	assert.Equal(t, API, cfg.Role)
	assert.Equal(t, 9*time.Second, cfg.ShutdownGrace)
	assert.Equal(t, "blue blue-1 DEBUG pretty", strings.Join([]string{cfg.Deployment, cfg.Pod, cfg.LogLevel.String(), string(cfg.LogFormat)}, " "))
	assert.Equal(t, recalc.Config{
		Service: "products-sync-service", Sole: true, IDs: keys.LowerCase,
		Name: "categoryStats", TTL: time.Minute, BatchDelay: 250 * time.Millisecond, MaxStale: 1500 * time.Millisecond, LockTTL: 3 * time.Second,
		BatchSize: 7, BulkSize: 1, Concurrency: 2, MaxQueueSize: 50, MaxAttempts: 4, Reconcile: "*/5 * * * *", Revision: cfg.Aggregates[0].Fingerprint,
	}, cfg.Aggregates[0].Settings, "the deployment's name must not reach the keys")
}

func TestZeroIsNotTakenForTheDefault(t *testing.T) {
	cfg := mustLoad(t, "BATCH_DELAY_SECONDS=0", "SHUTDOWN_GRACE_SECONDS=0")
	assert.Equal(t, recalc.NoDelay, cfg.Aggregates[0].Settings.BatchDelay)
	assert.Equal(t, time.Millisecond, cfg.ShutdownGrace)
}

func TestABadValueIsNamedWithItsFix(t *testing.T) {
	for setting, fix := range map[string]string{
		"PORT=http":                           "0 to 65535",
		"PORT=70000":                          "0 to 65535",
		"HOST=0.0.0.0:80":                     "the port goes in PORT",
		"CACHE_MODE=replicated":               "sentinel",
		"CACHE_COMMAND_TIMEOUT_MS=0":          "from 1 to",
		"REPLICA_ACKS=all":                    "use auto",
		"ROLE=both":                           "worker",
		"CACHE_TTL=5m":                        "whole number",
		"BATCH_DELAY_SECONDS=-1":              "from 0 to",
		"BATCH_DELAY_SECONDS=NaN":             "from 0 to",
		"BATCH_DELAY_SECONDS=0,5":             "number of seconds",
		"MAX_STALE_SECONDS=5":                 "use 10",
		"LOCK_TTL_SECONDS=0":                  "from 1 to",
		"BATCH_SIZE=0":                        "from 1 to",
		"CONCURRENCY=1e3":                     "whole number",
		"MAX_QUEUE_SIZE=10,000":               "whole number",
		"MAX_ATTEMPTS=0":                      "from 1 to",
		"RECONCILE_INTERVAL_SECONDS=0":        "from 1 to",
		"RECONCILE_CRON=0 0 30 2 *":           "never",
		"RECONCILE_CRON=TZ=UTC":               "",
		"SHUTDOWN_GRACE_SECONDS=5s":           "without a unit",
		"POD_NAME=naïve":                      "ASCII",
		"LOGGER_LEVEL=loud":                   "debug",
		"LOGGER_FORMAT=xml":                   "json",
		"PRODUCTS_SERVICE_URL=products:4002":  "http://",
		"RECALC_CONFIG=/no/such/recalc.yaml":  "readable file",
		"CACHE_TLS_CA_FILE=/no/such/file.pem": "readable file",
		"QUEUE_MODE=cluster":                  "QUEUE_URL",
	} {
		_, err := load("CACHE_URL=rediss://127.0.0.1:1", setting)
		name, value, _ := strings.Cut(setting, "=")
		if assert.ErrorContains(t, err, name+`="`+value+`": `, setting) {
			assert.ErrorContains(t, err, fix, setting)
			assert.NotContains(t, err.Error(), "\n", "one bad value is one fault")
		}
	}
}

func TestSettingsThatDoNotGoTogether(t *testing.T) {
	for want, settings := range map[string][]string{
		"JWT_SECRET is not set: it signs":       {"JWT_SECRET="},
		"JWT_ISSUER is not set":                 {"JWT_JWKS_URL=https://127.0.0.1/keys", "JWT_AUDIENCE=a"},
		"JWT_AUDIENCE is not set":               {"JWT_JWKS_URL=https://127.0.0.1/keys", "JWT_ISSUER=i"},
		"RECONCILE_INTERVAL_SECONDS is set too": {"RECONCILE_CRON=@hourly", "RECONCILE_INTERVAL_SECONDS=9"},
		"no other replica can reach":            {"ROLE=worker"},
		"must share a cache too":                {"QUEUE_URL=redis://127.0.0.1:1"},
		"names a durable server":                {redisURL, "QUEUE_URL=memory://"},
		"CACHE_URL, which names none":           {"CACHE_MODE=cluster"},
		"has no replicas":                       {"REPLICA_ACKS=1"},
		"master_name":                           {redisURL, "CACHE_MODE=sentinel"},
		"CACHE_TLS_KEY_FILE is not set":         {"CACHE_URL=rediss://127.0.0.1:1", "CACHE_TLS_CERT_FILE=cert.pem"},
		"holds no certificate":                  {"CACHE_URL=rediss://127.0.0.1:1", "CACHE_TLS_CA_FILE=" + save(t, "text")},
		"http/protobuf":                         {"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"},
	} {
		_, err := load(settings...)
		assert.ErrorContains(t, err, want)
	}
}

func TestAllFaultsAreListedAtOnce(t *testing.T) {
	_, err := load("PORT=x", "ROLE=y", "JWT_SECRET=short")
	require.ErrorContains(t, err, "3 faults")
	assert.Len(t, strings.Split(err.Error(), "\n"), 4)
}

func TestAForgottenCacheURLServesLoopbackOnly(t *testing.T) {
	cfg := mustLoad(t)
	assert.True(t, cfg.Embedded)
	assert.Equal(t, "127.0.0.1:4003", cfg.Addr)
	for _, host := range []string{"localhost", "127.0.0.2", "::1"} {
		mustLoad(t, "HOST="+host)
	}
	for _, host := range []string{"0.0.0.0", "::", "192.0.2.1", "localhost.example"} {
		_, err := load("HOST="+host, "CACHE_URL=")
		assert.ErrorContains(t, err, "without CACHE_URL only loopback", host)
	}
	cfg = mustLoad(t, "CACHE_URL=memory://")
	assert.True(t, cfg.Embedded)
	assert.Equal(t, ":4003", cfg.Addr)
}

func TestTracingIsOnOnlyWhenAskedFor(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:1/v1/traces"
	assert.True(t, mustLoad(t, endpoint).Tracing)
	assert.False(t, mustLoad(t, endpoint, "OTEL_SDK_DISABLED=TRUE").Tracing)
	assert.False(t, mustLoad(t, endpoint, "OTEL_TRACES_EXPORTER=none").Tracing)
}

func FuzzSettings(f *testing.F) {
	// Settings that name a file are left out, so that no input can make the test read one.
	names := strings.Fields(`PORT HOST CACHE_URL CACHE_MODE QUEUE_URL QUEUE_MODE CACHE_COMMAND_TIMEOUT_MS REPLICA_ACKS JWT_SECRET JWT_JWKS_URL
		PRODUCTS_SERVICE_URL ROLE CACHE_TTL BATCH_DELAY_SECONDS MAX_STALE_SECONDS LOCK_TTL_SECONDS BATCH_SIZE CONCURRENCY MAX_QUEUE_SIZE
		MAX_ATTEMPTS RECONCILE_INTERVAL_SECONDS RECONCILE_CRON SHUTDOWN_GRACE_SECONDS DEPLOYMENT_NAME LOGGER_LEVEL`)
	for i := range names {
		for _, value := range []string{"1", "0.0004", "5.0004", "86400", "31536000", "redis://u:p@127.0.0.1:1/0", "http://a/{id}", "@every 1s"} {
			f.Add(uint8(i), value)
		}
	}
	unused, err := store.New(store.Config{URL: "redis://127.0.0.1:1"})
	require.NoError(f, err)
	defer unused.Close()

	f.Fuzz(func(t *testing.T, which uint8, value string) {
		name := names[int(which)%len(names)]
		cfg, err := load(redisURL, name+"="+value)
		if err != nil {
			require.ErrorContains(t, err, name)
			return
		}
		settings := cfg.Aggregates[0].Settings
		settings.Store = unused
		_, err = recalc.NewRaw(settings, nil)
		require.NoError(t, err, "what passes the check must start")
	})
}
