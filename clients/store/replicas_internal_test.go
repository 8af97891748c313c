package store

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func replicationInfo(replID string, states ...string) string {
	info := "# Replication\r\nrole:master\r\n"
	for i, state := range states {
		info += fmt.Sprintf("slave%d:ip=127.0.0.1,port=1,state=%s,offset=0,lag=0\r\n", i, state)
	}
	return info + "master_replid:" + replID + "\r\n"
}

func TestEveryReplicaIsNeededUntilAGraceAfterItIsLost(t *testing.T) {
	var w replicaWatch
	assert.Equal(t, 0, w.learn(replicationInfo("a")))
	assert.Equal(t, 1, w.learn(replicationInfo("a", "online", "wait_bgsave")))
	assert.Equal(t, 2, w.learn(replicationInfo("a", "online", "online")))
	assert.Equal(t, 2, w.learn(replicationInfo("a", "online")), "the other may have been promoted")

	w.lostAt = w.lostAt.Add(-replicaGrace)
	assert.Equal(t, 1, w.learn(replicationInfo("a", "online")))
	assert.Equal(t, 1, w.learn(replicationInfo("a")), "the last has a grace of its own")

	assert.Equal(t, 2, w.learn(replicationInfo("a", "online", "online")))
	assert.Equal(t, 2, w.learn(replicationInfo("a", "online")))
	w.lostAt = w.lostAt.Add(-replicaGrace)
	assert.Equal(t, 2, w.learn(replicationInfo("a")), "a further loss starts the grace again")

	assert.Equal(t, 0, w.learn(replicationInfo("b")), "a new primary inherits no grace")
	assert.Equal(t, 1, w.learn(replicationInfo("b", "online")))
}
