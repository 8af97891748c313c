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
	zipped := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		endless(`{"data":[{"other":"`, repeating("a"))(meter{zip, &sent})
	}
	paged := func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		w.Header().Set("Link", fmt.Sprintf(`<?page=%d>; rel="next"`, page+1))
		fmt.Fprintf(meter{w, &sent}, `{"data":[{"stock":%d,"kind":"a"}]}`, page)
	}
	distinct := func(n int) string { return fmt.Sprintf(`{"stock":1,"kind":"%0200d"},`, n) }

	// Only the timeout ends some. The others meet a limit of size, and get the time to reach it.
	const timedOut, tooLarge = "504 UPSTREAM_TIMEOUT", "502 UPSTREAM_ERROR"
	timeouts := map[string]string{timedOut: "1s", tooLarge: "25s"}
	for _, tc := range []struct {
		name    string
		source  http.HandlerFunc
		outcome string
	}{
		{"silence", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, timedOut},
		{"rows", plain(endless(`{"data":[`, repeating(`{"stock":1,"kind":"a"},`))), timedOut},
		{"distinct values", plain(endless(`{"data":[`, distinct)), timedOut},
		{"pages", paged, timedOut},
		{"one string", plain(endless(`{"data":[{"kind":"`, repeating("a"))), tooLarge},
		{"one envelope", plain(endless(`{`, repeating(`"other":"`+strings.Repeat("a", 1000)+`",`))), tooLarge},
		{"one zipped string", zipped, tooLarge},
		{"nesting", plain(endless(`{"data":[{"other":`, repeating("["))), tooLarge},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var healed atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if healed.Load() {
					fmt.Fprint(w, `{"data":[{"stock":1,"kind":"a"}]}`)
				} else {
					tc.source(w, r)
				}
			}))
			t.Cleanup(server.Close)
			s := standalone(t)
			fleet := newFleet(t, s, "GOMEMLIMIT=400MiB") // as deployed, under a limit of 512
			fleet.Define(`
service: shop
aggregates:
  categoryStats:
    source: {url: "` + server.URL + `/{id}", rows: /data, timeout: ` + timeouts[tc.outcome] + `}
    load_timeout: ` + timeouts[tc.outcome] + `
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
			replies.expect(tc.outcome)
			require.Empty(t, s.Keys(testenv.EntryKey("*")))

			healed.Store(true)
			r.Accept(ids...)
			fleet.AwaitFresh(ids...)
			requirePeakBelow(t, r, 512)
		})
	}
}
