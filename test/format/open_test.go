package format

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

func TestWhatWasAddedToFormat1OpensAndDrains(t *testing.T) {
	s := testenv.Real(t)
	restore(t, s, append(fixture(t, 1), additions(t, 1)...))
	fleet := testenv.NewFleet(t, s, patient)
	fleet.Define(definitions("owner", testenv.Aggregate))
	fleet.Source.List([]string{"id-swept"})
	r := fleet.Start()

	assert.Equal(t, status.Background, get[status.Story](t, r, queuePath+"/ids/id-background").State)
	assert.InDelta(t, time.Since(time.UnixMilli(1767225590000)).Seconds(), r.Queue().LagSeconds, 60)
	post(t, r, queuePath+"/resume", nil)
	fleet.AwaitFresh("id-background", "id-backfilled", "id-swept", "id-rested")
}

func TestFormat1OpensWholeAndDrains(t *testing.T) {
	s := testenv.Real(t)
	restore(t, s, fixture(t, 1))
	fleet := testenv.NewFleet(t, s, patient)
	fleet.Define(definitions("owner", testenv.Aggregate))
	fleet.Source.List([]string{"id-swept"})
	r := fleet.Start()

	// The queue is paused, so only the sweep moves ids.
	testenv.Await(t, "the sweep that was owed", func() bool { return r.Queue().Background == 1 })
	q := r.Queue()
	require.Equal(t, []int{3, 1, 4, 2, 1}, []int{q.Pending, q.Due, q.Running, q.Retrying, q.Dead})
	require.True(t, q.Paused)

	written := new(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	ids := []status.ID{
		{ID: "id-pending", State: status.Pending},
		{ID: "id-swept", State: status.Background},
		{ID: "id-reposted", State: status.Pending, Attempts: 2, LastError: "the source answered 503", FailedAt: written},
		{
			ID: "id-rested", State: status.Retrying, Attempts: 1, LastError: "the source answered 500", FailedAt: written,
			RetryAt: new(written.Add(time.Second)),
		},
		{ID: "id-due", State: status.Due},
		{ID: "id-running", State: status.Running},
		{ID: "id-again", State: status.Running},
		{ID: "id-twice", State: status.Running},
		{ID: "id-alone", State: status.Running},
		{
			ID: "id-retrying", State: status.Retrying, Attempts: 3, LastError: "the source answered 502", FailedAt: written,
			RetryAt: new(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)),
		},
		{ID: "id-dead", State: status.Dead, Attempts: 10, LastError: "row 1: /stock is not a number", FailedAt: new(written.Add(-time.Minute))},
	}
	var all []string
	for _, want := range ids {
		story := get[status.Story](t, r, queuePath+"/ids/"+want.ID)
		assert.Equal(t, want, story.ID)
		assert.Equal(t, want.ID == "id-again", story.Again, want.ID)
		all = append(all, want.ID)
	}
	assert.True(t, get[status.Story](t, r, queuePath+"/ids/id-running").Entry.Loading)
	assert.Equal(t,
		status.Settings{TTL: new(600.0), MaxStale: new(2.5), BatchDelay: new(0.05), Concurrency: new(4), Rate: new(500.0)},
		get[status.Tuning](t, r, queuePath+"/settings").Effective)
	assert.Equal(t, 42, r.Read("id-settled").Version())
	assert.Equal(t, http.StatusNotFound, r.Read("id-absent").Status)
	require.Empty(t, fleet.Source.Calls())

	post(t, r, queuePath+"/resume", nil)
	post(t, r, queuePath+"/dead/retry", everything)
	r.Accept("id-retrying")
	fleet.AwaitFresh(all...)
	r.AwaitIdle()
	assert.Zero(t, fleet.Source.Count("id-settled"))
	assert.Empty(t, s.Keys(testenv.KeyPrefix+"lease_*"))
	for _, role := range []string{"due", "running", "claims", "batches", "retrying", "failures", "dead", "meta", "background", "changed", "requested"} {
		assert.Zero(t, s.Queue.Client.Exists(t.Context(), queueKey(role)).Val(), role)
	}
	assert.NotContains(t, r.Log(), "repaired")
}

func TestFormat1OpensUnderEachFormOfKeys(t *testing.T) {
	for keys, lease := range map[string]string{"owner": "billing_lease_*", "versioned": "billing:v1:lease:*"} {
		t.Run(keys, func(t *testing.T) {
			s := testenv.Real(t)
			restore(t, s, fixture(t, 1))
			require.Len(t, s.Keys(lease), 1)
			fleet := testenv.NewFleet(t, s, patient)
			fleet.Define(definitions(keys, "stock"))
			r := fleet.Start()

			require.Equal(t, 43, testenv.VersionOf(get[json.RawMessage](t, r, "/v1/aggregates/stock/values/id-settled")))
			require.Equal(t, 10, get[status.Story](t, r, "/v1/queues/stock/ids/id-dead").Attempts)
			testenv.Await(t, "the pending id's value", func() bool {
				return get[status.Story](t, r, "/v1/queues/stock/ids/id-pending").Entry.Exists
			})
			require.Empty(t, s.Keys(lease))
		})
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	s := testenv.Real(t)
	ctx, client := t.Context(), s.Queue.Client
	client.HSet(ctx, queueKey("meta"), "format", queue.Format+1)
	client.RPush(ctx, queueKey("batches"), "a type that this release does not expect")
	client.SAdd(ctx, queueKey("due"), "theirs")
	fleet := testenv.NewFleet(t, s, patient, "BATCH_DELAY_SECONDS=0")
	r := fleet.Start()

	r.Accept("ours")
	require.Equal(t, 1, r.Read("read").Version())
	require.Contains(t, r.Do(http.MethodGet, queuePath, nil).String(), "upgrade")
	for _, action := range []string{"/handback", "/dead/retry", "/dead/drop"} {
		require.Contains(t, r.Do(http.MethodPost, queuePath+action, everything).String(), "upgrade", action)
	}
	awaitLog(t, r, "upgrade")
	r.Term()
	require.Zero(t, r.AwaitExit())

	format, _ := client.HGet(ctx, queueKey("meta"), "format").Int()
	require.Equal(t, queue.Format+1, format)
	require.Equal(t, "list", client.Type(ctx, queueKey("batches")).Val())
	require.Equal(t, []string{"theirs"}, client.SMembers(ctx, queueKey("due")).Val())
	require.Equal(t, []string{"ours"}, client.SMembers(ctx, testenv.QueueKey).Val())
	require.Len(t, fleet.Source.Calls(), 1)
}

// A later release may add fields to a hash and members to a report without a new format.
func TestUnknownFieldsAreIgnoredAndKept(t *testing.T) {
	s := testenv.Real(t)
	ctx, client := t.Context(), s.Queue.Client
	for _, role := range []string{"meta", "settings", "sweep"} {
		client.HSet(ctx, queueKey(role), "novel", "not a number")
	}
	client.HSet(ctx, queueKey("workers"), "LATER", `4102444800000 {"rate":3,"novel":[1]}`)
	fleet := testenv.NewFleet(t, s, patient)
	r := fleet.Start("ROLE=api")
	require.InDelta(t, 3, r.Queue().DrainRate, 0)

	call[status.Tuning](t, r, http.MethodDelete, queuePath+"/settings", nil)
	call[status.Tuning](t, r, http.MethodPatch, queuePath+"/settings", status.Settings{BatchDelay: new(0.0)})
	r.Accept("a")
	fleet.Start()
	fleet.AwaitFresh("a")
	require.True(t, client.HExists(ctx, queueKey("settings"), "novel").Val())
}
