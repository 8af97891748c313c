package format

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

const queuePath = "/v1/queues/" + testenv.Aggregate

// command is a command's name and arguments.
type command []string

var word = regexp.MustCompile(`'[^']*'|\S+`)

func fixture(t testing.TB, format int) []command {
	return commandsIn(t, fmt.Sprintf("testdata/format-%d.redis", format))
}

// additions returns what later releases store beside a format's first keys and fields.
func additions(t testing.TB, format int) []command {
	return commandsIn(t, fmt.Sprintf("testdata/format-%d-additions.redis", format))
}

func commandsIn(t testing.TB, path string) (commands []command) {
	text, err := os.ReadFile(path)
	require.NoError(t, err, "every format needs a fixture")
	for line := range strings.Lines(string(text)) {
		words := word.FindAllString(line, -1)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		commands = append(commands, words)
	}
	return commands
}

// restore writes commands to s, each to the server on which recalc would look for it.
func restore(t *testing.T, s *testenv.Server, commands []command) {
	for _, c := range commands {
		server, args := s, make([]any, len(c))
		if strings.Contains(c[1], "queue") || strings.Contains(c[1], "lock") {
			server = s.Queue
		}
		for i, arg := range c {
			args[i] = arg
		}
		require.NoError(t, server.Client.Do(t.Context(), args...).Err(), c)
	}
}

// definitions returns a file with the given form of keys, whose aggregates differ only in name.
func definitions(keys string, names ...string) string {
	file := "service: billing\nkeys: " + keys + "\naggregates:\n"
	for _, name := range names {
		file += "  " + name + `:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data}
    id_field: categoryId
    fields: {totalStock: {op: sum, of: /stock}}
    sweep: {schedule: "0 3 29 2 *", url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
`
	}
	return file
}

// patient keeps a busy machine from looking like an outage.
const patient = "CACHE_COMMAND_TIMEOUT_MS=5000"

func queueKey(role string) string { return keys.Sibling(testenv.QueueKey, role) }

// call makes a request that must succeed, and returns its data.
func call[T any](t *testing.T, r *testenv.Replica, method, path string, body any) (data T) {
	t.Helper()
	reply := r.Do(method, path, body)
	require.Contains(t, []int{http.StatusOK, http.StatusAccepted}, reply.Status, "%s %s: %s", method, path, reply)
	require.NoError(t, json.Unmarshal(reply.Data, &data))
	return data
}

func get[T any](t *testing.T, r *testenv.Replica, path string) T {
	t.Helper()
	return call[T](t, r, http.MethodGet, path, nil)
}

func post(t *testing.T, r *testenv.Replica, path string, body any) {
	t.Helper()
	call[json.RawMessage](t, r, http.MethodPost, path, body)
}

var everything = map[string]bool{"all": true}

func awaitLog(t *testing.T, r *testenv.Replica, text string) {
	t.Helper()
	testenv.Await(t, "the log to say "+text, func() bool { return strings.Contains(r.Log(), text) })
}
