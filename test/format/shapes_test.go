package format

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

// blanks turn, in this order, what differs from run to run into a name for its kind.
var blanks = []struct {
	pattern *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`id-[a-z]+`), "<id>"},
	{regexp.MustCompile(`":("(\\.|[^"\\])*"|[-+.e\d]+|true|false|null)`), `":_`},
	{regexp.MustCompile(`^\["<id>"(,"<id>")*\]$`), "<ids>"},
	{regexp.MustCompile(`^[0-9a-f]{40}$`), "<server>"},
	{regexp.MustCompile(`^(live:)?[0-9a-f]{8}$`), "$1<definition>"},
	{regexp.MustCompile(`^[A-Z2-7]{26}$`), "<owner>"},
	{regexp.MustCompile(`^([+-][rwn])[A-Z2-7]{14}[0-9a-z]+$`), "$1<load>"},
	{regexp.MustCompile(`^[A-Z2-7]{10}$`), "<worker>"},
	{regexp.MustCompile(`^\d{13}(\.\d{3})?( |$)`), "<time>$2"},
	{regexp.MustCompile(`^[A-Z2-7]{10}[0-9a-z]+(\.\d+)?(/[a-z]+/\d+)?`), "<claim>"},
	{regexp.MustCompile(`^\d+ \d{13} .+`), "<attempts> <time> <error>"},
	{regexp.MustCompile(`^-?\d+(\.\d+)?$`), "<number>"},
}

func blank(text string) string {
	for _, b := range blanks {
		text = b.pattern.ReplaceAllString(text, b.name)
	}
	return text
}

