package overload

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

// exchange sends head and then piece, if any, without end, while it waits for the reply.
func exchange(conn net.Conn, head, piece string) (reply testenv.Reply, message string) {
	defer conn.Close()
	began := time.Now()
	go func() {
		_, err := io.WriteString(conn, head)
		for piece != "" && err == nil {
			_, err = io.WriteString(conn, piece)
		}
	}()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return testenv.Reply{Err: err}, ""
	}
	defer resp.Body.Close()
	var envelope struct{ Error status.Failure }
	err = json.NewDecoder(resp.Body).Decode(&envelope)
	return testenv.Reply{Status: resp.StatusCode, Header: resp.Header, Code: string(envelope.Error.Code), Err: err, Took: time.Since(began)}, envelope.Error.Message
}

func TestOversizedAndNestedRequests(t *testing.T) {
	const clients = 50
	fleet := newFleet(t, standalone(t))
	r := fleet.Start()
	whole := func(body string) string { return enqueueHead(r, fmt.Sprint("Content-Length: ", len(body))) + body }
	spaces := strings.Repeat(" ", 1<<16)

	for _, tc := range []struct {
		name, head, piece string
		outcome, says     string
	}{
		{"a declared gigabyte", enqueueHead(r, "Content-Length: 1073741824"), spaces, "413 PAYLOAD_TOO_LARGE", "1 MiB"},
		{"endless chunks", enqueueHead(r, "Transfer-Encoding: chunked"), "10000\r\n" + spaces + "\r\n", "413 PAYLOAD_TOO_LARGE", "1 MiB"},
		{"one endless chunk", enqueueHead(r, "Transfer-Encoding: chunked") + "3fffffff\r\n", spaces, "413 PAYLOAD_TOO_LARGE", "1 MiB"},
		{"a million brackets", whole(`{"other":` + strings.Repeat("[", 1e6)), "", "400 BAD_REQUEST", "nested"},
		{"nested ids", whole(`{"categoryIds":` + strings.Repeat("[", 1e6)), "", "400 BAD_REQUEST", "categoryIds[0]"},
		{"half a million ids", whole(`{"categoryIds":[` + strings.Repeat("1,", 5e5) + `1]}`), "", "400 BAD_REQUEST", "1 to 100"},
		{"an id of a megabyte", whole(`{"categoryIds":["` + strings.Repeat("a", 1e6) + `"]}`), "", "400 BAD_REQUEST", "1 to 64"},
		{"endless headers", "GET /health HTTP/1.1\r\nHost: recalc\r\n", strings.Repeat("A: b\r\n", 1000), "431 BAD_REQUEST", "16 KiB"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			reply, message := exchange(dial(t, r), tc.head, tc.piece)
			require.Contains(t, message, tc.says, reply)
			require.Less(t, len(message), 400)

			replies, conns := newTally(t), make([]net.Conn, clients)
			for i := range conns {
				conns[i] = dial(t, r)
			}
			replies.add(reply)
			inParallel(clients, clients, func(i int) {
				reply, _ := exchange(conns[i], tc.head, tc.piece)
				replies.add(reply)
			})
			replies.expect(tc.outcome, "503 OVERLOADED")
		})
	}
	require.Zero(t, r.Queue().Depth+len(fleet.Source.Calls()))
	requireRecovery(t, fleet, r)
	requirePeakBelow(t, r, 250)
}

func TestMalformedTokens(t *testing.T) {
	const rounds = 300
	fleet := newFleet(t, standalone(t))
	r := fleet.Start()
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	good := strings.Split(r.Token, ".")
	tokens := []string{
		"x", "..", strings.Repeat(".", 8000), strings.Repeat("a", 15_000), "é.é.é",
		good[0] + "." + good[1], good[0] + "." + good[1] + ".", r.Token[:len(r.Token)-4], r.Token + "." + good[2],
		encode(`{"alg":"none"}`) + "." + good[1] + ".",
		encode(`{"alg":"RS256","kid":"unknown"}`) + "." + good[1] + "." + good[2],
		encode(`{"alg":["HS256"]}`) + "." + good[1] + "." + good[2],
		encode(`null`) + "." + encode(`null`) + "." + good[2],
		good[0] + "." + encode(`{"a":`+strings.Repeat("[", 2500)+strings.Repeat("]", 2500)+`}`) + "." + good[2],
		testenv.Token(t, jwt.MapClaims{"exp": 1}),
		testenv.Token(t, jwt.MapClaims{"exp": "tomorrow"}),
		testenv.Token(t, jwt.MapClaims{"exp": nil}),
	}
	replies := newTally(t)
	inParallel(8, rounds*len(tokens), func(i int) {
		replies.add(r.Read("a", "Authorization", "Bearer "+tokens[i%len(tokens)]))
	})
	replies.expect("401 INVALID_TOKEN")
	require.Empty(t, fleet.Source.Calls())
	require.Less(t, strings.Count(r.Log(), "\n"), 20, "refusals fill the log")
	requireRecovery(t, fleet, r)
	requirePeakBelow(t, r, 100)
}
