package api

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func length(n int) string { return fmt.Sprint("Content-Length: ", n) }

func chunked(body string) string { return fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body) }

func TestABodyMayBeOneMiBAndNoMore(t *testing.T) {
	r := newRig(t, nil)
	largest := `{"ids":["a"]}` + strings.Repeat(" ", maxBodyBytes-13)
	assert.Equal(t, http.StatusAccepted, r.do(postSpend, largest).status)
	assert.Equal(t, http.StatusAccepted, r.dial(r.head(postSpend, "Transfer-Encoding: chunked")+chunked(largest)).reply().status)
	assert.Equal(t, http.StatusAccepted, r.do(postSpend, largest, "Expect: 100-continue").status)

	refused(t, r.do(postSpend, largest+" "), status.PayloadTooLarge, "1 MiB")
	refused(t, r.dial(r.head(postSpend, length(3*maxBodyBytes))+strings.Repeat(largest, 3)).reply(), status.PayloadTooLarge, "1 MiB")
	refused(t, r.dial(r.head(postSpend, "Transfer-Encoding: chunked")+chunked(largest+largest)).reply(), status.PayloadTooLarge, "1 MiB")
	r.awaitUsed(&r.server.limits.bodyBytes, 0)
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	r := newRig(t, nil)
	refused(t, r.dial(r.head(postSpend, length(1<<30))+"{").reply(), status.PayloadTooLarge, "")
	refused(t, r.dial(r.head("GET /metrics", length(1<<30))+"{").reply(), status.BadRequest, "no body")
	refused(t, r.dial(postSpend+" HTTP/1.1\r\nHost: recalc\r\n"+length(5000)+"\r\n\r\n{").reply(), status.Unauthenticated, "")
}

func TestABodyThatWasCutIsNotUsed(t *testing.T) {
	r := newRig(t, nil)
	s := r.dial(r.head(postSpend, length(50)) + `{"ids":["a"]}`)
	require.NoError(t, s.CloseWrite())
	refused(t, s.reply(), status.BadRequest, "whole")
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	r := newRig(t, nil)
	inner := r.head("POST" + spendQueue + "/pause")
	for _, first := range []string{
		r.head("POST /nothing", length(len(inner))) + inner,
		r.head("GET /health", length(len(inner))) + inner,
	} {
		s := r.dial(first + r.head("GET"+spendQueue))
		s.reply()
		assert.Contains(t, s.reply().body, `"paused":false`)
	}
	s := r.dial(r.head("POST /nothing", "Transfer-Encoding: chunked") + chunked(inner) + inner)
	s.reply()
	s.awaitClose()
}

func TestAChunkedBodyKeepsItsConnectionUnlessItHasTrailers(t *testing.T) {
	r := newRig(t, nil)
	request := r.head(postSpend, "Transfer-Encoding: chunked") + chunked(`{"ids":["a"]}`)
	s := r.dial(request + strings.TrimSuffix(request, "\r\n") + "Checksum: 1\r\n\r\n")
	assert.Equal(t, http.StatusAccepted, s.reply().status)
	assert.Equal(t, http.StatusAccepted, s.reply().status)
	s.awaitClose()
}

func TestWhatIsNotHTTPGetsTheEnvelopeAndIsClosed(t *testing.T) {
	r := newRig(t, nil)
	manyLines := strings.Repeat("a: b\r\n", maxHeaderLines) + "a: b"
	for text, code := range map[string]int{
		"hello\r\n\r\n":                                         http.StatusBadRequest,
		r.head(postSpend, length(1), length(2)):                 http.StatusBadRequest,
		r.head("GET /" + strings.Repeat("a", maxHeaderBytes)):   http.StatusRequestHeaderFieldsTooLarge,
		r.head("GET /health", manyLines):                        http.StatusRequestHeaderFieldsTooLarge,
		r.head("POST /v1/recalculations", manyLines, length(9)): http.StatusRequestHeaderFieldsTooLarge,
	} {
		s := r.dial(text)
		rep := s.reply()
		assert.Equal(t, code, rep.status)
		assert.Equal(t, status.BadRequest, rep.Error.Code)
		assert.NotEmpty(t, rep.header.Get("x-trace-id"))
		s.awaitClose()
	}
}

