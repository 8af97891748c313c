package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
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

// OverHTTP returns the Source that asks an owner with a GET, passing on no-cache.
// A 404 is an absence, and any other reply but a 200 with a value is a failure.
// Redirects are not followed.
func OverHTTP[T any](e Endpoint) (Source[T], error) {
	// url.Parse refuses braces in a host, so no id can pick the server.
	u, err := url.Parse(e.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || !strings.Contains(u.Path+u.RawQuery, "{id}") {
		return Source[T]{}, errors.New("cache: the owner's URL must look like http://users-service/v1/users/{id}, with {id} in its path or query")
	}
	client := &http.Client{
		Transport:     Transport(e.Transport),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return Source[T]{Load: func(ctx context.Context, id string) (value T, err error) {
		if id == "" || id == "." || id == ".." {
			return value, ErrNotFound // the URL would name another resource
		}
		text, err := e.get(ctx, client, id)
		if err == nil {
			err = json.Unmarshal(text, &value)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("ask the owner at %s: %w", u.Host, err)
		}
		return value, err
	}}, nil
}

func (e Endpoint) get(ctx context.Context, client *http.Client, id string) ([]byte, error) {
	escaped := strings.ReplaceAll(url.QueryEscape(id), "+", "%20") // right in a path and in a query
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.ReplaceAll(e.URL, "{id}", escaped), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	reply, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the URL, whose query may hold a key
	} else if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes+1))
	switch {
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
