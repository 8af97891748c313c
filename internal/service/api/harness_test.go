package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/internal/webhook"
	"github.com/recalc/recalc/status"
)

const (
	categories = "categoryStats"
	spend      = "spend"
)

// rig is a Server on a socket, with two aggregates that nobody drains. What
// their source does depends on the id: see load.
type rig struct {
	t      testing.TB
	server *Server
	addr   string
	admin  string
	client *http.Client
	log    testenv.Buffer
	grace  time.Duration
	loads  atomic.Int64
	// release ends the loads that hang.
	release func()
	hanging context.Context
	// stop begins the shutdown, and stopped is closed at its end.
	stop    func()
	stopped chan struct{}
}

// newRig starts a Server on st, or on an embedded store if st is nil.
func newRig(t testing.TB, st *store.Store, changes ...func(*rig)) *rig {
	if st == nil {
		st = testenv.InMemory(t).Open(t)
	}
	r := &rig{t: t, admin: testenv.AdminToken(t), stopped: make(chan struct{}), grace: time.Millisecond}
	r.hanging, r.release = context.WithCancel(t.Context())
	log := telemetry.NewLogger(&r.log, slog.LevelInfo, telemetry.JSON)
	cfg := Config{
		Service: "shop", Stores: []*store.Store{st}, Logger: log, Metrics: telemetry.NewMetrics("test", "all"),
		Webhooks: map[string]Webhook{spend: {&webhook.Hook{Sender: "github", Secrets: []string{"hush"}, IDs: []jsonpick.Pointer{"/ids"}}, cache.Token}},
		Verifier: auth.NewVerifier(auth.Config{Secret: []byte(testenv.Secret)}, []string{"shop"}, log),
		UI:       http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "page ", r.URL.Path) }),
	}
	for _, c := range []recalc.Config{
		{Name: categories, IDs: cache.LowerCase, MaxQueueSize: 100_000},
		{Name: spend, MaxQueueSize: 1500, MaxAttempts: 1, BatchDelay: recalc.NoDelay, List: func(context.Context) ([]string, error) { return nil, nil }},
	} {
		c.Service, c.Store, c.Logger = "shop", st, slog.New(slog.DiscardHandler)
		a, err := recalc.NewRaw(c, load.Func(r.load))
		require.NoError(t, err)
		cfg.Aggregates = append(cfg.Aggregates, a)
	}
	cfg.Metrics.WatchAggregates(cfg.Aggregates)
	r.server = New(cfg)
	for _, change := range changes {
		change(r)
	}

	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r.addr = ln.Addr().String()
	r.client = &http.Client{
		Timeout: testenv.Patience, Transport: &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	ctx, stop := context.WithCancel(t.Context())
	r.stop = stop
	go func() {
		defer close(r.stopped)
		if err := r.server.Serve(ctx, ln, r.grace); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		<-r.stopped
		r.client.CloseIdleConnections()
	})
	return r
}

func (r *rig) load(_ context.Context, ids []string) []load.Result {
	id, n := ids[0], r.loads.Add(1)
	switch kind, _, _ := strings.Cut(id, "-"); kind {
	case "absent":
		return []load.Result{{}}
	case "broken":
		return load.Failed(1, errors.New("500 from internal-host"))
	case "late":
		return load.Failed(1, context.DeadlineExceeded)
	case "large":
		return []load.Result{{Value: []byte(`"` + strings.Repeat("x", 200<<10) + `"`)}}
	case "hang":
		<-r.hanging.Done()
	}
	quoted, _ := json.Marshal(id)
	return []load.Result{{Value: fmt.Appendf(nil,
		`{"categoryId":%s,"productCount":3,"totalStock":%d,"averagePrice":9.90,"computedAt":"2026-01-02T03:04:05.678Z"}`, quoted, n)}}
}

// drain runs the worker of spend.
func (r *rig) drain() {
	done := make(chan error)
	go func() { done <- r.server.targets[spend].Run(r.t.Context()) }()
	r.t.Cleanup(func() { require.NoError(r.t, <-done) })
}