func TestAHangingSourceLeavesRoomForEverythingElse(t *testing.T) {
	r := newRig(t, nil, func(r *rig) { r.server.targets[spend].waiting.most = 2 })
	waiting := &r.server.targets[spend].waiting
	r.do(getSpend+"cached", "")
	leaver, stayer := r.dial(r.head(getSpend+"hang")), r.dial(r.head(getSpend+"hang"))
	r.awaitUsed(waiting, 2)

	refused(t, r.do(getSpend+"hang", ""), status.Overloaded, "")
	assert.Equal(t, http.StatusOK, r.do(getSpend+"cached", "").status)
	assert.Equal(t, http.StatusOK, r.do(getCategory+"cold", "").status)
	assert.Equal(t, http.StatusAccepted, r.do(postSpend, `{"ids":["a"]}`).status)

	leaver.Close()
	r.awaitUsed(waiting, 1)
	stayer.send(r.head("GET /ready")) // sent early, so the watch for a hang-up reads its first byte
	r.release()
	assert.Equal(t, http.StatusOK, stayer.reply().status, "one reader's leaving fails no other")
	assert.Contains(t, stayer.reply().body, "ready")
	assert.Zero(t, waiting.used.Load())
	assert.Contains(t, r.do("GET /metrics", "").body, `status="499"} 1`)
}

func TestEachKindOfRequestHasItsOwnShare(t *testing.T) {
	r := newRig(t, nil)
	l := &r.server.limits
	requests := map[*budget]func() reply{
		&l.reads:    func() reply { return r.do(getSpend+"a", "") },
		&l.enqueues: func() reply { return r.do(postSpend, `{"ids":["a"]}`) },
		&l.scrapes:  func() reply { return r.do("GET /metrics", "") },
		&l.waiting:  func() reply { return r.do(getSpend+"a", "", "Cache-Control: no-cache") },
		&l.control:  func() reply { return r.do("GET /v1/queues", "") },
		&l.chunked: func() reply {
			return r.dial(r.head(postSpend, "Transfer-Encoding: chunked") + chunked(`{"ids":["a"]}`)).reply()
		},
		&l.ids:        func() reply { return r.do(postSpend, `{"ids":["a"]}`) },
		&l.bodyBytes:  func() reply { return r.do(postSpend, `{"ids":["a"]}`+strings.Repeat(" ", smallBody)) },
		&l.replyBytes: func() reply { return r.do(getSpend+"large", "") },
	}
	for b, request := range requests {
		r.awaitUsed(b, 0)
		require.True(t, b.take(int(b.most)))
		refused(t, request(), status.Overloaded, "")
		assert.Equal(t, http.StatusOK, r.do("GET /ready", "").status)
		b.give(int(b.most))
		assert.Less(t, request().status, http.StatusMultipleChoices)
		r.awaitUsed(b, 0)
	}
}

func TestSlowClientsMakeRoomForNewOnes(t *testing.T) {
	r := newRig(t, nil, func(r *rig) { r.server.conns.most = 4 })
	reader := r.dial(r.head(getSpend + "hang"))
	r.awaitPhase(working, 1)
	oldest := r.dial("GET /hea")
	r.awaitPhase(receiving, 1)
	for range 20 {
		r.dial(r.head(postSpend, length(100)) + "{")
	}
	oldest.awaitClose()
	testenv.Await(t, "a new client to be served", func() bool {
		resp, err := r.client.Do(r.request(postSpend, `{"ids":["a"]}`))
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusAccepted
	})
	r.release()
	assert.Equal(t, http.StatusOK, reader.reply().status, "a request at work is never shed")
}

func TestEveryWaitForAClientHasALimit(t *testing.T) {
	r := newRig(t, nil, func(r *rig) {
		r.server.conns.transfer, r.server.conns.idle = 500*time.Millisecond, 600*time.Millisecond
	})
	reader := r.dial(r.head(getSpend + "hang"))
	r.awaitPhase(working, 1)
	rested := r.dial(r.head("GET /ready"))
	rested.reply()
	r.dial(strings.Repeat(r.head(getSpend+"large"), 200)) // and never reads
	for _, s := range []*socket{rested, r.dial(""), r.dial("GET /hea"), r.dial(r.head(postSpend, length(50_000)) + strings.Repeat(" ", 20_000))} {
		s.awaitClose()
	}
	testenv.Await(t, "only the reader to be left", func() bool { return r.server.conns.count() == 1 })
	assert.Zero(t, r.server.limits.bodyBytes.used.Load())
	assert.Zero(t, r.server.limits.replyBytes.used.Load())
	r.release()
	assert.Equal(t, http.StatusOK, reader.reply().status)
}

func TestUnfinishedHeadersHoldLittleMemory(t *testing.T) {
	const clients = 100
	r := newRig(t, nil)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	for range clients {
		r.dial("GET / HTTP/1.1\r\n" + strings.Repeat("a:\r\n", 4000))
	}
	r.awaitPhase(receiving, clients)
	assert.Less(t, (heap()-before)/clients, 100<<10)
}
