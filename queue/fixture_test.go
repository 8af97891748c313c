package queue_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/queue"
	"github.com/recalc/recalc/status"
)

const capacity = 10

// fixture steps through a queue, failing the test on any error.
type fixture struct {
	*queue.Queue
	t   *testing.T
	ctx context.Context
	s   *testenv.Server
}

func each(t *testing.T, test func(f fixture)) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) { test(open(t, s, capacity)) })
}

func open(t *testing.T, s *testenv.Server, capacity int) fixture {
	q, err := queue.New(queue.Config{Store: s.Open(t), Key: testenv.QueueKey, Capacity: capacity, MaxAttempts: 3, ClaimTTL: time.Minute})
	require.NoError(t, err)
	return fixture{q, t, t.Context(), s}
}

func key(role string) string { return keys.Sibling(testenv.QueueKey, role) }

func (f fixture) add(ids ...string) status.Accepted {
	f.t.Helper()
	accepted, err := f.tryAdd(ids...)
	require.NoError(f.t, err)
	return accepted
}

func (f fixture) tryAdd(ids ...string) (status.Accepted, error) {
	adding := f.Adding(time.Minute, ids)
	adding.Call.Run(f.ctx)
	return adding.Result(0)
}

func (f fixture) look() queue.View {
	f.t.Helper()
	v, err := f.Look(f.ctx)
	require.NoError(f.t, err)
	return v
}

func (f fixture) seal() int {
	f.t.Helper()
	n, err := f.Seal(f.ctx, f.look())
	require.NoError(f.t, err)
	return n
}

func (f fixture) claim(want int) queue.Claim { return f.claimFrom(lane.Live, want) }

func (f fixture) claimFrom(l lane.Lane, want int) queue.Claim {
	f.t.Helper()
	c, err := f.Claim(f.ctx, queue.Want{Lane: l, IDs: want, Alone: true})
	require.NoError(f.t, err)
	return c
}

// running adds ids and claims them.
func (f fixture) running(ids ...string) queue.Claim {
	f.t.Helper()
	f.add(ids...)
	f.seal()
	return f.claim(limits.IDsPerClaim)
}

func (f fixture) settle(c queue.Claim, to outcome.Outcome) queue.Settled {
	f.t.Helper()
	var verdicts []queue.Verdict
	for _, id := range c.IDs {
		verdicts = append(verdicts, queue.Verdict{Token: c.Token, ID: id, Outcome: to, Error: "it broke"})
	}
	settled, err := f.Settle(f.ctx, verdicts)
	require.NoError(f.t, err)
	return settled
}

func (f fixture) story(id string) status.Story {
	f.t.Helper()
	stories, err := f.Describe(f.ctx, []string{id})
	require.NoError(f.t, err)
	return stories[0]
}

func (f fixture) requireState(id string, want status.State) {
	f.t.Helper()
	require.Equal(f.t, want, f.story(id).State, id)
}

// elapse moves a claim's deadline or a backoff's end into the past.
func (f fixture) elapse(role, member string) {
	// The removal comes first, so that this works on a full server too.
	const script = `if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then redis.call('ZADD', KEYS[1], 1, ARGV[1]) end return 0`
	require.NoError(f.t, f.s.Client.Eval(f.ctx, script, []string{key(role)}, member).Err())
}

func (f fixture) requireNoKeys() {
	f.t.Helper()
	testenv.Await(f.t, "no key to be left", func() bool { return len(f.s.Keys("*")) == 0 })
}
