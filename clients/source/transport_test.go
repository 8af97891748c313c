package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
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
		"\x00":               "EOF",
		"SSH-2.0-server\r\n": "malformed HTTP",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n\x00": "cut off",
		"HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", maxHeaderBytes/5):   "GET /1",
	} {
		c, _ := serveBytes(t, func(string) string { return reply })
		requireOutcome(t, "error: "+want, outcomeOf(t, c, "1"))
	}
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
