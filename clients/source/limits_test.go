package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// endless sends head, and then part until the caller hangs up.
func endless(head, part string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		block := bytes.Repeat([]byte(part), 4096)
		for _, err := io.WriteString(w, head); err == nil; {
			_, err = w.Write(block)
		}
	}
}

func TestASourceWithoutEndIsCutOff(t *testing.T) {
	pages := 0
	for want, handler := range map[string]http.HandlerFunc{
		"the source sent over 20 MiB": endless(`{"d":[`, `{"v":1},`),
		"sent over 20 MiB":            endless(`{"d":[]}`, " "),
		"one row, or what surrounds":  endless(`{"d":[{"v":"`, "x"),
		"what surrounds the rows":     endless(`{`, `"padding":"0123456789",`),
		"nests over 1000":             endless(`{"d":[`, `{"v":`),
		"over 50 pages": func(w http.ResponseWriter, _ *http.Request) {
			pages++
			fmt.Fprintf(w, `{"d":[],"next":"?%d"}`, pages)
		},
		"redirects over 5": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) },
		"answered 500": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			endless("", "x")(w, r)
		},
	} {
		c := connect(t, summing(t, serve(t, handler), "rows: /d, paging: {next: /next}"))
		c.source.limits.bytes, c.source.limits.pages = 20<<20, 50
		requireOutcome(t, "error: "+want, outcomeOf(t, c, "x"))
	}
}

func TestPackedRepliesCountAtTheirFullSize(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, `[{"v":0.1}`, strings.Repeat(" ", 2<<20), "]")
	require.NoError(t, packer.Close())
	c := connect(t, summing(t, serve(t, replying(packed.String(), "Content-Encoding", "gzip")), ""))
	require.Equal(t, tenths(1), outcomeOf(t, c, "x"))
	c.source.limits.bytes = 1 << 20
	requireOutcome(t, "error: over 1 MiB", outcomeOf(t, c, "x"))
}

func TestTheTimeoutCoversTheBody(t *testing.T) {
	for _, head := range []string{"", `[{"v":1}`, `[{"v":1}]`} {
		c := connect(t, summing(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if head != "" {
				fmt.Fprint(w, head)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		}), "timeout: 50ms"))
		err := c.Load(t.Context(), []string{"x"})[0].Err
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "timeout of 50ms")
	}
}

func TestABodyShorterThanItsLengthFails(t *testing.T) {
	c := connect(t, summing(t, serve(t, replying(`[{"v":1}]`, "Content-Length", "100")), ""))
	requireOutcome(t, "error: cut off", outcomeOf(t, c, "x"))
}

func TestMemoryDoesNotGrowWithRowsThatHaveNoID(t *testing.T) {
	var block []byte
	for id := range 20_000 {
		block = fmt.Appendf(block, `{"ref":"p-%06d","v":0.1,"name":"a name"},`, id)
	}
	parts := []io.Reader{strings.NewReader("[")}
	for range 50 {
		parts = append(parts, bytes.NewReader(block))
	}
	reply := io.MultiReader(append(parts, strings.NewReader(`{"v":9007199254740993}]`))...)
	c := connect(t, summing(t, "http://source.invalid", ""), answering(func(*http.Request) io.Reader { return reply }))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.Equal(t, `{"id":"x","n":1000001,"sum":9007199254840993}`, outcomeOf(t, c, "x"))
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2<<20))
}
