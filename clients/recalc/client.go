// Package recalc is the typed client of recalc's HTTP API.
//
// It splits long lists of ids over several requests, and retries every 503 with
// backoff, never sooner than its Retry-After. Ids reach the server exactly as
// given. Redirects are not followed, so the token goes to the configured address
// only. A Client is safe for concurrent use.
package recalc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/status"
)

// Values of Config.RetryFor.
const (
	// NoRetry returns the first 503 to the caller.
	NoRetry time.Duration = -1
	// RetryForever retries until the context ends.
	RetryForever time.Duration = math.MaxInt64
)

// maxReply is above the largest reply that a server sends: many of the largest values.
const maxReply = 64 << 20

// Config says where the server is and how patient to be with it.
type Config struct {
	// URL is the server's address, such as http://recalc:4003. It may have a path.
	URL string
	// Token is the bearer token.
	Token string
	// TokenSource, if set, is asked for the token before each request instead.
	TokenSource func(context.Context) (string, error)
	// RetryFor is how long one request is retried while it gets 503s; 0 means 30 s.
	RetryFor time.Duration
	// OnRetry, if set, is called before each wait.
	OnRetry func(err *Error, wait time.Duration)
	// Timeout bounds each attempt; 0 means 90 s, which outlasts a read that loads.
	Timeout time.Duration
	// Transport is nil for one that honours the proxy variables and keeps
	// enough connections for concurrent use.
	Transport http.RoundTripper
}

// sharedTransport stands in for http.DefaultTransport, which keeps only two
// idle connections to a host. It closes them before a server would.
var sharedTransport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	MaxIdleConnsPerHost: 128,
	IdleConnTimeout:     90 * time.Second,
}

// Client calls one recalc service.
type Client struct {
	cfg  Config
	http *http.Client
}

// New checks cfg. It makes no request.
func New(cfg Config) (*Client, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the server's URL must look like http://host:4003, with no query")
	}
	if err := limits.CheckDuration("Timeout", cfg.Timeout, time.Millisecond); err != nil {
		return nil, err
	}
	if err := limits.CheckDuration("RetryFor", cfg.RetryFor, time.Millisecond); err != nil && cfg.RetryFor != NoRetry && cfg.RetryFor != RetryForever {
		return nil, err
	}
	cfg.URL = strings.TrimRight(cfg.URL, "/")
	cfg.RetryFor = cmp.Or(cfg.RetryFor, 30*time.Second)
	if cfg.Transport == nil {
		cfg.Transport = sharedTransport
	}
	return &Client{cfg: cfg, http: &http.Client{
		Transport:     cfg.Transport,
		Timeout:       cmp.Or(cfg.Timeout, 90*time.Second),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Error is a refusal by the server, or by something in front of it.
type Error struct {
	// Status is the HTTP status.
	Status int
	// Code is empty when the reply did not come from recalc.
	Code    status.Code
	Message string
	// TraceID finds the request in the server's log.
	TraceID    string
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%s (HTTP %d)", e.Message, e.Status)
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Code)
}

// CodeOf returns the API's code for err, or "" if it has none.
func CodeOf(err error) status.Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

type request struct {
	method, path string
	body         any
	noCache      bool
}

// call sends req until it gets something other than a 503, and decodes the reply's data.
func (c *Client) call[T any](ctx context.Context, req request) (data T, err error) {
	err = c.retry(ctx, func() error { return c.send(ctx, req, &data) })
	return data, err
}

func (c *Client) retry(ctx context.Context, attempt func() error) error {
	pauses := sleep.Backoff(100*time.Millisecond, 3*time.Second)
	for {
		err := attempt()
		refusal, ok := errors.AsType[*Error](err)
		if !ok || refusal.Status != http.StatusServiceUnavailable {
			return err
		}
		// The pause comes on top of Retry-After, so that refused clients do not return together.
		wait := refusal.RetryAfter + pauses.NextBackOff()
		if pauses.GetElapsedTime()+wait > c.cfg.RetryFor {
			return err
		}
		if c.cfg.OnRetry != nil {
			c.cfg.OnRetry(refusal, wait)
		}
		if sleep.For(ctx, wait); ctx.Err() != nil {
			return fmt.Errorf("%w while retrying: %w", ctx.Err(), err)
		}
	}
}

// send makes one attempt and decodes the reply's data into the pointer data.
func (c *Client) send(ctx context.Context, req request, data any) error {
	body, err := c.fetch(ctx, req)
	if err != nil {
		return err
	}
	var reply struct{ Data json.RawMessage }
	if err = json.Unmarshal(body, &reply); err == nil {
		err = json.Unmarshal(reply.Data, data)
	}
	if err != nil {
		return fmt.Errorf("unexpected reply to %s %s; is this recalc's address? %w", req.method, req.path, err)
	}
	return nil
}

// fetch makes one attempt and returns the body of a 2xx reply.
func (c *Client) fetch(ctx context.Context, req request) ([]byte, error) {
	httpReq, err := c.build(ctx, req)
	if err != nil {
		return nil, err
	}
	resp, err := c.http.Do(httpReq)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("reading the reply to %s %s: %w", req.method, req.path, err)
	}
	if resp.StatusCode/100 != 2 {
		return nil, refusalIn(resp, body)
	}
	return body, nil
}

func (c *Client) build(ctx context.Context, req request) (*http.Request, error) {
	// The server would see another route, and its 404 would pass for an absent value.
	if path, _, _ := strings.Cut(req.path, "?"); strings.Contains(path+"/", "//") {
		return nil, errors.New("the aggregate's name or the id is empty")
	}
	var body []byte
	var err error
	if req.body != nil {
		if body, err = json.Marshal(req.body); err != nil {
			return nil, err
		}
	}
	token := c.cfg.Token
	if c.cfg.TokenSource != nil {
		if token, err = c.cfg.TokenSource(ctx); err != nil {
			return nil, fmt.Errorf("getting a token: %w", err)
		}
	}
	r, err := http.NewRequestWithContext(ctx, req.method, c.cfg.URL+req.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Every request is safe to repeat. This unsent header lets net/http do so when
	// it finds that a stopping replica has closed the connection.
	r.Header["Idempotency-Key"] = nil
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	if req.noCache || load.NoCache(ctx) {
		r.Header.Set("Cache-Control", "no-cache")
	}
	if id := traceid.From(ctx); id != "" {
		r.Header.Set(traceid.Header, id)
	}
	return r, nil
}

// WithTraceID returns a context whose requests carry id as their x-trace-id.
func WithTraceID(ctx context.Context, id string) context.Context {
	return traceid.With(ctx, id)
}

func refusalIn(resp *http.Response, body []byte) *Error {
	e := &Error{
		Status:  resp.StatusCode,
		Message: "the reply is not from recalc: " + http.StatusText(resp.StatusCode),
		TraceID: resp.Header.Get(traceid.Header),
	}
	var reply struct{ Error status.Failure }
	if json.Unmarshal(body, &reply) == nil && reply.Error.Code != "" {
		e.Code, e.Message = reply.Error.Code, reply.Error.Message
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	}
	return e
}
