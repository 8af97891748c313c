package doctor

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/cli/acl"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
)

// subject is a store and a source to examine.
type subject struct {
	t      *testing.T
	store  *testenv.Server
	source *testenv.Source
	ids    map[string]string
}

func newSubject(t *testing.T, topology testenv.Topology, opts ...testenv.Option) *subject {
	return &subject{t: t, store: testenv.Real(t, append(opts, testenv.On(topology))...), source: testenv.NewSource(t)}
}

func (p *subject) examine(changes ...string) []Finding {
	env := testenv.Variables([]string{"JWT_SECRET=" + testenv.Secret, "PRODUCTS_SERVICE_URL=" + p.source.URL}, p.store.Env(), changes)
	findings, err := Run(p.t.Context(), config.EnvOf(env), p.ids)
	require.NoError(p.t, err)
	for _, f := range findings {
		if f.Verdict == Fail || f.Verdict == Warn {
			require.NotEmpty(p.t, f.Fix, "%+v", f)
		}
	}
	return findings
}

// expect demands that the first finding of a check has the verdict, and mentions text.
func (p *subject) expect(check string, verdict Verdict, text string, changes ...string) {
	p.t.Helper()
	findings := p.examine(changes...)
	i := slices.IndexFunc(findings, func(f Finding) bool { return f.Check == check })
	require.NotEqual(p.t, -1, i, "%+v", findings)
	require.Equal(p.t, verdict, findings[i].Verdict, "%+v", findings[i])
	require.Contains(p.t, findings[i].Detail+" "+findings[i].Fix, text)
}

func (p *subject) setUser(rules string) {
	args := []any{"acl", "setuser", testenv.RestrictedUser}
	for rule := range strings.FieldsSeq(rules) {
		args = append(args, rule)
	}
	p.store.DoAll(args...)
}

func (p *subject) isRedis6() bool {
	return strings.HasPrefix(p.store.Nodes()[0].Info("server", "redis_version"), "6.")
}

func TestThePrintedACLPassesOnEveryTopologyAndNothingIsWritten(t *testing.T) {
	for _, topology := range testenv.Topologies {
		t.Run(string(topology), func(t *testing.T) {
			p := newSubject(t, topology, testenv.Restricted(testenv.KeyPrefix))
			line, err := acl.User{Name: "u", Password: "p", Owns: []cache.Namespace{{Service: "products-sync-service"}}, Cluster: topology == testenv.Cluster}.Line()
			require.NoError(t, err)
			p.setUser("resetkeys -@all " + line[strings.Index(line, "~"):])
			changes := func() (all []string) {
				for _, node := range p.store.Primaries() {
					all = append(all, node.Info("persistence", "rdb_changes_since_last_save"))
				}
				return all
			}
			before, granted := changes(), 0
			for _, f := range p.examine() {
				require.NotEqual(t, Fail, f.Verdict, "%+v", f)
				if f.Check == "grants" && (f.Verdict == OK || p.isRedis6()) {
					granted++
				}
			}
			require.Equal(t, before, changes())
			require.Empty(t, p.store.Keys("*"))
			require.GreaterOrEqual(t, granted, len(p.store.Primaries()))

			for mode, why := range map[testenv.Topology]string{testenv.Cluster: "CACHE_MODE=cluster", testenv.Proxy: "CACHE_MODE=proxy", testenv.Sentinel: "CACHE_MODE=sentinel"} {
				if url, _, _ := strings.Cut(p.store.URL(), "?"); mode == topology {
					p.expect("mode", Fail, why, "CACHE_MODE=standalone", "CACHE_URL="+url)
				}
			}
		})
	}
}

func TestEachMissingGrantIsNamed(t *testing.T) {
	p := newSubject(t, testenv.ACL)
	names := []string{"info", "wait"}
	for _, trial := range trials {
		names = append(names, strings.Fields(trial)[0])
	}
	if !p.isRedis6() {
		names = append(names, "sadd", "hsetnx")
	}
	for _, name := range names {
		p.setUser("-" + name)
		p.expect("grants", Fail, "ACL SETUSER recalc +"+name+",")
		p.setUser("+" + name)
	}
	p.setUser("resetkeys ~other_*")
	p.expect("grants", Fail, "ACL SETUSER recalc ~products-sync-service_*,")
}

