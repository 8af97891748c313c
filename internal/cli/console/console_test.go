package console

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/status"
)

// odd would clear the screen, add a row and a column, and reverse what follows.
const odd = "-a'$(echo b)!\\\x1b[2J\u009b\r\nrow\tcell\u202e\x7f\U000e0041é"

func requireText(t *testing.T, output string) {
	t.Helper()
	for _, r := range output {
		require.True(t, r == '\n' || strconv.IsPrint(r), "%U in %q", r, output)
	}
	require.NotContains(t, output, "\nrow")
}

func TestTheServersWordsStayText(t *testing.T) {
	now := time.Now()
	var out strings.Builder
	for _, cause := range []status.Cause{"", status.Paused, status.NoWorker, status.StoreFull, status.Throttled, status.SourceFailing, odd} {
		q := status.Queue{Name: odd, Stuck: cause, Workers: 1, Retrying: 1, Dead: 1, Source: status.Source{LastError: odd, LastErrorAt: &now}}
		Queues(&out, []status.Queue{q}, now)
		NewProgress(&out, 1).Full(q)
		for _, state := range []status.State{status.Idle, status.Retrying, status.Dead, odd} {
			id := status.ID{ID: odd, State: state, LastError: odd}
			IDs(&out, []status.ID{id}, now)
			Story(&out, status.Story{ID: id, Entry: status.Entry{Key: odd, Exists: true}}, q, now)
		}
	}
	requireText(t, out.String())
	require.Equal(t, `é\xff\n"`, Text("é\xff\n\""))
}

func TestJSONStaysTextAndKeepsItsMeaning(t *testing.T) {
	var out strings.Builder
	require.NoError(t, JSON(&out, odd, true))
	requireText(t, out.String())
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	require.Equal(t, odd, back)

	out.Reset()
	require.NoError(t, JSON(&out, json.RawMessage(`{"z": 12345678901234567890.10, "a": "<"}`), false))
	require.Equal(t, `{"z":12345678901234567890.10,"a":"<"}`+"\n", out.String())
}

func TestASuggestedArgumentPastesAsItself(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	printed, err := exec.CommandContext(t.Context(), "bash", "-c", "printf '[%s]' "+arg(odd)).Output()
	require.NoError(t, err)
	require.Equal(t, "[--]["+odd+"]", string(printed))
}

func TestNumbersAreRoundedForPeople(t *testing.T) {
	for seconds, want := range map[float64]string{-1: "0s", 0.26: "0.3s", 9.7: "10s", 59.6: "1m00s", 3725: "1h02m", 90000: "1d01h"} {
		require.Equal(t, want, span(seconds))
	}
	for n, want := range map[int]string{0: "0", 999: "999", 1000: "1,000", 1234567: "1,234,567", -123: "-123"} {
		require.Equal(t, want, Count(n))
	}
}

func TestStatusNamesTheCauseAndTheNextStep(t *testing.T) {
	now := time.Now()
	var out strings.Builder
	Queues(&out, []status.Queue{
		{Name: "spend", Depth: 4200, Capacity: 10000, Due: 4200, Running: 16, OldestSeconds: 72, DrainRate: 210.4, SecondsToEmpty: new(21.0), Workers: 3},
		{Name: "stock", Depth: 10, Capacity: 10, Pending: 10, Dead: 1, OldestSeconds: 3, Workers: 3, Stuck: status.Throttled,
			Source: status.Source{LastError: "429", LastErrorAt: new(now.Add(-2 * time.Second))}},
	}, now)
	require.Equal(t, `QUEUE  STATE      DEPTH         RUNNING  RETRYING  DEAD  OLDEST  RATE   EMPTY IN  WORKERS
spend  draining   4,200/10,000  16       0         0     1m12s   210/s  21s       3
stock  THROTTLED  10/10         0        0         1     3s      0/s    -         3

stock: the source asks for fewer calls. Workers wait as told, and no id uses an attempt.
  Last error, 2s ago: 429
  Next: to stay under its limit: recalc settings stock --rate CALLS_A_SECOND

stock: the queue is full, so new ids are refused with QUEUE_FULL.

stock: 1 id failed too often and will not be tried again unless asked.
  Next: recalc dead list stock
`, out.String())
}

func TestStatusNotesTroubleThatHasNoCause(t *testing.T) {
	now := time.Now()
	show := func(q status.Queue) string {
		var out strings.Builder
		q.Name, q.Capacity, q.Depth, q.Workers = "q", 10, 1, 1
		Queues(&out, []status.Queue{q}, now)
		return out.String()
	}
	require.Contains(t, show(status.Queue{Due: 1, OldestSeconds: 40}), "no worker takes them")
	require.NotContains(t, show(status.Queue{Due: 1, Running: 1, OldestSeconds: 40}), "Next:")
	require.Contains(t, show(status.Queue{Pending: 1, Source: status.Source{LastErrorAt: &now}}), "recalc ids q --failed")
	require.NotContains(t, show(status.Queue{Pending: 1, Source: status.Source{LastErrorAt: new(now.Add(-time.Hour))}}), "Next:")
}
