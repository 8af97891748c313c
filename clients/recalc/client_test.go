package recalc_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// script is a server without a socket, so that synctest can skip the waits.
type script func(w http.ResponseWriter, r *http.Request)

func (s script) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s(w, r)
	return w.Result(), nil
}

func scripted(t *testing.T, cfg recalc.Config, s script) *recalc.Client {
	cfg.URL, cfg.Transport = "http://recalc.test/prefix/", s
	c, err := recalc.New(cfg)
	require.NoError(t, err)
	return c
}

func accept(w http.ResponseWriter, queued int) {
	w.WriteHeader(http.StatusAccepted)
	fmt.Fprintf(w, `{"data":{"queued":%d,"scheduled":false},"error":null}`, queued)
}

func refuse(w http.ResponseWriter, httpStatus int, code status.Code) {
	w.Header().Set("Retry-After", "2")
	w.Header().Set("X-Trace-Id", "t-1")
	w.WriteHeader(httpStatus)
	fmt.Fprintf(w, `{"data":null,"error":{"code":%q,"message":"why"}}`, code)
}

func idsIn(r *http.Request) []string {
	var body struct{ IDs, CategoryIDs []string }
	_ = json.NewDecoder(r.Body).Decode(&body) // no ids fail the test
	return append(body.IDs, body.CategoryIDs...)
}

func TestLongListsAreSplitInOrder(t *testing.T) {
	var sizes []int
	var got []string
	c := scripted(t, recalc.Config{}, func(w http.ResponseWriter, r *http.Request) {
		ids := idsIn(r)
		sizes, got = append(sizes, len(ids)), append(got, ids...)
		accept(w, len(ids))
	})
	ids := testenv.IDs("c", 2250)
	accepted, err := c.Enqueue(t.Context(), "spend", ids...)
	require.NoError(t, err)
	assert.Equal(t, 2250, accepted.Queued)
	assert.Equal(t, ids, got)

	_, err = c.EnqueueCategories(t.Context(), ids[:101]...)
	require.NoError(t, err)
	_, err = c.Enqueue(t.Context(), "spend")
	require.NoError(t, err)
	assert.Equal(t, []int{1000, 1000, 250, 100, 1}, sizes)
}

func TestA503IsRetriedWithBackoffUntilPatienceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []time.Duration
		cfg := recalc.Config{OnRetry: func(_ *recalc.Error, wait time.Duration) { waits = append(waits, wait) }}
		c := scripted(t, cfg, func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, status.CacheUnavailable) })
		began := time.Now()
		_, err := c.Enqueue(t.Context(), "spend", "a")
		assert.Equal(t, &recalc.Error{Status: 503, Code: status.CacheUnavailable, Message: "why", TraceID: "t-1", RetryAfter: 2 * time.Second}, err)
		assert.InDelta(t, 26.5, time.Since(began).Seconds(), 3.5)
		assert.Greater(t, waits[0], 2*time.Second)
		assert.Greater(t, waits[len(waits)-1], waits[0])
	})
}

func TestRetryingEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := scripted(t, recalc.Config{RetryFor: recalc.RetryForever}, func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, status.QueueFull) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := c.Enqueue(ctx, "spend", "a")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, status.QueueFull, recalc.CodeOf(err))
	})
}

func TestAListGetsThroughAQueueSmallerThanOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		c := scripted(t, recalc.Config{}, func(w http.ResponseWriter, r *http.Request) {
			if ids := idsIn(r); len(ids) > 100 {
				refuse(w, 503, status.QueueFull)
			} else {
				got = append(got, ids...)
				accept(w, len(ids))
			}
		})
		ids := testenv.IDs("c", 1500)
		_, err := c.Enqueue(t.Context(), "spend", ids...)
		require.NoError(t, err)
		assert.Equal(t, ids, got)
	})
}

func TestARequestThatCanNeverFitIsSplitWithoutWaiting(t *testing.T) {
	var sizes []int
	c := scripted(t, recalc.Config{RetryFor: recalc.NoRetry}, func(w http.ResponseWriter, r *http.Request) {
		ids := idsIn(r)
		if sizes = append(sizes, len(ids)); len(ids) > 60 {
			refuse(w, 413, status.PayloadTooLarge)
		} else {
			accept(w, len(ids))
		}
	})
	accepted, err := c.Enqueue(t.Context(), "spend", testenv.IDs("c", 202)...)
	require.NoError(t, err)
	assert.Equal(t, 202, accepted.Queued)
	assert.Equal(t, []int{202, 101, 51, 51, 51, 49}, sizes)
}

