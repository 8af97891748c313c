package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// serveBytes answers each request with the text that reply makes of its id, and
// then hangs up if the text ends with a NUL. It counts the connections.
func serveBytes(t *testing.T, reply func(id string) string) (*Client, *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	var connections atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go func() {
				defer conn.Close()
				for reader, last := bufio.NewReader(conn), false; !last; {
					r, err := http.ReadRequest(reader)
					if err != nil {
						return
					}
					var text string
					text, last = strings.CutSuffix(reply(r.URL.Path[1:]), "\x00")
					_, _ = io.WriteString(conn, text)
				}
			}()
		}
	}()
	return connect(t, define(t, "http://"+listener.Addr().String(), `fields: raw, source: {url: "${URL}/{id}"}`)), &connections
}

func TestEachCallGetsItsOwnReply(t *testing.T) {
	const plain = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n[ID]"
	for reply, connections := range map[string]int64{
		plain: 1,
		"HTTP/1.1 103 Early Hints\r\n\r\n" + plain:                                    1,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n[ID]\r\n0\r\n\r\n": 1,
		plain + "\x00":                    3,
		"HTTP/1.0 200 OK\r\n\r\n[ID]\x00": 3,
	} {
		c, opened := serveBytes(t, func(id string) string { return strings.ReplaceAll(reply, "ID", id) })
		require.Equal(t, []string{"[1]", "[2]", "[3]"}, outcomes(t, c, "1", "2", "3"), reply)
		require.Equal(t, connections, opened.Load(), reply)
	}
}

func TestBrokenHTTPFails(t *testing.T) {
	for reply, want := range map[string]string{
		"\x00":               "without a reply",
		"SSH-2.0-server\r\n": "malformed HTTP",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n\x00":    "cut off",
		"HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", maxPlainHeaderBytes/5): "over 64 KiB",
	} {
		c, _ := serveBytes(t, func(string) string { return reply })
		requireOutcome(t, "error: "+want, outcomeOf(t, c, "1"))
	}
}

func TestAnIdleConnectionThatTheServerEndedFailsNoCall(t *testing.T) {
	for _, farewell := range []string{"", "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"} {
		calls := 0
		c, opened := serveBytes(t, func(id string) string {
			if calls++; calls == 2 {
				return farewell + "\x00"
			}
			return "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n" + id
		})
		require.Equal(t, []string{"1", "2", "3"}, outcomes(t, c, "1", "2", "3"))
		require.EqualValues(t, 2, opened.Load())
	}
}

func TestAHalfReadReplyLeavesNothingForTheNext(t *testing.T) {
	c, _ := serveBytes(t, func(id string) string {
		body := either(id == "1", "[?"+strings.Repeat("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n9", 10_000), id)
		return fmt.Sprint("HTTP/1.1 200 OK\r\nContent-Length: ", len(body), "\r\n\r\n", body)
	})
	got := outcomes(t, c, "1", "2")
	requireOutcome(t, "error: not valid JSON", got[0])
	require.Equal(t, "2", got[1])
}

// The variables are read once in a process, so the call is made by another.
func TestPlainHTTPGoesThroughAProxy(t *testing.T) {
	if os.Getenv("THROUGH_PROXY") != "" {
		require.Equal(t, `"http://source.invalid/x"`, outcomeOf(t, connect(t, define(t, "http://source.invalid", `fields: raw, source: {url: "${URL}/{id}"}`)), "x"))
		return
	}
	t.Parallel()
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%q", r.RequestURI) })
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"THROUGH_PROXY=1", "HTTP_PROXY=" + proxy}
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestAHostHeaderIsSent(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%q", r.Host) })
	require.Equal(t, `"orders.internal"`, outcomeOf(t, connect(t, define(t, base, `fields: raw, source: {url: "${URL}/{id}", headers: {Host: orders.internal}}`)), "x"))
}

func TestACancelledCallLeavesNoReplyForTheNext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	c, _ := serveBytes(t, func(id string) string {
		if id == "1" {
			cancel()
			<-release
		}
		return fmt.Sprint("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n", id)
	})
	require.ErrorIs(t, c.Load(ctx, []string{"1"})[0].Err, context.Canceled)
	close(release)
	require.Equal(t, "2", outcomeOf(t, c, "2"))
}