// shapesOf tells what a writing command leaves in the store. One that it does
// not know is a shape in itself, which no fixture has.
func shapesOf(c command) (shapes []string) {
	key, args := blank(c[1]), c[2:]
	add := func(kind string, parts ...string) {
		for i := range parts {
			kind += " " + blank(parts[i])
		}
		shapes = append(shapes, key+" "+kind)
	}
	switch name := strings.ToUpper(c[0]); name {
	case "DEL", "HDEL", "SREM", "SPOP", "ZREM", "ZREMRANGEBYSCORE", "UNLINK", "BLPOP":
	case "RENAME": // only of pending, to become due
		shapes = append(shapes, args[0]+" has member <id>")
	case "EXPIRE", "PEXPIRE":
		add("expires")
	case "SET":
		if c[1] == queueKey("absent") {
			break // written only if it exists, which it never does, to test for room
		}
		add("is", args[0])
		if slices.ContainsFunc(args[1:], func(a string) bool { return strings.EqualFold(a, "PX") || strings.EqualFold(a, "EX") }) {
			add("expires")
		} else {
			add("lasts")
		}
	case "SADD", "LPUSH":
		for _, member := range args {
			add("has member", member)
		}
	case "ZADD":
		for pair := range slices.Chunk(without(args, []string{"NX", "XX"}), 2) {
			add("has score", pair...)
		}
	case "HSET", "HSETNX", "HINCRBY":
		for pair := range slices.Chunk(args, 2) {
			// A time that has not come about yet is stored as 0.
			if slices.Contains([]string{"healthy", "asked", "free", "held"}, pair[0]) && strings.Trim(pair[1], "0.") == "" {
				pair = []string{pair[0], "<time>"}
			}
			if pair[1] != "" { // an empty one tests for room, and its script removes it
				add("has field", pair...)
			}
		}
	default:
		add("is written by " + name)
	}
	return shapes
}

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// monitor returns a function that lists the shapes written to s from now on, by scripts too.
func monitor(t *testing.T, s *testenv.Server) func() []string {
	known, err := s.Client.Command(t.Context()).Result()
	require.NoError(t, err)
	address, err := url.Parse(s.URL())
	require.NoError(t, err)
	conn, err := net.Dial("tcp", address.Host)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	password, _ := address.User.Password()
	fmt.Fprintf(conn, "AUTH %s\r\nMONITOR\r\n", password)
	lines := bufio.NewScanner(conn)
	for range 2 {
		require.True(t, lines.Scan() && lines.Text() == "+OK", lines.Text())
	}

	var mu sync.Mutex
	written := map[string]bool{}
	go func() {
		for lines.Scan() {
			c := command(quoted.FindAllString(lines.Text(), -1))
			for i := range c {
				c[i], _ = strconv.Unquote(c[i])
			}
			if info := known[strings.ToLower(c[0])]; info != nil && slices.Contains(info.Flags, "write") {
				mu.Lock()
				for _, shape := range shapesOf(c) {
					written[shape] = true
				}
				mu.Unlock()
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(written))
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}

// keysIn returns the keys that shapes are of.
func keysIn(shapes []string) (keys []string) {
	for _, shape := range shapes {
		keys = append(keys, strings.Fields(shape)[0])
	}
	return keys
}

// Every key of the fixture must be written, so that the scenario cannot pass by doing too little.
func TestFixtureHasEveryShapeThatIsWritten(t *testing.T) {
	commands := fixture(t, queue.Format)
	var documented, expected []string
	for _, c := range additions(t, queue.Format) {
		documented = append(documented, shapesOf(c)...)
	}
	for _, c := range commands {
		documented = append(documented, shapesOf(c)...)
		// A misplaced value is another program's.
		if strings.HasPrefix(c[1], testenv.KeyPrefix) && c[1] != queueKey("misplaced") {
			expected = append(expected, keysIn(shapesOf(c))...)
		}
	}
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	restore(t, s, commands)
	written := monitor(t, s)
	t.Cleanup(func() {
		if missed := without(expected, keysIn(written())); len(missed) > 0 {
			t.Logf("never written:\n%s", strings.Join(missed, "\n"))
		}
	})

	exercise(t, s)
	testenv.Await(t, "every key of the fixture to be written", func() bool { return len(without(expected, keysIn(written()))) == 0 })
	if added := without(written(), documented); len(added) > 0 {
		t.Errorf("add these to the fixture and to docs/storage.md, whose rules say if they need a new format:\n%s", strings.Join(added, "\n"))
	}
}

// exercise takes a replica through everything that writes, starting from the fixture.
func exercise(t *testing.T, s *testenv.Server) {
	fleet := testenv.NewFleet(t, s, patient, "MAX_ATTEMPTS=2")
	fleet.Define(definitions("owner", testenv.Aggregate))
	source := fleet.Source
	source.List([]string{"id-swept"})
	source.Remove("id-empty")
	source.Follow(func(_ context.Context, call testenv.Call) int {
		if call.ID == "id-bad" {
			return http.StatusBadRequest
		}
		return 0
	})
	r := fleet.Start()
	call[status.Tuning](t, r, http.MethodPatch, queuePath+"/settings", get[status.Tuning](t, r, queuePath+"/settings").Effective)
	post(t, r, queuePath+"/pause", nil)
	post(t, r, queuePath+"/sweep", nil)

	// Ids change under a reader's lease and under a worker's.
	reader, worker := source.Hold("id-read"), source.Hold("id-slow")
	go r.Read("id-read")
	reader.Await()
	r.Accept("id-read", "id-slow", "id-empty", "id-bad", "id-retrying")
	reader.Release()
	post(t, r, queuePath+"/resume", nil)
	worker.Await()
	r.Accept("id-slow")
	worker.Release()
	r.AwaitIdle()

	post(t, r, queuePath+"/dead/retry", map[string][]string{"ids": {"id-dead"}})
	post(t, r, queuePath+"/dead/drop", everything)
	// A load that is under way is handed back, by the operator and then at shutdown.
	last := source.Hold("id-last")
	r.Accept("id-last")
	last.Await()
	post(t, r, queuePath+"/handback", nil)
	last.Release()
	r.Term()
	require.Zero(t, r.AwaitExit())
}