func TestOtherRefusalsAreFinalAndSayHowFarTheListGot(t *testing.T) {
	for httpStatus, retryFor := range map[int]time.Duration{400: 0, 401: 0, 502: 0, 503: recalc.NoRetry} {
		calls := 0
		c := scripted(t, recalc.Config{RetryFor: retryFor}, func(w http.ResponseWriter, _ *http.Request) {
			if calls++; calls == 1 {
				accept(w, 7)
			} else {
				refuse(w, httpStatus, "CODE")
			}
		})
		accepted, err := c.Enqueue(t.Context(), "spend", testenv.IDs("c", 2500)...)
		partial, ok := errors.AsType[*recalc.PartialError](err)
		require.True(t, ok, err)
		assert.Equal(t, []int{1000, 7, 2}, []int{partial.Sent, accepted.Queued, calls})
		assert.EqualValues(t, "CODE", recalc.CodeOf(err))
	}
}

func TestARequestCarriesTheIDTokenAndTraceID(t *testing.T) {
	var got *http.Request
	cfg := recalc.Config{TokenSource: func(context.Context) (string, error) { return "fresh", nil }}
	c := scripted(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		got = r
		io.WriteString(w, `{"data":{"n":9007199254740993.10},"error":null}`) //nolint:errcheck // A recorder takes all.
	})
	value, err := c.GetFresh(recalc.WithTraceID(t.Context(), "t-2"), "spend", "a/b?c")
	require.NoError(t, err)
	assert.Equal(t, `{"n":9007199254740993.10}`, string(value))
	assert.Equal(t, "/prefix/v1/aggregates/spend/values/a%2Fb%3Fc", got.URL.RequestURI())
	for name, want := range map[string]string{"Authorization": "Bearer fresh", "X-Trace-Id": "t-2", "Cache-Control": "no-cache"} {
		assert.Equal(t, want, got.Header.Get(name))
	}
	for ctx, want := range map[context.Context]string{t.Context(): "", cache.WithNoCache(t.Context()): "no-cache"} {
		_, err = c.Get(ctx, "spend", "a")
		require.NoError(t, err)
		assert.Equal(t, want, got.Header.Get("Cache-Control"))
	}
	_, err = c.Get(t.Context(), "spend", "")
	assert.ErrorContains(t, err, "empty")
}

func TestAnotherServersReplyIsNeverASuccess(t *testing.T) {
	for want, s := range map[string]script{
		"is this recalc's address": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"unexpected reply":         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"ok":true}`) },
		"(HTTP 404)":               http.NotFound,
		"(HTTP 307)":               http.RedirectHandler("http://elsewhere.test/", http.StatusTemporaryRedirect).ServeHTTP,
	} {
		_, err := scripted(t, recalc.Config{}, s).Enqueue(t.Context(), "spend", "a")
		assert.ErrorContains(t, err, want)
		assert.Empty(t, recalc.CodeOf(err))
	}
}

func TestAnEnqueueSurvivesAConnectionThatWasClosedUnderIt(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		accept(w, len(idsIn(r)))
	}))
	defer server.Close()
	c, err := recalc.New(recalc.Config{URL: server.URL})
	require.NoError(t, err)
	accepted, err := c.Enqueue(t.Context(), "spend", testenv.IDs("c", 1001)...)
	require.NoError(t, err)
	assert.Equal(t, 1001, accepted.Queued)
}

func TestABadURLIsRefusedWithoutShowingIt(t *testing.T) {
	for _, url := range []string{"", "recalc:4003", "redis://:hunter2@host", "http://host/?key=hunter2"} {
		_, err := recalc.New(recalc.Config{URL: url})
		require.ErrorContains(t, err, "http://host:4003")
		assert.False(t, strings.Contains(err.Error(), "hunter2"))
	}
}

func TestADurationWithoutItsUnitIsRefused(t *testing.T) {
	for name, cfg := range map[string]recalc.Config{"Timeout": {Timeout: 250}, "RetryFor": {RetryFor: 30}} {
		cfg.URL = "http://recalc.test"
		_, err := recalc.New(cfg)
		require.ErrorContains(t, err, name)
	}
}
