package service

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// running is a replica in the test's own process.
type running struct {
	*recalc.Client
	t       *testing.T
	url     string
	logPath string
	// stop returns once the replica has.
	stop func()
}

// start runs a replica with the fleet's settings, no window, and env over both.
func start(t *testing.T, fleet *testenv.Fleet, env ...string) *running {
	settings := testenv.Variables([]string{"BATCH_DELAY_SECONDS=0", "CACHE_COMMAND_TIMEOUT_MS=10000"}, fleet.Env(), env)
	cfg, err := config.Load(config.EnvOf(settings))
	require.NoError(t, err)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &running{t: t, url: "http://" + ln.Addr().String(), logPath: filepath.Join(t.TempDir(), "log")}
	r.Client = r.as(testenv.AdminToken(t))
	log, err := os.Create(r.logPath)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- Run(ctx, cfg, ln, "v1.2.3", telemetry.NewLogger(log, cfg.LogLevel, cfg.LogFormat)) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
		log.Close()
	})
	t.Cleanup(r.stop)
	return r
}

func (r *running) as(token string) *recalc.Client {
	client, err := recalc.New(recalc.Config{URL: r.url, Token: token, RetryFor: recalc.NoRetry})
	require.NoError(r.t, err)
	return client
}

func (r *running) log() string {
	text, err := os.ReadFile(r.logPath)
	require.NoError(r.t, err)
	return string(text)
}

func (r *running) accept(ids ...string) {
	_, err := r.EnqueueCategories(r.t.Context(), ids...)
	require.NoError(r.t, err)
}

func newFleet(t *testing.T) *testenv.Fleet { return testenv.NewFleet(t, testenv.InMemory(t)) }

func TestADrainIsOneLineWithoutIDs(t *testing.T) {
	fleet, ids := newFleet(t), testenv.IDs("s3cret", 60)
	r := start(t, fleet, "DEPLOYMENT_NAME=blue", "POD_NAME=blue-1")
	r.accept(ids...)
	fleet.AwaitFresh(ids...)
	r.stop()
	assert.Contains(t, r.log(), `"msg":"drained","service":"blue","pod":"blue-1","aggregate":"categoryStats","done":60`)
	assert.Equal(t, 4, strings.Count(r.log(), "\n"), "listening, drained, stopping and stopped: %s", r.log())
	assert.NotContains(t, r.log(), "s3cret")
	assert.Equal(t, "blue recalc/v1.2.3 (blue-1)", fleet.Source.Calls()[0].Agent)
}

func TestASourcesOutageLogsNoLinePerID(t *testing.T) {
	fleet, ids := newFleet(t), testenv.IDs("c", 300)
	fleet.Source.Fail(http.StatusServiceUnavailable)
	r := start(t, fleet)
	r.accept(ids...)
	for _, id := range ids[:100] {
		_, err := r.CategoryStats(t.Context(), id)
		require.Equal(t, status.UpstreamError, recalc.CodeOf(err))
	}
	r.stop()
	assert.Less(t, strings.Count(r.log(), "\n"), 30, r.log())
}

func TestDebugAddsALinePerRequestAndTheSourceGetsItsTraceID(t *testing.T) {
	var got atomic.Value
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got.Store(r.Header.Get("x-trace-id"))
		fmt.Fprint(w, `{"data":[],"error":null}`)
	}))
	defer source.Close()
	r := start(t, newFleet(t), "LOGGER_LEVEL=verbose", "PRODUCTS_SERVICE_URL="+source.URL)
	_, err := r.CategoryStats(recalc.WithTraceID(t.Context(), `t "1"`), "a")
	assert.Equal(t, status.NotFound, recalc.CodeOf(err))
	assert.Equal(t, `t "1"`, got.Load())
	assert.Contains(t, r.log(), `"traceId":"t \"1\"","route":"GET /v1/category-stats/{id}","status":404`)
}

func TestRolesSplitTheJob(t *testing.T) {
	fleet := newFleet(t)
	api := start(t, fleet, "ROLE=api")
	api.accept("a")
	queue, err := api.Queue(t.Context(), testenv.Aggregate)
	require.NoError(t, err)
	assert.Equal(t, status.NoWorker, queue.Stuck)

	worker := start(t, fleet, "ROLE=worker")
	fleet.AwaitFresh("a")
	assert.NoError(t, worker.Ready(t.Context()))
	_, err = worker.Queues(t.Context())
	assert.ErrorContains(t, err, "ROLE=worker")
}

