package e2e

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

func enqueueAtOnce(t *testing.T, replica *testenv.Replica, ids []string) {
	var callers sync.WaitGroup
	for _, id := range ids {
		callers.Go(func() { assert.Equal(t, http.StatusAccepted, replica.Enqueue(id).Status) })
	}
	callers.Wait()
}

func TestAFarStoreOverTLSAcceptsEveryEnqueue(t *testing.T) {
	t.Parallel()
	s, link := newStore(t, testenv.On(testenv.TLS)).Linked(t)
	link.Delay(90 * time.Millisecond)
	r, ids := rigOn(t, brisk, s), testenv.IDs("c", 20)
	replica := r.Start(deadline(400 * time.Millisecond))

	enqueueAtOnce(t, replica, ids)

	r.AwaitFresh(ids...)
}

func TestEnqueuesOutliveTLSConnectionsThatTheStoreClosed(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk, testenv.On(testenv.TLS))
	replica := r.Start("ROLE=api")
	enqueueAtOnce(t, replica, testenv.IDs("before", 20))

	r.Store.DoAll("CLIENT", "KILL", "USER", testenv.RestrictedUser)

	enqueueAtOnce(t, replica, testenv.IDs("after", 20))
}

func TestAPolicyThatEvictsWorkIsInTheLogAndTheStatus(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk, testenv.On(testenv.Standalone), testenv.Configured("maxmemory-policy allkeys-lru"))
	replica := r.Start()

	assert.Contains(t, replica.Log(), "allkeys-lru")
	warnings := replica.Queue().Warnings
	require.Len(t, warnings, 1)
	assert.Equal(t, "eviction_policy", warnings[0].Kind)
}
