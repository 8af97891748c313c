package e2e

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/internal/wire"
	"github.com/recalc/recalc/status"
)

func readThrough(t *testing.T, r *rig) {
	replicas := r.StartN(2)
	r.Source.Remove("empty")
	for _, replica := range replicas {
		assert.Equal(t, 1, replica.Read("c").Version())
		assert.Equal(t, http.StatusNotFound, replica.Read("empty").Status)
	}
	assert.Len(t, r.Source.Calls(), 2, "the second replica finds the value and the absence")

	newer := r.Source.Change("c")
	assert.Equal(t, newer, replicas[0].Read("c", "Cache-Control", "no-cache").Version())
	assert.Equal(t, newer, r.stored("c"), "a no-cache read repairs the entry")
}

// recoveryAndInspection uses every admin route and the audit, each of which
// names many keys at once.
func recoveryAndInspection(t *testing.T, r *rig) {
	replica := r.Start("MAX_ATTEMPTS=2", "RECONCILE_INTERVAL_SECONDS=1")
	r.Source.Follow(func(_ context.Context, call testenv.Call) int {
		if strings.HasPrefix(call.ID, "bad") {
			return http.StatusInternalServerError
		}
		return 0
	})
	good, bad := testenv.IDs("good", 30), testenv.IDs("bad", 2)
	replica.Accept(append(good, bad...)...)
	testenv.Await(t, "the bad ids to be parked", func() bool { return replica.Queue().Dead == len(bad) })

	assert.ElementsMatch(t, bad, list(t, replica, status.Dead))
	assert.Contains(t, admin[status.Story](t, replica, http.MethodGet, "/ids/"+bad[0], nil).LastError, "500")
	assert.True(t, admin[status.Story](t, replica, http.MethodGet, "/ids/"+good[0], nil).Entry.Exists)
	r.Source.Heal()
	assert.Equal(t, 1, admin[wire.Dropped](t, replica, http.MethodPost, "/dead/drop", map[string][]string{"ids": bad[:1]}).Dropped)
	assert.Equal(t, 1, admin[status.Revived](t, replica, http.MethodPost, "/dead/retry", map[string]bool{"all": true}).Retried)
	r.AwaitFresh(bad[1])

	running := keys.Sibling(testenv.QueueKey, "running")
	require.NoError(t, r.Store.Queue.Client.HSet(t.Context(), running, "stranded", "a claim that was evicted").Err())
	r.AwaitFresh("stranded")
	replica.AwaitIdle()

	held := r.Source.Hold("slow")
	replica.Accept("slow")
	held.Await()
	assert.Equal(t, []string{"slow"}, list(t, replica, status.Running))
	assert.Equal(t, 1, admin[wire.HandedBack](t, replica, http.MethodPost, "/handback", nil).Returned)
	assert.Equal(t, []string{"slow"}, list(t, replica, status.Pending))
	held.Release()
	r.order(replica, "resume")

	tuned := admin[status.Tuning](t, replica, http.MethodPatch, "/settings", status.Settings{Concurrency: new(3)})
	assert.Equal(t, 3, *tuned.Effective.Concurrency)
	assert.Zero(t, admin[status.Tuning](t, replica, http.MethodDelete, "/settings", nil).Overrides)

	r.awaitRest()
	assert.NotContains(t, replica.Log(), "CROSSSLOT")
}

// list pages through the ids in a state.
func list(t *testing.T, replica *testenv.Replica, state status.State) (ids []string) {
	t.Helper()
	for query := (url.Values{"state": {string(state)}, "limit": {"1000"}}); ; {
		page := admin[status.Page](t, replica, http.MethodGet, "/ids?"+query.Encode(), nil)
		require.LessOrEqual(t, len(page.IDs), 1000)
		for _, id := range page.IDs {
			ids = append(ids, id.ID)
		}
		if query.Set("cursor", page.Next); page.Next == "" {
			return ids
		}
	}
}

func TestListingALargeQueueNeverBlocksTheStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, standard, testenv.On(testenv.Standalone), testenv.Configured("slowlog-log-slower-than 100", "slowlog-max-len 10000"))
	replica, node, ids := r.Start("ROLE=api", "MAX_QUEUE_SIZE=100000"), r.Store.Nodes()[0], testenv.IDs("c", 100_000)
	replica.Accept(ids...)
	node.Do("SLOWLOG", "RESET")

	listed := map[string]bool{}
	for _, id := range list(t, replica, status.Pending) {
		listed[id] = true
	}

	assert.Len(t, listed, len(ids))
	commands, err := node.Client.SlowLogGet(t.Context(), 10_000).Result()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(commands), 100, "each page is a command of its own")
	var longest time.Duration
	for _, command := range commands {
		longest = max(longest, command.Duration)
	}
	within(t, 50*time.Millisecond, longest, "the longest command in listing 100,000 ids")
}