func TestTheEmbeddedStoreIsAnnounced(t *testing.T) {
	r := start(t, newFleet(t), "CACHE_URL=")
	health, err := r.Health(t.Context())
	require.NoError(t, err)
	assert.Equal(t, status.Health{Status: "ok", Service: "products-sync-service", Cache: status.CacheHealth{Store: "memory"}}, health)
	assert.Contains(t, r.log(), `"level":"WARN","msg":"using the embedded store`)

	page, err := http.Get(r.url + "/ui/")
	require.NoError(t, err)
	defer page.Body.Close()
	html, err := io.ReadAll(page.Body)
	require.NoError(t, err)
	assert.Contains(t, string(html), "<html")
}

func TestStoppingHandsBackWhatIsUnfinished(t *testing.T) {
	fleet := newFleet(t)
	fleet.Source.Hang()
	r := start(t, fleet, "SHUTDOWN_GRACE_SECONDS=0.05", "LOCK_TTL_SECONDS=3600")
	r.accept("a")
	testenv.Await(t, "the load to start", func() bool { return fleet.Source.Count("a") > 0 })
	r.stop()
	fleet.Source.Heal()
	start(t, fleet)
	fleet.AwaitFresh("a") // an hour before its claim would expire
}

func TestReadyFailsOnlyForAFaultOfTheRollout(t *testing.T) {
	server := testenv.Real(t, testenv.On(testenv.ACL))
	fleet := testenv.NewFleet(t, server)
	assert.NoError(t, start(t, fleet).Ready(t.Context()))

	wrongLogin := "redis://recalc:wrong@" + server.Nodes()[0].Addr
	for _, env := range [][]string{{"CACHE_URL=" + wrongLogin}, {"QUEUE_URL=" + wrongLogin}, {"CACHE_URL=" + wrongLogin, "QUEUE_URL=" + server.URL()}} {
		r := start(t, fleet, append(env, "ROLE=api")...)
		assert.Equal(t, status.NotReady, recalc.CodeOf(r.Ready(t.Context())), "the very first probe")
		assert.Contains(t, r.log(), "check the user and password")
		assert.NotContains(t, r.log(), "wrong@")
	}

	server.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "-eval", "-evalsha")
	r := start(t, fleet)
	assert.Equal(t, status.NotReady, recalc.CodeOf(r.Ready(t.Context())))
	assert.Contains(t, r.log(), "+eval")

	server.Kill()
	assert.NoError(t, start(t, fleet).Ready(t.Context()), "it starts, and serves reads, during an outage")
}

func TestAReplicaLivesButIsNotReadyUntilItHasMetItsStore(t *testing.T) {
	server, link := testenv.InMemory(t).Linked(t)
	link.Blackhole()
	r := start(t, testenv.NewFleet(t, server), "CACHE_COMMAND_TIMEOUT_MS=60000")
	_, err := r.Health(t.Context())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, r.Ready(ctx), context.DeadlineExceeded)
	link.Refuse()
	assert.NoError(t, r.Ready(t.Context()))
}

func TestTheStoreIsReachedWithAPrivateCAAndAClientCertificate(t *testing.T) {
	fleet := testenv.NewFleet(t, testenv.Real(t, testenv.On(testenv.TLS)))
	start(t, fleet).accept("a")
	fleet.AwaitFresh("a")

	r := start(t, fleet, "CACHE_TLS_CA_FILE=")
	assert.Equal(t, status.NotReady, recalc.CodeOf(r.Ready(t.Context())))
	assert.Contains(t, r.log(), "the CA")
}

func TestCallersAreVerifiedByAJWKS(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/keys" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"1","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer issuer.Close()
	list := func(r *running, audience string) error {
		token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"iss": "us", "aud": audience, "scope": "recalc:read", "exp": time.Now().Unix() + 600})
		token.Header["kid"] = "1"
		signed, err := token.SignedString(private)
		require.NoError(t, err)
		_, err = r.as(signed).Queues(t.Context())
		return err
	}

	fleet := testenv.NewFleet(t, testenv.InMemory(t), "JWT_ISSUER=us", "JWT_AUDIENCE=recalc")
	r := start(t, fleet, "JWT_JWKS_URL="+issuer.URL+"/keys")
	assert.NoError(t, list(r, "recalc"))
	assert.Equal(t, status.InvalidToken, recalc.CodeOf(list(r, "another service")))
	assert.NoError(t, r.Ready(t.Context()))

	r = start(t, fleet, "JWT_JWKS_URL="+issuer.URL+"/typo")
	assert.Equal(t, status.NotReady, recalc.CodeOf(list(r, "recalc")))
	assert.ErrorContains(t, r.Ready(t.Context()), "JWT_JWKS_URL")
}
