package api

import (
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/service/telemetry"
)

// scarceFiles accepts connections as a process with few file descriptors would.
type scarceFiles struct {
	net.Listener
	exhausted func() bool
}

func (l scarceFiles) Accept() (net.Conn, error) {
	if l.exhausted() {
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	}
	c, _ := net.Pipe()
	return c, nil
}

func TestClientsLeaveSomeOpenFilesToTheStoreAndTheSources(t *testing.T) {
	conns := newConnections(telemetry.NewMetrics("test", "all"))
	ln := scarceFiles{exhausted: func() bool { return conns.count() == 1000 }}
	for range 1500 {
		_, err := conns.accept(ln)
		require.NoError(t, err)
	}
	assert.Equal(t, 750, conns.count())
}

func TestTheBoundRecoversFromAPassingShortageOfFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conns := newConnections(telemetry.NewMetrics("test", "all"))
		short := true
		ln := scarceFiles{exhausted: func() bool {
			defer func() { short = false }()
			return short
		}}
		accept := func() {
			for range 1000 {
				_, err := conns.accept(ln)
				require.NoError(t, err)
			}
		}
		accept()
		require.Equal(t, fewestConnections, conns.count())

		time.Sleep(11 * time.Second)
		accept()

		assert.Equal(t, fewestConnections+1000, conns.count())
	})
}
