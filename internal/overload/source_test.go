package overload

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// endless writes opening and then pieces, until the replica hangs up.
func endless(opening string, piece func(n int) string) func(io.Writer) {
	return func(w io.Writer) {
		_, err := io.WriteString(w, opening)
		for n := 0; err == nil; n++ {
			_, err = io.WriteString(w, piece(n))
		}
	}
}

func repeating(text string) func(int) string {
	piece := strings.Repeat(text, 1<<16/len(text))
	return func(int) string { return piece }
}

// meter counts what is written through it.
type meter struct {
	io.Writer
	bytes *atomic.Int64
}

func (m meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return m.Writer.Write(p)
}

func TestSourceThatNeverEnds(t *testing.T) {
	const readers = 64
	var sent atomic.Int64
	plain := func(write func(io.Writer)) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { write(meter{w, &sent}) }
	}
	sources := map[string]http.HandlerFunc{
		"silence": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"rows":    plain(endless(`{"data":[`, repeating(`{"stock":1,"kind":"a"},`))),
		"spaces":  plain(endless(`{"data":[`, repeating(" "))),
		"string":  plain(endless(`{"data":[{"kind":"`, repeating("a"))),
		"name":    plain(endless(`{"data":[{"`, repeating("a"))),
		"number":  plain(endless(`{"data":[{"stock":`, repeating("1"))),
		"nesting": plain(endless(`{"data":[{"other":`, repeating("["))),
		"distinct": plain(endless(`{"data":[`, func(n int) string {
			return fmt.Sprintf(`{"stock":1,"kind":"%0200d"},`, n)
		})),
		"gzip": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			endless(`{"data":[{"other":"`, repeating("a"))(meter{zipped, &sent})
		},
		"pages": func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.URL.Query().Get("page"))
			w.Header().Set("Link", fmt.Sprintf(`<?page=%d>; rel="next"`, page+1))
			fmt.Fprintf(meter{w, &sent}, `{"data":[{"stock":%d,"kind":"a"}]}`, page)
		},
	}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			var healed atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if healed.Load() {
					fmt.Fprint(w, `{"data":[{"stock":1,"kind":"a"}]}`)
				} else {
					source(w, r)
				}
			}))
			t.Cleanup(server.Close)
			s := standalone(t)
			fleet := newFleet(t, s)
			fleet.Define(`
service: shop
aggregates:
  categoryStats:
    source: {url: "` + server.URL + `/{id}", rows: /data, timeout: 700ms, load_timeout: 1s}
    fields: {totalStock: {op: sum, of: /stock}, kinds: {op: distinct, of: /kind}}
`)
			r := fleet.Start()

			sent.Store(0)
			replies, ids := newTally(t), testenv.IDs("read", readers)
			inParallel(readers, readers, func(i int) {
				if reply := replies.add(r.Read(ids[i])); i == 0 {
					t.Log(reply)
				}
			})
			t.Logf("the source sent %d MB", sent.Load()>>20)
			replies.allow("502 UPSTREAM_ERROR", "504 UPSTREAM_TIMEOUT")
			require.Empty(t, s.Keys(testenv.EntryKey("*")))

			healed.Store(true)
			r.Accept(ids...)
			fleet.AwaitFresh(ids...)
			requirePeakBelow(t, r, 600)
		})
	}
}
