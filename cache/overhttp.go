package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/recalc/recalc/internal/load"
)

// maxReplyBytes is far above any value that is worth a cache.
const maxReplyBytes = 32 << 20

// Endpoint is where an owner serves its entities.
type Endpoint struct {
	// URL has {id} in its path or query: http://users-service/v1/users/{id}.
	URL string
	// Bare says that the reply is the value itself, and not {"data": value}.
	Bare bool
	// Transport, if set, adds the consumer's own credentials. It must not add the
	// caller's, since an answer is shared.
	Transport http.RoundTripper
}

// OverHTTP returns the Source that asks an owner with a GET, passing on no-cache
// and the trace id. A 404 is an absence, unless it shows that the path is unknown.
// Any other reply but a 200 with a value is a failure. Redirects are not followed.
func OverHTTP[T any](e Endpoint) (Source[T], error) {
	// url.Parse refuses braces in a host, so no id can pick the server.
	u, err := url.Parse(e.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || !strings.Contains(u.Path+u.RawQuery, "{id}") {
		return Source[T]{}, errors.New("cache: the owner's URL must look like http://users-service/v1/users/{id}, with {id} in its path or query")
	}
	codec, err := load.NewCodec[T]()
	if err != nil {
		return Source[T]{}, err
	}
	owner := &httpOwner{Endpoint: e, client: &http.Client{
		Transport:     Transport(e.Transport),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return Source[T]{Load: func(ctx context.Context, id string) (value T, err error) {
		if id == "" || id == "." || id == ".." {
			return value, ErrNotFound // the URL would name another resource
		}
		text, err := owner.get(ctx, id)
		if err == nil {
			value, err = codec.Decode(text)
		}
		if err == nil {
			owner.routed.Store(true)
		} else if !errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("ask the owner at %s: %w", u.Host, err)
		}
		return value, err
	}}, nil
}

type httpOwner struct {
	Endpoint
	client *http.Client
	// routed is set once the server has shown that it knows the URL's path.
	routed atomic.Bool
}

// stockNotFound matches what routers and proxies answer for a path that they do
// not know: net/http, a web page, Express and Nest, Fastify, FastAPI, Spring,
// Kong, recalc and ingress-nginx.
var stockNotFound = regexp.MustCompile(`(?i)^404 page not found|^\s*<(!doctype|html)|Cannot GET /|Route GET:|^\{"detail": ?"Not Found"\}|No (static resource|endpoint GET)|no (such )?route|no aggregate is named|^default backend`)

// knowsPath reports whether a stock 404 came from the path's own handler, as
// http.NotFound's does. A server that has the route names its methods to OPTIONS.
func (e *httpOwner) knowsPath(ctx context.Context, id string) bool {
	if !e.routed.Load() {
		if reply, err := e.send(ctx, http.MethodOptions, id); err == nil {
			reply.Body.Close()
			if reply.StatusCode != http.StatusNotFound && strings.Contains(strings.Join(reply.Header["Allow"], ","), http.MethodGet) {
				e.routed.Store(true)
			}
		}
	}
	return e.routed.Load()
}

func (e *httpOwner) send(ctx context.Context, method, id string) (*http.Response, error) {
	escaped := strings.ReplaceAll(url.QueryEscape(id), "+", "%20") // right in a path and in a query
	req, err := http.NewRequestWithContext(ctx, method, strings.ReplaceAll(e.URL, "{id}", escaped), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	reply, err := e.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the URL, whose query may hold a key
	}
	return reply, err
}

func (e *httpOwner) get(ctx context.Context, id string) ([]byte, error) {
	reply, err := e.send(ctx, http.MethodGet, id)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes+1))
	switch {
	case reply.StatusCode == http.StatusNotFound && stockNotFound.Match(body[:min(len(body), 1<<10)]) && !e.knowsPath(ctx, id):
		return nil, errors.New("its 404 is a router's, for a path that it does not know; check Endpoint.URL, or give the owner's 404 a body of its own")
	case reply.StatusCode == http.StatusNotFound:
		return nil, ErrNotFound
	case reply.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answered %d", reply.StatusCode)
	case err != nil:
		return nil, err
	case len(body) > maxReplyBytes:
		return nil, fmt.Errorf("the reply is over %d MiB", maxReplyBytes>>20)
	case e.Bare && strings.TrimSpace(string(body)) == "null":
		return nil, errors.New("the reply has no value")
	case e.Bare:
		return body, nil
	}
	var envelope struct{ Data, Error json.RawMessage }
	if err := json.Unmarshal(body, &envelope); err != nil {
		return nil, fmt.Errorf(`the reply is not {"data": …}: %w`, err)
	}
	given := func(field json.RawMessage) bool { return field != nil && string(field) != "null" }
	if given(envelope.Error) {
		return nil, errors.New("the reply reports an error")
	}
	if !given(envelope.Data) {
		return nil, errors.New(`the reply has no "data"; set Endpoint.Bare if it is the value itself`)
	}
	return envelope.Data, nil
}
