package api

import (
	"net"
	"net/http"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestShutdownFailsReadyAndFinishesWhatIsUnderWay(t *testing.T) {
	r := newRig(t, nil, func(r *rig) { r.grace = time.Hour })
	rested := r.dial(r.head("GET /ready"))
	require.Equal(t, http.StatusOK, rested.reply().status)
	reader, sender := r.dial(r.head(getSpend+"hang")), r.dial(r.head(postSpend, length(13))+`{"ids":`)
	r.awaitUsed(&r.server.targets[spend].waiting, 1)
	r.awaitPhase(receiving, 1)

	r.stop()
	testenv.Await(t, "/ready to fail", func() bool { return r.do("GET /ready", "").Error.Code == status.NotReady })
	assert.Equal(t, http.StatusOK, r.do("GET /health", "").status)
	assert.Equal(t, http.StatusAccepted, r.do(postSpend, `{"ids":["late"]}`).status, "a load balancer learns of the stop late")
	sender.send(`["a"]}`)
	assert.Equal(t, http.StatusAccepted, sender.reply().status)
	sender.awaitClose()
	r.release()
	assert.Equal(t, http.StatusOK, reader.reply().status)

	<-r.stopped // long before the grace is over
	rested.awaitClose()
	_, err := net.Dial("tcp", r.addr)
	assert.Error(t, err)
}

func TestARequestThatOutlastsTheGraceGetsA503(t *testing.T) {
	r := newRig(t, nil)
	reader := r.dial(r.head(getSpend + "hang"))
	r.dial("GET /never-finis")
	r.awaitUsed(&r.server.targets[spend].waiting, 1)
	r.stop()
	refused(t, reader.reply(), status.NotReady, "shutting down")
	<-r.stopped
	stacks := make([]byte, 1<<20)
	testenv.Await(t, "the server's goroutines to end", func() bool {
		return !regexp.MustCompile(`api\.\(\*(Server|conn)`).Match(stacks[:runtime.Stack(stacks, true)])
	})
}
