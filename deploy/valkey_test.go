package deploy_test

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// flags returns a Valkey container's arguments, with its ACL file in dir.
func (c container) flags(dir string) (flags []string) {
	for _, arg := range c.Args {
		flags = append(flags, c.mounted(arg, "acl", dir))
	}
	return flags
}

// valkey is a server that runs as its manifest says, but on loopback.
type valkey struct {
	t             *testing.T
	flags         []string
	addr, secrets string
	data          string
	kill          func()
}

// startValkey also points the service's URL among the secrets at the server.
func startValkey(t *testing.T, c container, service, secrets string) *valkey {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	v := &valkey{t: t, flags: c.flags(secrets), addr: free.Addr().String(), secrets: secrets, data: t.TempDir()}
	write(t, strings.Replace(read(t, secrets, service+"-url"), "@"+service+":6379", "@"+v.addr, 1), secrets, service+"-url")
	v.start()
	return v
}

func (v *valkey) start() {
	host, port, _ := net.SplitHostPort(v.addr)
	cmd := exec.Command(testenv.Need(v.t, cmp.Or(os.Getenv("RECALC_TEST_VALKEY"), "valkey-server")), append(v.flags, "--bind", host, "--port", port)...)
	var log bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = v.data, &log, &log
	require.NoError(v.t, cmd.Start())
	kill := func() {
		_ = cmd.Process.Kill() // both fail only if it was killed before
		_ = cmd.Wait()
	}
	v.kill = kill
	v.t.Cleanup(func() {
		if kill(); v.t.Failed() {
			v.t.Log(&log)
		}
	})
	admin := v.as("admin")
	testenv.Await(v.t, "Valkey to answer", func() bool { return admin.Ping(v.t.Context()).Err() == nil })
}

func (v *valkey) crashAndRestart() {
	v.kill()
	v.start()
}

// as logs in as a user of the ACL file, or not at all for "".
func (v *valkey) as(user string) *redis.Client {
	options := &redis.Options{Addr: v.addr, Username: user, MaxRetries: -1}
	if user != "" {
		options.Password = strings.TrimSpace(read(v.t, v.secrets, user+".password"))
	}
	client := redis.NewClient(options)
	v.t.Cleanup(func() { client.Close() })
	return client
}

// fleetOf prepares replicas with the settings of the manifests, a short window and a local source.
func fleetOf(t *testing.T, built manifests, secrets string) *testenv.Fleet {
	c := built.container(t, "Deployment/recalc")
	env := []string{"CACHE_URL=", "JWT_SECRET=", "BATCH_DELAY_SECONDS=0.1", "CACHE_COMMAND_TIMEOUT_MS=10000"}
	for name, value := range built["ConfigMap/"+c.EnvFrom[0].ConfigMapRef.Name].Data {
		if name != "PRODUCTS_SERVICE_URL" {
			env = append(env, name+"="+c.mounted(value, "secrets", secrets))
		}
	}
	for _, e := range c.Env {
		env = append(env, e.Name+"="+c.mounted(e.Value, "secrets", secrets))
	}
	return testenv.NewFleet(t, testenv.InMemory(t), env...)
}

// awaitValues waits until the read-only consumer finds the source's version of each id.
func awaitValues(t *testing.T, cache *valkey, source *testenv.Source, ids ...string) {
	t.Helper()
	storefront := cache.as("storefront")
	for _, id := range ids {
		testenv.Await(t, "the value of "+id, func() bool {
			return testenv.VersionOf([]byte(storefront.Get(t.Context(), testenv.EntryKey(id)).Val())) == source.Version(id)
		})
	}
}

func TestRecalcWorksOnTheShippedValkey(t *testing.T) {
	built, secrets := build(t, "base"), newSecrets(t)
	cache := startValkey(t, built.container(t, "Deployment/cache"), "cache", secrets)
	fleet := fleetOf(t, built, secrets)
	replica := fleet.Start()
	ids, ctx := testenv.IDs("shelf", 50), t.Context()

	for range 2 {
		fleet.Source.Change(ids...)
		replica.Accept(ids...)
		awaitValues(t, cache, fleet.Source, ids...)
	}
	assert.Equal(t, fleet.Source.Version(ids[0]), replica.Read(ids[0]).Version())
	c := built.container(t, "Deployment/recalc")
	for _, p := range []probe{c.Liveness, c.Readiness} {
		assert.Equal(t, http.StatusOK, replica.Do(http.MethodGet, p.HTTPGet.Path, nil).Status, p)
	}
	assert.Empty(t, cache.as("admin").ACLLog(ctx, 10).Val(), "recalc was refused nothing")

	t.Run("each user is held to its keys", func(t *testing.T) {
		key, products := testenv.EntryKey(ids[0]), cache.as("products-service")
		require.NoError(t, cache.as("users-service").Set(ctx, "users-service_user_1", "{}", 0).Err())
		assert.Equal(t, "{}", products.Get(ctx, "users-service_user_1").Val())
		assert.ErrorContains(t, products.Del(ctx, "users-service_user_1").Err(), "NOPERM")
		assert.ErrorContains(t, products.Get(ctx, "users-service_session_1").Err(), "NOPERM")
		assert.ErrorContains(t, products.Scan(ctx, 0, "*", 10).Err(), "NOPERM")
		assert.ErrorContains(t, cache.as("storefront").Del(ctx, key).Err(), "NOPERM")
		assert.ErrorContains(t, cache.as("recalc").Get(ctx, "users-service_user_1").Err(), "NOPERM")
		assert.ErrorContains(t, cache.as("").Get(ctx, key).Err(), "NOAUTH")
	})

	t.Run("memory pressure evicts values and no queued id", func(t *testing.T) {
		admin := cache.as("admin")
		require.Equal(t, http.StatusOK, replica.Do(http.MethodPost, "/v1/queues/"+testenv.Aggregate+"/pause", nil).Status)
		replica.Accept(testenv.IDs("bin", 20)...)
		require.NoError(t, admin.ConfigSet(ctx, "maxmemory", "1").Err())
		testenv.Await(t, "a value to be evicted", func() bool { return admin.Exists(ctx, testenv.EntryKey(ids[0])).Val() == 0 })
		assert.Equal(t, 20, replica.Queue().Depth)
	})

	t.Run("a restart brings nothing back", func(t *testing.T) {
		replica.Kill()
		require.NoError(t, cache.as("admin").Shutdown(ctx).Err()) // which saves, on a server that saves at all
		cache.crashAndRestart()
		assert.Empty(t, cache.as("admin").Keys(ctx, "*").Val())
	})
}

// With a bare "user default off" this fails: Valkey replays scripts' writes as that user.
func TestAcceptedIDsOutliveBothServersWithTheDurableQueue(t *testing.T) {
	built, secrets := build(t, "overlays/durable-queue"), newSecrets(t)
	cache := startValkey(t, built.container(t, "Deployment/cache"), "cache", secrets)
	queue := startValkey(t, built.container(t, "StatefulSet/queue"), "queue", secrets)
	fleet := fleetOf(t, built, secrets)
	ids := testenv.IDs("shelf", 50)

	api := fleet.Start("ROLE=api")
	api.Accept(ids...)
	api.Kill()
	cache.crashAndRestart()
	queue.crashAndRestart()

	fleet.Start()
	awaitValues(t, cache, fleet.Source, ids...)
}
