package format

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

type stats struct {
	TotalStock int `json:"totalStock"`
}

// builtIn returns an aggregate under the fixture's names, whose every value is 7.
func builtIn(f *testing.F, s *testenv.Server) (*recalc.Typed[stats], *queue.Queue) {
	st := s.Open(f)
	a, err := recalc.New(recalc.Config{
		Service: "products-sync-service", Name: testenv.Aggregate, Sole: true, Store: st,
		Logger: slog.New(slog.DiscardHandler),
	}, func(context.Context, string) (stats, error) { return stats{7}, nil })
	require.NoError(f, err)
	q, err := queue.New(queue.Config{Store: st, Key: testenv.QueueKey, Capacity: 100, MaxAttempts: 10, ClaimTTL: time.Millisecond})
	require.NoError(f, err)
	return a, q
}

// Whatever lies under an entry's key, a read gives JSON or an absence, and
// replaces what is neither.
func FuzzStoredEntry(f *testing.F) {
	for _, entry := range []string{
		`{"totalStock":1,"computedAt":"2026-01-01T00:00:00.000Z"}`, load.Absent, "not_present", "", " ", "null", "\xff", "\"\xff\"",
		`{"totalStock":`, `{"totalStock":"x"}`, `{"computedAt":"9999-12-31T23:59:59Z"}`, `{"a":1,"a":2}`, `{} {}`, `1,"error":"injected"`,
	} {
		f.Add(entry)
	}
	s := testenv.Real(f, testenv.On(testenv.Standalone))
	a, _ := builtIn(f, s)
	f.Fuzz(func(t *testing.T, entry string) {
		ctx, key := t.Context(), testenv.EntryKey("a")
		require.NoError(t, s.Client.Set(ctx, key, entry, 0).Err())
		story, err := a.Inspect(ctx, "a")
		require.NoError(t, err)
		requireEncodes(t, story)

		value, err := a.Read(ctx, "a")
		if entry == load.Absent {
			require.ErrorIs(t, err, recalc.ErrNotFound)
			return
		}
		require.NoError(t, err)
		require.True(t, json.Valid(value), "read %q", value)
		require.Contains(t, []string{entry, `{"totalStock":7}`}, string(value))
		require.Equal(t, string(value), s.Client.Get(ctx, key).Val())

		require.NoError(t, s.Client.Set(ctx, key, entry, 0).Err())
		_, err = a.Get(ctx, "a")
		require.NoError(t, err)
	})
}

// records names each field of the fixture whose value is parsed, but for the format's number.
var records = [][2]string{
	{"batches", "WORKERAAAA1"}, {"batches", "WORKERAAAA1:held"}, {"batches", "WORKERAAAA1:expiries"},
	{"running", "id-running"}, {"failures", "id-reposted"}, {"failures", "id-dead"},
	{"meta", "opened"}, {"meta", "since"}, {"meta", "healthy"}, {"workers", "WORKERAAAA"},
	{"settings", "ttl"}, {"settings", "max_stale"}, {"settings", "batch_delay"}, {"settings", "concurrency"}, {"settings", "rate"},
}

// Whatever one record holds, the queue can be shown, and hands out every id.
func FuzzStoredRecord(f *testing.F) {
	for i := range records {
		for _, value := range []string{
			"", "-1", "1.5", "1e400", "nan", "0x10", "99999999999999999999", "[{}]", `{"a":1}`, "[null,1]",
			"99999999999999999999 1 x", "1 999999999999999999 \xff", `4102444800000 {"rate":1e308}`,
		} {
			f.Add(uint8(i), value)
		}
	}
	s := testenv.Real(f, testenv.On(testenv.Standalone))
	a, q := builtIn(f, s)
	commands := fixture(f, queue.Format)
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		ctx, record := t.Context(), records[int(which)%len(records)]
		require.NoError(t, s.Client.FlushAll(ctx).Err())
		restore(t, s, append(commands, command{"HSET", queueKey(record[0]), record[1], value}))
		t.Logf("%s of %s is %q", record[1], record[0], value)

		state, err := a.Status(ctx)
		require.NoError(t, err)
		requireEncodes(t, state)
		tuning, err := a.Tuning(ctx)
		require.NoError(t, err)
		requireEncodes(t, tuning)
		for _, listed := range []status.State{status.Pending, status.Dead} {
			page, err := a.IDs(ctx, listed, "", 0)
			require.NoError(t, err)
			requireEncodes(t, page)
		}

		require.NoError(t, a.Resume(ctx))
		require.Subset(t, failAll(t, q), []string{"id-pending", "id-again", "id-reposted", "id-rested", "id-due", "id-running", "id-twice", "id-alone"})
		// Each has failed once more, and so is retrying or dead.
		state, err = a.Status(ctx)
		require.NoError(t, err)
		require.Equal(t, 10, state.Retrying+state.Dead)
	})
}

// failAll takes a worker's steps until no id is waiting or running, and returns those that it got.
func failAll(t *testing.T, q *queue.Queue) (claimed []string) {
	ctx := t.Context()
	for range 30 {
		_, err := q.Audit(ctx)
		require.NoError(t, err)
		view, err := q.Look(ctx)
		require.NoError(t, err)
		if view.Pending+view.Due+view.Running+view.Rested == 0 {
			break
		}
		_, err = q.Seal(ctx, view)
		require.NoError(t, err)
		from := lane.Live
		if view.Rested > 0 {
			from = lane.Retry
		}
		claim, err := q.Claim(ctx, queue.Want{Lane: from, IDs: 10, Alone: true})
		require.NoError(t, err)
		var verdicts []queue.Verdict
		for _, id := range claim.IDs {
			verdicts = append(verdicts, queue.Verdict{Token: claim.Token, ID: id, Outcome: outcome.Failed, Error: "failed"})
		}
		_, err = q.Settle(ctx, verdicts)
		require.NoError(t, err)
		claimed = append(claimed, claim.IDs...)
	}
	return claimed
}

func requireEncodes[T any](t *testing.T, reply T) {
	t.Helper()
	_, err := json.Marshal(reply)
	require.NoError(t, err)
}
