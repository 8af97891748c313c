package overload

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// More clients than the replica keeps connections for stop halfway, and stay.
func TestThousandsOfSlowClients(t *testing.T) {
	const clients, mostConnections = 6000, 4096
	for name, sent := range map[string]func(r *testenv.Replica) string{
		"silent":          func(*testenv.Replica) string { return "" },
		"in the headers":  func(*testenv.Replica) string { return "GET /health HTTP/1.1\r\nX-Long: " + strings.Repeat("a", 15_000) },
		"in a small body": func(r *testenv.Replica) string { return enqueueHead(r, "Content-Length: 100") + `{"categoryIds":[` },
		"in a large body": func(r *testenv.Replica) string {
			return enqueueHead(r, "Content-Length: 1000000") + strings.Repeat(" ", 30_000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := newFleet(t, standalone(t))
			r := fleet.Start()
			before, text := r.Usage(), sent(r)
			conns := make([]net.Conn, clients)
			for i := range conns {
				conns[i] = dial(t, r)
				_, _ = io.WriteString(conns[i], text) // the replica may have refused it already
			}

			replies := newTally(t)
			for _, id := range testenv.IDs("prompt", 50) {
				replies.add(r.Enqueue(id))
				replies.add(r.Read(id))
			}
			replies.expect("202", "200")
			during := r.Usage()
			t.Logf("%d of %d connections are kept", during.Connections, clients)
			require.LessOrEqual(t, during.Connections, mostConnections+1)

			for _, conn := range conns {
				conn.Close()
			}
			freed := testenv.Await(t, "their goroutines to end", func() bool { return r.Usage().Goroutines < before.Goroutines+50 })
			t.Logf("their goroutines ended %s after they left", freed.Round(time.Millisecond))
			requireRecovery(t, fleet, r)
			requirePeakBelow(t, r, 400)
		})
	}
}

// Each asks for many copies of a large value, and reads none of them.
func TestClientsThatNeverRead(t *testing.T) {
	const clients, requests = 100, 24
	s := standalone(t)
	fleet := newFleet(t, s)
	r := fleet.Start()
	large := `{"text":"` + strings.Repeat("a", 250_000) + `"}`
	require.NoError(t, s.Client.Set(t.Context(), testenv.EntryKey("large"), large, 0).Err())

	request := "GET /v1/category-stats/large HTTP/1.1\r\nHost: recalc\r\nAuthorization: Bearer " + r.Token + "\r\n\r\n"
	conns := make([]net.Conn, clients)
	for i := range conns {
		conns[i] = dial(t, r)
		require.NoError(t, conns[i].(*net.TCPConn).SetReadBuffer(4096))
		_, err := io.WriteString(conns[i], strings.Repeat(request, requests))
		require.NoError(t, err)
	}
	var served int64
	testenv.Await(t, "the sockets to fill", func() bool {
		time.Sleep(300 * time.Millisecond)
		var health status.Health
		require.NoError(t, json.Unmarshal(r.Do(http.MethodGet, "/health", nil).Data, &health))
		before := served
		served = health.Cache.Hits
		return served >= clients && served == before
	})
	t.Logf("%d MB were asked for", clients*requests*len(large)>>20)
	requireRecovery(t, fleet, r)

	for _, conn := range conns {
		conn.Close()
	}
	testenv.Await(t, "the large value to be served again", func() bool { return len(r.Read("large").Data) == len(large) })
	requirePeakBelow(t, r, 250)
}