func TestAClusterReplicasGrantsCountToo(t *testing.T) {
	p := newSubject(t, testenv.Cluster, testenv.Restricted(testenv.KeyPrefix))
	replica := p.store.Replica("k")
	replica.Do("acl", "setuser", testenv.RestrictedUser, "-eval")
	p.store.Primary("k").Do("set", "k", "v") // the slot table leaves out a replica that has had no write
	testenv.Await(t, "the replica's finding", func() bool {
		return slices.ContainsFunc(p.examine(), func(f Finding) bool {
			return f.Subject == "cache "+replica.Addr+" (replica)" && strings.Contains(f.Detail, "lacks +eval")
		})
	})
}

func TestEveryCommandOfTheScriptsHasATrial(t *testing.T) {
	root, calls := os.DirFS(testenv.Root(t)), regexp.MustCompile(`'([A-Z]{3,})'`)
	optional := []string{"lpush", "info"} // The scripts go on without these.
	known, checked := newSubject(t, testenv.Standalone).store.Client.Command(t.Context()).Val(), 0
	for _, dir := range []string{"queue", "lock", "worker", "reconcile", "internal/entries", "internal/gate", "internal/fleet", "internal/sweep"} {
		scripts, _ := fs.Glob(root, dir+"/*.lua")
		for _, script := range scripts {
			text, err := fs.ReadFile(root, script)
			require.NoError(t, err)
			for _, match := range calls.FindAllSubmatch(text, -1) {
				if name := strings.ToLower(string(match[1])); known[name] != nil && !slices.Contains(optional, name) {
					checked++
					require.True(t, slices.ContainsFunc(slices.Concat(trials, alwaysWrite), func(trial string) bool { return strings.Fields(trial)[0] == name }),
						"%s calls %s; add it to trials or alwaysWrite in grants.go", script, name)
				}
			}
		}
	}
	require.NotZero(t, checked)
}

func TestWhatAManagedServerHidesIsUnknown(t *testing.T) {
	p := newSubject(t, testenv.ACL)
	p.setUser("-info")
	for _, check := range []string{"version", "eviction", "memory", "persistence", "replicas"} {
		p.expect(check, Unknown, "does not show", "REPLICA_ACKS=0")
	}
	require.Zero(t, Tally(p.examine("REPLICA_ACKS=0"))[Fail])
	p.store.Fill()
	p.expect("memory", Fail, "refuses writes", "REPLICA_ACKS=0")
}

func TestAServersSettingsAreJudged(t *testing.T) {
	p := newSubject(t, testenv.Standalone)
	set := func(name, value string) { p.store.DoAll("config", "set", name, value) }
	set("maxmemory", "0")
	p.expect("memory", Warn, "no maxmemory")
	set("maxmemory", "64mb")
	set("maxmemory-policy", "volatile-lru")
	require.Zero(t, Tally(p.examine())[Warn])
	p.expect("memory", Fail, "full queues need about 122.1 MB", "MAX_QUEUE_SIZE=1000000")
	p.expect("memory", Warn, "nothing can be evicted", "MAX_QUEUE_SIZE=524000")
	p.store.DoAll("set", "k", "v", "ex", "100")
	p.expect("memory", OK, "would be evicted", "MAX_QUEUE_SIZE=524000")
	p.expect("replicas", Fail, "every enqueue is refused", "REPLICA_ACKS=1")
	set("maxmemory-policy", "allkeys-lru")
	p.expect("eviction", Fail, "volatile-lru")
	set("maxmemory-policy", "noeviction")
	p.expect("eviction", Warn, "volatile-lru")
	set("save", "3600 1")
	p.expect("persistence", Warn, "saved to disk")
	p.store.Fill()
	p.expect("memory", Fail, "refuses writes")

	findings := p.examine("QUEUE_URL=" + p.store.URL())
	require.True(t, slices.ContainsFunc(findings, func(f Finding) bool { return f.Subject == "queue" && f.Fix == "set appendonly yes" }))
}

func TestAnAppendOnlyFileThatCannotBeReplayedFails(t *testing.T) {
	p := newSubject(t, testenv.DurableQueue, testenv.Restricted(testenv.KeyPrefix))
	if p.isRedis6() {
		t.Skip("Redis 6 replays without a user")
	}
	verdict := func() Verdict {
		findings := p.examine()
		return findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Subject == "queue" && f.Check == "persistence" })].Verdict
	}
	require.Equal(t, Unknown, verdict())
	p.store.Queue.DoAll("acl", "setuser", testenv.RestrictedUser, "+acl")
	require.Equal(t, OK, verdict())
	p.store.Queue.DoAll("acl", "setuser", "default", "-@all")
	require.Equal(t, Fail, verdict())
}

