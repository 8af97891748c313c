package source

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
)

func TestRefusalsAreClassified(t *testing.T) {
	const date = "Date: Wed, 21 Oct 2026 07:28:00 GMT" // 1792567680
	for _, c := range []struct {
		status  int
		headers string
		want    string
	}{
		{500, "", "the id's fault"},
		{403, "", "the id's fault"},
		{403, "X-RateLimit-Remaining: 12|X-RateLimit-Reset: 30", "the id's fault"},
		{401, "", "failing 0s"},
		{429, "", "throttled 0s"},
		{429, "Retry-After: 30", "throttled 30s"},
		{429, "Retry-After: 2.5", "throttled 2.5s"},
		{429, "Retry-After: 30, 30", "throttled 30s"},
		{429, "Retry-After: 1m30s", "throttled 1m30s"},
		{429, "Retry-After: Wed, 21 Oct 2026 07:28:30 GMT", "throttled 30s"},
		{429, "Retry-After: Wednesday, 21-Oct-26 07:28:30 GMT", "throttled 30s"},
		{429, "Retry-After: Wed Oct 21 07:28:30 2026", "throttled 30s"},
		{429, "Retry-After: Wed, 21 Oct 2026 09:28:30 +0200", "throttled 30s"},
		{429, "Retry-After: 2026-10-21T07:28:30Z", "throttled 30s"},
		{429, "Retry-After: 1792567710", "throttled 30s"},
		{429, "Retry-After: 1792567710000", "throttled 30s"},
		{429, "Retry-After: Wed, 21 Oct 2020 07:28:30 GMT", "throttled 0s"},
		{429, "Retry-After: 999999", "throttled 1h0m0s"},
		{429, "Retry-After: -5", "throttled 0s"},
		{429, "Retry-After: NaN", "throttled 0s"},
		{429, "Retry-After: soon", "throttled 0s"},
		{429, "Retry-After-Ms: 1500|Retry-After: 2", "throttled 1.5s"},
		{429, "RateLimit-Reset: 30", "throttled 30s"},
		{429, `RateLimit: "default";r=0;t=30`, "throttled 30s"},
		{429, "X-RateLimit-Remaining: 12|X-RateLimit-Reset: 3000", "throttled 0s"},
		{403, "X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1792567710", "throttled 30s"},
		{403, "Retry-After: 30", "throttled 30s"},
		{403, "Body: You have exceeded a secondary rate limit", "throttled 0s"},
	} {
		client := connect(t, summing(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			for header := range strings.SplitSeq(strings.Trim(date+"|"+c.headers, "|"), "|") {
				name, value, _ := strings.Cut(header, ": ")
				w.Header().Set(name, value)
			}
			http.Error(w, w.Header().Get("Body"), c.status)
		}), ""))
		got := "the id's fault"
		if r := load.RefusalOf(client.Load(t.Context(), []string{"x"})[0].Err); r.Excused {
			got = fmt.Sprint(either(r.Throttled, "throttled ", "failing "), r.Wait)
		}
		require.Equal(t, c.want, got, "%d %s", c.status, c.headers)
	}
}

func TestAThrottledLaterPageIsAskedForAgain(t *testing.T) {
	calls := 0
	c := connect(t, summing(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if calls++; calls%2 == 0 {
			w.Header().Set("Retry-After", "0.01")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		imitations["github"].answer(newTable(25, `"v":0.1`), w, r)
	}), ""))
	require.Equal(t, tenths(25), outcomeOf(t, c, "x"))
	require.Equal(t, 5, calls)
}
