package source

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// products returns a reply of rows from and up, about 150 bytes each, dealt out to the ids.
func products(from, rows int, ids []string, envelope string) []byte {
	b := []byte(`{"data":[`)
	for n := from; n < from+rows; n++ {
		b = fmt.Appendf(b, `{"id":"p-%06d","name":"Product number %d","category":%q,"brand":"brand-%d","price":%v,"stock":%d,"updatedAt":"2026-03-01T12:00:00.000Z"},`,
			n, n, ids[n%len(ids)], n%12, float64(n*7919%50000)/100, n*31%200)
	}
	return append(bytes.TrimSuffix(b, []byte(",")), `],"error":null`+envelope+`}`...)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// answering replaces the network with a function.
func answering(body func(*http.Request) io.Reader) func(*Config) {
	return func(cfg *Config) {
		cfg.Transport = func(http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body(r)), Request: r}, nil
			})
		}
	}
}

const (
	benchSource = `source: {url: "${URL}/products?category={id}", auth: service-jwt, rows: /data`
	benchFields = `}, fields: {n: {op: count}, stock: {op: sum, of: /stock}, price: {op: avg, of: /price, round: 2}}`
)

// BenchmarkLoad is a whole load but for the network.
func BenchmarkLoad(b *testing.B) {
	for _, kind := range []struct {
		name, text  string
		ids, pages  int
		small, many int
	}{
		{"plain", benchSource + benchFields, 1, 1, 20, 5000},
		{"paged", benchSource + `, paging: {next: /next}` + benchFields, 1, 10, 20, 5000},
		{"grouped", benchSource + `}, fields: {stock: {op: sum, of: /stock, by: /brand}, top: {op: max, of: /price, where: {/brand: brand-3}}}`, 1, 1, 20, 5000},
		{"raw", benchSource + `}, fields: raw`, 1, 1, 20, 1500},
		{"bulk", `source: {url: "${URL}/products?category={ids}", rows: /data, bulk: {id: /category}` + benchFields, 100, 1, 200, 5000},
	} {
		for _, rows := range []int{kind.small, kind.many} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, rows), func(b *testing.B) {
				ids := make([]string, kind.ids)
				for i := range ids {
					ids[i] = fmt.Sprint("category-", i)
				}
				pages, size := map[string][]byte{}, 0
				for n, query := 1, "category"; n <= kind.pages; n++ {
					next := ""
					if n < kind.pages {
						next = fmt.Sprintf(`,"next":"/products?page=%03d"`, n)
					}
					pages[query] = products((n-1)*rows/kind.pages, rows/kind.pages, ids, next)
					size, query = size+len(pages[query]), fmt.Sprintf("page=%03d", n)
				}
				c := connect(b, define(b, "http://source.invalid", kind.text), answering(func(r *http.Request) io.Reader {
					return bytes.NewReader(pages[r.URL.RawQuery[:len("category")]])
				}))
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					if r := c.Load(b.Context(), ids)[0]; r.Value == nil {
						b.Fatal(r.Err)
					}
				}
			})
		}
	}
}

// BenchmarkLoopback is a load over HTTP. The server's work counts too.
func BenchmarkLoopback(b *testing.B) {
	for _, rows := range []int{20, 5000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			ids := []string{"category-0"}
			reply := products(0, rows, ids, "")
			c := connect(b, define(b, serve(b, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
				_, _ = w.Write(reply)
			}), benchSource+benchFields))
			b.SetBytes(int64(len(reply)))
			b.ReportAllocs()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if r := c.Load(b.Context(), ids)[0]; r.Value == nil {
						b.Error(r.Err)
					}
				}
			})
		})
	}
}

// BenchmarkEncodingJSON is the standard library on the job of BenchmarkLoad/plain/5000, in floats.
func BenchmarkEncodingJSON(b *testing.B) {
	reply := products(0, 5000, []string{"category-0"}, "")
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		var decoded struct {
			Data []struct{ Price, Stock float64 }
		}
		require.NoError(b, json.Unmarshal(reply, &decoded))
		var price, stock float64
		for _, row := range decoded.Data {
			price, stock = price+row.Price, stock+row.Stock
		}
		require.Positive(b, price*stock)
	}
}
