package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// operator types commands at a real replica on a real store.
type operator struct {
	t       *testing.T
	fleet   *testenv.Fleet
	replica *testenv.Replica
	env     map[string]string
}

func newOperator(t *testing.T, settings ...string) *operator {
	t.Parallel()
	fleet := testenv.NewFleet(t, testenv.Real(t), append([]string{"BATCH_DELAY_SECONDS=0", "CACHE_COMMAND_TIMEOUT_MS=5000"}, settings...)...)
	o := &operator{t: t, fleet: fleet, replica: fleet.Start()}
	o.env = map[string]string{"RECALC_URL": o.replica.URL, "JWT_SECRET": testenv.Secret}
	return o
}

// screen holds both outputs of a command, and can be read while it runs.
type screen struct {
	testenv.Buffer
	code int
	done chan struct{}
	stop context.CancelFunc
}

// start runs a command line, in which Q stands for the built-in aggregate.
func (o *operator) start(line, stdin string) *screen {
	args := strings.Split(line, " ")
	for i, arg := range args {
		if arg == "Q" {
			args[i] = testenv.Aggregate
		}
	}
	ctx, stop := context.WithCancel(o.t.Context())
	s := &screen{done: make(chan struct{}), stop: stop}
	go func() {
		defer close(s.done)
		s.code = run(ctx, args, config.EnvOf(o.env), strings.NewReader(stdin), s, s)
	}()
	return s
}

func (o *operator) ends(s *screen, code int, texts ...string) string {
	o.t.Helper()
	<-s.done
	require.Equal(o.t, code, s.code, s.String())
	for _, text := range texts {
		require.Contains(o.t, s.String(), text)
	}
	return s.String()
}

func (o *operator) expect(line string, code int, texts ...string) string {
	o.t.Helper()
	return o.ends(o.start(line, ""), code, texts...)
}

func (o *operator) sees(s *screen, text string) {
	o.t.Helper()
	testenv.Await(o.t, text, func() bool { return strings.Contains(s.String(), text) })
}

func (o *operator) awaitStatus(text string) {
	o.t.Helper()
	watch := o.start("status --watch --interval 100ms", "")
	o.sees(watch, text)
	watch.stop()
	o.ends(watch, 0)
}

func TestStatusNamesWhyAQueueIsStuck(t *testing.T) {
	o := newOperator(t, "ROLE=api")
	o.expect("status", 0, "no worker  0/10,000", "no worker is alive")
	o.expect("enqueue Q a b c d e f a", 0, "accepted 7 ids: 6 new, 1 already waiting")
	o.expect("status Q", exitUnhealthy, "NO WORKER", "6/10,000", "ROLE=all")
	o.expect("pause Q", 0)
	o.expect("status", exitUnhealthy, "PAUSED", "Next: recalc resume categoryStats")
	o.expect("inspect Q a", 0, "pending", "But the queue is paused")
	o.expect("resume Q --json", 0, `"paused": false`)

	o.fleet.Source.Fail(http.StatusServiceUnavailable)
	o.fleet.Start("ROLE=worker")
	o.awaitStatus("SOURCE FAILING")
	var queues []status.Queue
	require.NoError(t, json.Unmarshal([]byte(o.expect("status --json", exitUnhealthy, "503")), &queues))
	require.Equal(t, status.SourceFailing, queues[0].Stuck)

	o.fleet.Source.Heal()
	o.replica.AwaitIdle()
	o.awaitStatus("idle")
	o.expect("inspect Q a", 0, "stored, computed", "recalc enqueue categoryStats a")
}

func TestStatusNamesAFullStore(t *testing.T) {
	o := newOperator(t)
	o.fleet.Store.Queue.DoAll("config", "set", "maxmemory-policy", "volatile-lru")
	makeRoom := o.fleet.Store.Queue.Fill()
	o.expect("status", exitUnhealthy, "STORE FULL", "recalc doctor")
	o.expect("enqueue Q a --wait 0", exitFailure, "out of memory", "recalc doctor")
	makeRoom()
	o.expect("status", 0)
}