// bury makes ids, which must be broken ones, dead in spend.
func (r *rig) bury(ids ...string) {
	a := r.server.targets[spend]
	r.drain()
	testenv.Await(r.t, "the ids to be parked", func() bool {
		q, err := a.Status(r.t.Context())
		require.NoError(r.t, err)
		if q.Dead == 0 && q.Depth+q.Running == 0 {
			_, err = a.Enqueue(r.t.Context(), append([]string{"good"}, ids...)...)
			require.NoError(r.t, err)
		}
		return q.Dead == len(ids)
	})
	require.NoError(r.t, a.Pause(r.t.Context()))
}

// bearer is the header that carries a token with claims.
func (r *rig) bearer(claims jwt.MapClaims) string {
	return "Authorization: Bearer " + testenv.Token(r.t, claims)
}

type reply struct {
	status int
	header http.Header
	body   string
	Data   json.RawMessage
	Error  status.Failure
}

func readReply(t testing.TB, resp *http.Response, err error) reply {
	t.Helper()
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	rep := reply{status: resp.StatusCode, header: resp.Header, body: string(body)}
	_ = json.Unmarshal(body, &rep) // not every route has the envelope
	return rep
}

// request builds "METHOD /path" as an admin, unless a header says otherwise.
func (r *rig) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequest(method, "http://"+r.addr+path, strings.NewReader(body))
	require.NoError(r.t, err)
	req.Header.Set("Authorization", "Bearer "+r.admin)
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Set(name, value)
	}
	return req
}

func (r *rig) do(line, body string, headers ...string) reply {
	r.t.Helper()
	resp, err := r.client.Do(r.request(line, body, headers...))
	return readReply(r.t, resp, err)
}

// socket is a connection for requests that net/http's client would not send.
type socket struct {
	*net.TCPConn
	t  testing.TB
	in *bufio.Reader
}

// dial connects and sends text.
func (r *rig) dial(text string) *socket {
	c, err := net.Dial("tcp", r.addr)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { c.Close() })
	require.NoError(r.t, c.SetDeadline(time.Now().Add(testenv.Patience)))
	s := &socket{c.(*net.TCPConn), r.t, bufio.NewReader(c)}
	s.send(text)
	return s
}

// head is the start of an admin's request, up to its body.
func (r *rig) head(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: recalc", "Authorization: Bearer " + r.admin}, headers...), "\r\n") + "\r\n\r\n"
}

func (s *socket) send(text string) {
	_, err := io.WriteString(s, text)
	require.NoError(s.t, err)
}

func (s *socket) reply() reply {
	s.t.Helper()
	resp, err := http.ReadResponse(s.in, nil)
	return readReply(s.t, resp, err)
}

// awaitClose fails unless the server ends the connection without another byte.
func (s *socket) awaitClose() {
	s.t.Helper()
	_, err := s.in.ReadByte()
	require.Error(s.t, err)
	require.NotContains(s.t, err.Error(), "timeout")
}

// awaitPhase waits until n connections are in a phase.
func (r *rig) awaitPhase(want phase, n int) {
	r.t.Helper()
	testenv.Await(r.t, fmt.Sprintf("%d connections in phase %d", n, want), func() bool {
		found := 0
		r.server.conns.each(func(_ *conn, p phase, _ time.Duration) {
			if p == want {
				found++
			}
		})
		return found == n
	})
}

func (r *rig) awaitUsed(b *budget, n int64) {
	r.t.Helper()
	testenv.Await(r.t, fmt.Sprintf("a budget's use to be %d", n), func() bool { return b.used.Load() == n })
}

func idsBody(field string, ids []string) string {
	body, _ := json.Marshal(map[string][]string{field: ids})
	return string(body)
}

// refused checks a failure's status, code and message.
func refused(t testing.TB, rep reply, code status.Code, mention string) {
	t.Helper()
	require.Equal(t, code, rep.Error.Code, rep.body)
	require.Contains(t, rep.Error.Message, mention)
	require.Equal(t, "null", string(rep.Data))
	require.Equal(t, statusOf[code], rep.status)
	require.NotEmpty(t, rep.header.Get("x-trace-id"))
	require.Equal(t, rep.status == http.StatusServiceUnavailable, rep.header.Get("Retry-After") != "")
}
