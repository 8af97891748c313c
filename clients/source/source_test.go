package source

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/definition"
)

const testSecret = "0123456789abcdef0123456789abcdef"

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func replying(body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Add(header[i], header[i+1])
		}
		fmt.Fprint(w, body)
	}
}

// define parses one aggregate, written as the inside of a flow mapping. ${URL} is base.
func define(t testing.TB, base, text string) *definition.Definition {
	t.Helper()
	file, err := definition.Parse("test.yaml", []byte("service: test\naggregates:\n  a: {"+text+"}"), func(name string) (string, bool) {
		return map[string]string{"URL": base, "SECRET": "hunter2"}[name], true
	})
	require.NoError(t, err)
	return file.Aggregates[0]
}

// summing counts and sums /v in the rows of /rows?id={id}, with further keys under source.
func summing(t testing.TB, base, keys string) *definition.Definition {
	t.Helper()
	return define(t, base, `source: {url: "${URL}/rows?id={id}", `+keys+`}, fields: {n: {op: count}, sum: {op: sum, of: /v}}`)
}

func connect(t testing.TB, def *definition.Definition, change ...func(*Config)) *Client {
	t.Helper()
	cfg := Config{Service: "test", JWTSecret: []byte(testSecret), Logger: slog.New(slog.DiscardHandler)}
	for _, f := range change {
		f(&cfg)
	}
	c, err := New(def, cfg)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

var stamp = regexp.MustCompile(`,"computedAt":"[^"]*"`)

// outcomeOf is id's value without its time, "absent", or "error: " and the error.
func outcomeOf(t testing.TB, c *Client, id string) string {
	return outcomes(t, c, id)[0]
}

func outcomes(t testing.TB, c *Client, ids ...string) (all []string) {
	for _, r := range c.Load(t.Context(), ids) {
		switch {
		case r.Err != nil:
			require.Nil(t, r.Value)
			all = append(all, "error: "+r.Err.Error())
		case r.Value == nil:
			all = append(all, "absent")
		default:
			all = append(all, stamp.ReplaceAllString(string(r.Value), ""))
		}
	}
	return all
}

// requireOutcome takes a want that starts with "error: " as a part of the message.
func requireOutcome(t testing.TB, want, got string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "error: "); fails && strings.HasPrefix(got, "error: ") {
		require.Contains(t, got, part)
	} else {
		require.Equal(t, want, got)
	}
}