func TestWatchOutlastsTheReplica(t *testing.T) {
	o := newOperator(t)
	o.replica.Kill()
	o.expect("status", exitFailure, "Check that a replica is running")
	watch := o.start("status --watch --json --interval 100ms", "")
	o.sees(watch, "connection refused")
	o.replica.Restart()
	o.sees(watch, `[{"name":"categoryStats"`)
	watch.stop()
	o.ends(watch, 0)
	o.expect("status --watch nosuch", exitFailure, "NOT_FOUND")
}

func TestADeadIDIsFoundExplainedAndMended(t *testing.T) {
	o := newOperator(t, "MAX_ATTEMPTS=1")
	o.fleet.Source.Follow(func(_ context.Context, call testenv.Call) int {
		if strings.HasPrefix(call.ID, "bad") {
			return http.StatusInternalServerError
		}
		return 0
	})
	o.expect("enqueue Q good bad1 bad2", 0)
	require.NoError(t, o.fleet.Store.Queue.Client.SAdd(t.Context(), testenv.QueueKey, "x\x1b[2J\ny").Err())
	o.awaitStatus("3 ids failed too often")
	require.NotContains(t, o.expect("dead list Q", 0, "bad1", "500", `"x\x1b[2J\ny"`), "\x1b")
	o.expect("pause Q", 0)
	o.expect("enqueue Q waiting", 0)
	require.NotContains(t, o.expect("ids Q --failed", 0, "bad2"), "waiting")
	o.expect("resume Q", 0)
	o.expect("dead list Q --limit 2", 0, "There are more")
	o.expect("inspect Q bad1", 0, "dead", "recalc dead retry categoryStats bad1")
	o.expect("get Q bad1 --fresh", exitFailure, "500")
	o.expect("inspect Q x\x1b[2J\ny", 0, `recalc dead drop categoryStats $'x\x1b[2J\x0ay'`)
	require.NotContains(t, o.expect("__complete dead retry Q ", 0, "bad1\n", "bad2\n"), "\x1b")

	o.fleet.Source.Heal()
	o.expect("dead retry Q", exitUsage, "either ids or --all")
	o.expect("dead retry Q bad1 good", 0, "Queued 1 dead id again; not among the dead: 1 id")
	o.fleet.AwaitFresh("bad1")
	o.expect("dead drop Q --all --json", 0, `"dropped": 2`)
	require.Equal(t, "[]\n", o.expect("dead list Q --json", 0))
}

func TestGetTellsNoValueFromNoAggregate(t *testing.T) {
	o := newOperator(t)
	o.expect("get Q a", 0, `  "totalStock": 1,`)
	o.fleet.Source.Change("a")
	o.expect("get Q a --json", 0, `"totalStock":1,`)
	o.expect("get Q a --json --fresh", 0, `"totalStock":2,`)
	o.fleet.Source.Remove("gone")
	o.expect("get Q gone", exitNoValue, "no value for gone")
	o.expect("get nosuch a", exitFailure, "nosuch")
}

func TestSettingsAreOverriddenAndReset(t *testing.T) {
	o := newOperator(t)
	o.expect("settings Q --ttl 1h --batch-delay 0.5 --rate 20/s", 0, "1h0m0s", "500ms", "20/s")
	o.expect("settings Q --rate 1800/m", 0, "30/s")
	o.expect("settings Q --concurrency 4 --json", 0, `"ttl": 3600`, `"concurrency": 4`)
	o.expect("settings Q --max-stale 100ms", exitFailure, "more than the batch_delay")
	o.expect("settings Q --ttl soon", exitUsage, "such as 500ms")
	require.NotContains(t, o.expect("settings Q --reset", 0, "5m0s"), "1h0m0s")
}

func TestHandBackLeavesEveryIDInThePendingSet(t *testing.T) {
	o := newOperator(t)
	o.fleet.Source.Hang()
	ids := testenv.IDs("id", 1500)
	o.ends(o.start("enqueue Q -", strings.Join(ids, "\n")), 0)
	testenv.Await(t, "a claim", func() bool { return o.replica.Queue().Running > 0 })
	require.ElementsMatch(t, ids, strings.Fields(o.expect("ids Q --all -q", 0)))
	o.expect("handback Q", 0, "Paused categoryStats", "recalc resume categoryStats")
	require.ElementsMatch(t, ids, o.fleet.Store.Queue.Client.SMembers(t.Context(), testenv.QueueKey).Val())
	o.expect("ids Q --state running,due", 0, "has no id that is running or due")
}

