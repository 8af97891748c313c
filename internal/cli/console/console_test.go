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
		q.Pass, q.Warnings = &status.Pass{Reason: odd, LastError: odd}, []status.Warning{{Kind: odd, Message: odd}}
		Tuning(&out, status.Tuning{Ignored: odd})
		Queues(&out, []status.Queue{q}, now)
		NewProgress(&out, 1).Full(q)
		for _, state := range []status.State{status.Idle, status.Retrying, status.Background, status.Dead, odd} {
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
	for _, id := range []string{"ada@example.com", "gid://shop/Customer/7", "auth0|64b1", "Home & Garden", "Tromsø", "O'Neil", "~$HOME!*", `a\n`} {
		require.Equal(t, id, Word(id))
		require.Equal(t, "["+id+"]", pasted(t, id))
	}
	require.Equal(t, "[--][-100]", pasted(t, "-100"))
	require.Equal(t, "[--]["+odd+"]", pasted(t, odd))
}

func pasted(t *testing.T, s string) string {
	printed, err := exec.CommandContext(t.Context(), "bash", "-c", "printf '[%s]' "+arg(s)).Output()
	require.NoError(t, err)
	return string(printed)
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
	now := time.Date(2027, 1, 4, 3, 0, 0, 0, time.UTC)
	var out strings.Builder
	Queues(&out, []status.Queue{
		{Name: "spend", Depth: 4200, Capacity: 10000, Due: 4200, Running: 16, Background: 18000, OldestSeconds: 3, LagSeconds: 72,
			DrainRate: 210.4, SecondsToEmpty: new(21.0), Workers: 3, Source: status.Source{Pace: 210},
			Pass:   &status.Pass{Reason: "the definition changed", Done: 12000, Total: 30000, SecondsLeft: new(360.0)},
			Outbox: &status.Outbox{Rows: 7, OldestSeconds: 0.2}},
		{Name: "stock", Depth: 10, Capacity: 10, Pending: 10, Dead: 1, OldestSeconds: 3, Workers: 3, Stuck: status.Throttled,
			Source:   status.Source{LastError: "429", LastErrorAt: new(now.Add(-2 * time.Second)), HeldUntil: new(now.Add(time.Hour))},
			Warnings: []status.Warning{{Kind: "failing_ids", Message: "2 ids keep failing."}}},
	}, now)
	require.Equal(t, `QUEUE  STATE      DEPTH         RUNNING  RETRYING  BACKGROUND  DEAD  LAG    RATE   EMPTY IN  WORKERS
spend  draining   4,200/10,000  16       0         18,000      0     1m12s  210/s  21s       3
stock  THROTTLED  10/10         0        0         0           1     3s     0/s    -         3

spend: a pass is under way (the definition changed).
  12,000 of 30,000 ids done (40%), about 6m00s left.

spend: the source has throttled, so the fleet keeps to a pace of 210/s. It rises while calls succeed.

spend: the outbox holds 7 changes, the oldest from 0.2s ago.

stock: the source asked for a pause, and gets no call until Jan 4 04:00:00 UTC (in 1h00m). No id uses an attempt.
  Last error, 2s ago: 429
  Next: if it is ready sooner: recalc resume stock
        to stay under its limit: recalc settings stock --rate CALLS_A_SECOND

stock: the queue is full, so new ids are refused with QUEUE_FULL.

stock: warning failing_ids: 2 ids keep failing.

stock: 1 id failed too often and will not be tried again unless asked.
  Next: recalc dead list stock
`, out.String())
}

func TestAQueueIsIdleOnlyWhenThereIsNothingToTell(t *testing.T) {
	now := time.Now()
	failed := func(ago time.Duration) status.Source {
		return status.Source{LastError: "503", LastErrorAt: new(now.Add(-ago))}
	}
	for _, c := range []struct {
		queue       status.Queue
		state, says string
	}{
		{status.Queue{}, "idle", ""},
		{status.Queue{Outbox: &status.Outbox{}, Source: failed(time.Hour)}, "idle", ""},
		{status.Queue{DrainRate: 3, Source: failed(time.Second)}, "idle", ""},
		{status.Queue{Source: failed(time.Second)}, "errors", "1s ago: 503"},
		{status.Queue{Depth: 1, Pending: 1, Source: failed(20 * time.Second)}, "collecting", "20s ago: 503"},
		{status.Queue{Depth: 1, Due: 1, Running: 1, OldestSeconds: 40}, "draining", ""},
		{status.Queue{Depth: 1, Due: 1, OldestSeconds: 40}, "STALLED", "no worker takes them"},
		{status.Queue{Depth: 10, Due: 10}, "FULL", "QUEUE_FULL"},
		{status.Queue{Retrying: 2}, "retrying", "recalc ids q --failed"},
		{status.Queue{Dead: 2}, "dead ids", "recalc dead list q"},
		{status.Queue{Background: 2, Running: 1}, "background", ""},
		{status.Queue{Source: status.Source{State: status.SourceDown}}, "SOURCE FAILING", "only probes"},
		{status.Queue{Stuck: status.Paused, Running: 16}, "PAUSED", "The 16 ids already running will finish"},
		{status.Queue{Stuck: status.Paused, Source: status.Source{HeldUntil: new(now.Add(time.Hour))}}, "PAUSED", "in 1h00m"},
		{status.Queue{Pass: &status.Pass{Listing: true, Done: 1, Total: 5}}, "background", "1 of 5 ids done, and more are being listed"},
		{status.Queue{Pass: &status.Pass{LastError: "404"}}, "WARNING", "Last error: 404"},
		{status.Queue{Warnings: []status.Warning{{Kind: "k", Message: "Do this."}}}, "WARNING", "Do this."},
		{status.Queue{Outbox: &status.Outbox{Rows: 1, OldestSeconds: 600}}, "WARNING", "waited 10m00s"},
		{status.Queue{Outbox: &status.Outbox{SetAside: 1}}, "WARNING", "1 key of the outbox"},
	} {
		q := c.queue
		q.Name, q.Capacity, q.Workers = "q", 10, 1
		var out strings.Builder
		Queues(&out, []status.Queue{q}, now)
		_, notes, _ := strings.Cut(out.String(), "\n\n")
		require.Equal(t, c.state, state(q, now), out.String())
		require.Contains(t, notes, c.says)
		require.Equal(t, c.says == "", notes == "", out.String())
	}
}

func TestIgnoredOverridesAreMarkedWithTheReason(t *testing.T) {
	var out strings.Builder
	Tuning(&out, status.Tuning{Overrides: status.Settings{TTL: new(5.0)}, Effective: status.Settings{TTL: new(300.0)}, Ignored: "ttl is under the window"})
	require.Regexp(t, `(?s)ttl +5m0s +5s \(ignored\)\nmax-stale +- +-\n.*are ignored: ttl is under the window`, out.String())
}