func TestReplicasAreCounted(t *testing.T) {
	p := newSubject(t, testenv.Sentinel)
	p.expect("replicas", OK, "1 online")
	p.expect("replicas", Warn, "a failover can lose", "REPLICA_ACKS=0")
	replica := p.store.Replica("k")
	p.expect("replicas", Fail, "itself a replica", "CACHE_MODE=standalone", "CACHE_URL=redis://:"+replica.Client.Options().Password+"@"+replica.Addr)
}

func TestAFailedConnectionSaysWhyAndShowsNoPassword(t *testing.T) {
	p := newSubject(t, testenv.Standalone)
	wrong := "CACHE_URL=redis://:not-the-password@" + p.store.Nodes()[0].Addr
	p.expect("connection", Fail, "check the user and password", wrong)
	p.expect("connection", Fail, "not a cluster", "CACHE_MODE=cluster")
	p.expect("connection", Warn, "embedded", "CACHE_URL=")
	p.expect("values", Fail, "JWT_SECRET", "JWT_SECRET=short")
	p.expect("connection", OK, "logged in", "JWT_SECRET=short")
	p.store.Kill()
	p.expect("connection", Fail, "check that the server runs")
	var out strings.Builder
	Print(&out, p.examine(wrong))
	require.Contains(t, out.String(), "1 failed")
	require.NotContains(t, out.String(), "not-the-password")
}

func TestASourcesAnswerIsJudged(t *testing.T) {
	p := newSubject(t, testenv.Standalone)
	p.expect(testenv.Aggregate, OK, "made-up id")
	for status, verdict := range map[int]Verdict{404: Unknown, 429: Warn, 401: Fail, 503: Fail} {
		p.source.Fail(status)
		p.expect(testenv.Aggregate, verdict, strconv.Itoa(status))
	}
	p.ids = map[string]string{testenv.Aggregate: "books"}
	p.source.Fail(http.StatusNotFound)
	p.expect(testenv.Aggregate, Fail, "404")
	p.source.Heal()
	p.expect(testenv.Aggregate, OK, "computed books")
	p.expect("values", Fail, "RECALC_CONFIG", "RECALC_CONFIG="+filepath.Join(t.TempDir(), "missing.yaml"))
}

func TestASourceSlowerThanItsLoadTimeoutFails(t *testing.T) {
	p := newSubject(t, testenv.Standalone)
	path := filepath.Join(t.TempDir(), "recalc.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`
service: shop
aggregates:
  stock:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data}
    fields: {total: {op: sum, of: /stock}}
    load_timeout: 1s
`), 0o600))
	p.source.Delay(5 * time.Second)
	p.expect("stock", Fail, "load_timeout", "RECALC_CONFIG="+path)
}

func TestBytesPerIDCoversAWaitingUUID(t *testing.T) {
	node := newSubject(t, testenv.Standalone).store.Nodes()[0]
	ids := testenv.IDs(strings.Repeat("f", 30), 20_000)
	require.NoError(t, node.Client.SAdd(t.Context(), "queue", ids).Err())
	require.Less(t, node.Client.MemoryUsage(t.Context(), "queue", 0).Val(), int64(len(ids)*bytesPerID))
}

func TestAFarStoreIsJudgedByTheReplicasOwnDeadline(t *testing.T) {
	t.Parallel()
	p := newSubject(t, testenv.TLS)
	var link *testenv.Link
	p.store, link = p.store.Linked(t)
	link.Delay(90 * time.Millisecond)

	p.expect("connection", OK, "logged in", "CACHE_COMMAND_TIMEOUT_MS=400")
	p.expect("connection", Fail, "raise CACHE_COMMAND_TIMEOUT_MS", "CACHE_COMMAND_TIMEOUT_MS=50")
}

func TestAServerWithoutWaitNamesTheSettingAndItsCost(t *testing.T) {
	t.Parallel()
	p := newSubject(t, testenv.Standalone, testenv.Configured(`rename-command WAIT ""`))
	primary := p.store.Nodes()[0]
	p.expect("replicas", Warn, "REPLICA_ACKS=0")
	p.expect("replicas", OK, "none is waited for", "REPLICA_ACKS=0")

	testenv.Real(t, testenv.On(testenv.Standalone)).Nodes()[0].Follow(primary)
	testenv.Await(t, "the replica", func() bool { return strings.Contains(primary.Info("replication", "slave0"), "state=online") })

	p.expect("replicas", Fail, "REPLICA_ACKS=0 to do without, at the cost that a failover can lose accepted ids")
	p.expect("replicas", Warn, "a failover can lose accepted ids", "REPLICA_ACKS=0")
}