func TestSweepQueuesEveryListedID(t *testing.T) {
	o := newOperator(t)
	o.expect("sweep Q", exitFailure, "has no sweep")
	o.fleet.Define(`
service: shop
aggregates:
  stock:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data}
    fields: {total: {op: sum, of: /stock}}
    sweep: {url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
`)
	o.fleet.Source.List([]string{"a", "B"})
	o.env["RECALC_URL"] = o.fleet.Start().URL
	o.expect("sweep stock", 0, "Asked for a sweep")
	o.expect("enqueue stock Capital:1", 0)
	testenv.Await(t, "the values", func() bool { return len(o.fleet.Store.Keys("shop_stock_*")) == 3 })
}

func TestTheDefaultAddressIsWhereServeWouldListen(t *testing.T) {
	for settings, want := range map[string]string{
		"":                            "http://localhost:4003",
		"HOST=0.0.0.0 PORT=80":        "http://localhost:80",
		"HOST=[::]":                   "http://localhost:4003",
		"HOST=127.0.0.2":              "http://127.0.0.2:4003",
		"HOST=[::1] PORT=80":          "http://[::1]:80",
		"HOST=a RECALC_URL=http://b/": "http://b/",
	} {
		r := remote{env: config.EnvOf(testenv.Variables(strings.Fields(settings)))}
		require.Equal(t, want, r.address(), settings)
	}
}

func TestTokensAndUsage(t *testing.T) {
	o := newOperator(t)
	o.expect("__complete pause cat", 0, "categoryStats\n")
	o.expect("inspect Q", exitUsage, "ID is missing")
	o.expect("pause Q extra", exitUsage, `unexpected argument "extra"`)
	o.expect("dead Q", exitUsage, "needs one of: drop, list, retry")
	o.expect("ids Q --state stuck", exitUsage, "use dead, retrying")
	o.expect("status --url localhost", exitUsage, "must look like http://")

	delete(o.env, "JWT_SECRET")
	o.expect("status", exitUsage, "set RECALC_TOKEN")
	o.env["RECALC_TOKEN_FILE"] = filepath.Join(t.TempDir(), "token")
	reader := testenv.Token(t, jwt.MapClaims{"scope": "recalc:read"})
	require.NoError(t, os.WriteFile(o.env["RECALC_TOKEN_FILE"], []byte(reader+"\r\n"), 0o600))
	o.expect("status", 0)
	o.expect("pause Q", exitFailure, "FORBIDDEN", "recalc token --scope admin")
	o.expect("pause Q --token "+testenv.AdminToken(t), 0)
	require.NotContains(t, o.expect("status --help", 0), reader)
}

func TestTheServiceRunsOnThePrintedACL(t *testing.T) {
	store := testenv.Real(t, testenv.Restricted("none"))
	o := &operator{t: t, fleet: testenv.NewFleet(t, store, "BATCH_DELAY_SECONDS=0")}
	o.env = testenv.Variables(o.fleet.Env())
	o.expect("doctor", exitUnhealthy, "lacks ~products-sync-service_*")

	var printed struct{ Line, Password string }
	require.NoError(t, json.Unmarshal([]byte(o.expect("acl recalc --json --user "+testenv.RestrictedUser, 0)), &printed))
	require.Equal(t, printed.Line+"\n", o.ends(o.start("acl recalc --password-file - --user "+testenv.RestrictedUser, "\ufeff"+printed.Password+"\r\n"), 0))
	args := []any{"acl", "setuser", testenv.RestrictedUser, "resetkeys", "-@all"}
	for _, rule := range strings.Fields(printed.Line)[2:] {
		args = append(args, rule)
	}
	store.DoAll(args...)
	store.Queue.DoAll(args...)

	o.expect("doctor", 0, "0 failed")
	o.env["RECALC_URL"] = o.fleet.Start().URL
	o.expect("enqueue Q a b", 0)
	o.fleet.AwaitFresh("a", "b")
}
