package api

import (
	"bytes"
	"runtime"
	"testing"
	"time"

	"github.com/recalc/recalc/internal/testenv"
)

// benchmark sends one request again and again over about 64 connections, to a
// server on a real store. The client costs little and allocates nothing.
func benchmark(b *testing.B, line, body, want string) {
	r := newRig(b, testenv.Real(b).Open(b))
	request := []byte(r.head(line, "Content-Type: application/json", length(len(body))) + body)
	b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		s, reply := r.dial(""), make([]byte, 4096)
		err := s.SetDeadline(time.Time{})
		for err == nil && pb.Next() {
			n := 0
			if _, err = s.Write(request); err == nil {
				n, err = s.Read(reply) // a small reply is one segment
			}
			if !bytes.HasPrefix(reply[:n], []byte(want)) {
				b.Errorf("got %q, %v", reply[:n], err)
				return
			}
		}
	})
}

func BenchmarkEnqueueOneID(b *testing.B) {
	benchmark(b, postCategories, `{"categoryIds":["widgets"]}`, "HTTP/1.1 202")
}

func BenchmarkEnqueue100IDs(b *testing.B) {
	benchmark(b, postCategories, idsBody("categoryIds", testenv.IDs("category", 100)), "HTTP/1.1 202")
}

func BenchmarkCachedRead(b *testing.B) { benchmark(b, getCategory+"widgets", "", "HTTP/1.1 200") }
