package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/testenv"
)

var scenarios = []struct {
	name string
	run  func(*testing.T, *rig)
}{
	{"hot-ids", hotIDs},
	{"killed-worker", killedWorker},
	{"terminated-worker", terminatedWorker},
	{"frozen-worker", frozenWorker},
	{"every-replica-killed", everyReplicaKilled},
	{"change-during-recomputation", changeDuringRecomputation},
	{"slow-reader", slowReader},
	{"sweep-past-the-cap", sweepPastTheCap},
	{"recovery-and-inspection", recoveryAndInspection},
	{"full-store", fullStore},
	{"flushed-scripts", flushedScripts},
	{"exact-cap", exactCap},
	{"cold-id", coldID},
	{"read-through", readThrough},
}

func onEach(t *testing.T, topologies []testenv.Topology, f func(t *testing.T, on testenv.Option)) {
	for _, topology := range topologies {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			f(t, testenv.On(topology))
		})
	}
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.run(t, newRig(t, standard))
		})
	}
}

func TestTopology(t *testing.T) {
	t.Parallel()
	onEach(t, testenv.Topologies, func(t *testing.T, on testenv.Option) {
		// In turn, so that one cluster serves them all.
		for _, scenario := range scenarios {
			t.Run(scenario.name, func(t *testing.T) {
				r := newRig(t, brisk, on)
				scenario.run(t, r)
				for _, node := range append(r.Store.Queue.Nodes(), r.Store.Nodes()...) {
					assert.Empty(t, node.Do("ACL", "LOG").Val(), "the smallest ACL is enough")
				}
			})
		}
	})
}
