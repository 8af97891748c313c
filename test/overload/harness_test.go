package overload

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// newFleet has a short window, and a deadline that a busy machine meets.
func newFleet(t *testing.T, s *testenv.Server, env ...string) *testenv.Fleet {
	return testenv.NewFleet(t, s, append([]string{"BATCH_DELAY_SECONDS=0.05", "CACHE_COMMAND_TIMEOUT_MS=10000"}, env...)...)
}

func standalone(t *testing.T, options ...testenv.Option) *testenv.Server {
	return testenv.Real(t, append(options, testenv.On(testenv.Standalone))...)
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// requirePeakBelow checks the most memory that the replica has ever held, which
// sampling would miss. Only Linux tells, so call it last.
func requirePeakBelow(t *testing.T, r *testenv.Replica, megabytes int) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID()))
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("this system does not tell a process's peak memory")
	}
	require.NoError(t, err)
	kilobytes, err := strconv.Atoi(string(highWaterMark.FindSubmatch(text)[1]))
	require.NoError(t, err)
	t.Logf("peak memory: %d MB", kilobytes>>10)
	require.Less(t, kilobytes>>10, megabytes)
}

// requireRecovery waits until a new id can be read, enqueued and recomputed.
func requireRecovery(t *testing.T, fleet *testenv.Fleet, r *testenv.Replica) {
	t.Helper()
	began := time.Now()
	id := "after-" + strconv.FormatInt(began.UnixNano(), 36)
	testenv.Await(t, "a read", func() bool { return r.Read(id).Status == http.StatusOK })
	fleet.Source.Change(id)
	testenv.Await(t, "a 202", func() bool { return r.Enqueue(id).Status == http.StatusAccepted })
	fleet.AwaitFresh(id)
	t.Logf("a read, an enqueue and its value took %s afterwards", time.Since(began).Round(time.Millisecond))
}

// tally sorts replies by their status and code. It is safe for concurrent use.
type tally struct {
	t     *testing.T
	mu    sync.Mutex
	times map[string][]time.Duration
}

func newTally(t *testing.T) *tally { return &tally{t: t, times: map[string][]time.Duration{}} }

func (y *tally) add(reply testenv.Reply) testenv.Reply {
	outcome := strings.TrimSpace(fmt.Sprint(reply.Status, " ", reply.Code))
	if reply.Err != nil {
		outcome = reply.Err.Error()
	} else if reply.Status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "" {
		outcome += " without Retry-After"
	}
	y.mu.Lock()
	defer y.mu.Unlock()
	y.times[outcome] = append(y.times[outcome], reply.Took)
	return reply
}

func (y *tally) count(outcome string) int {
	y.mu.Lock()
	defer y.mu.Unlock()
	return len(y.times[outcome])
}

// expect logs how long each outcome took. The first must have occurred, and none but those named.
func (y *tally) expect(outcomes ...string) {
	y.t.Helper()
	seen := slices.Sorted(maps.Keys(y.times))
	for _, outcome := range seen {
		times := slices.Sorted(slices.Values(y.times[outcome]))
		y.t.Logf("%s: %d replies, median %s, p99 %s", outcome, len(times),
			times[len(times)/2].Round(10*time.Microsecond), times[len(times)*99/100].Round(10*time.Microsecond))
	}
	assert.Subset(y.t, outcomes, seen)
	assert.Contains(y.t, seen, outcomes[0])
}

// inParallel does job 0 to n-1 on the given number of goroutines.
func inParallel(goroutines, n int, job func(i int)) {
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for i := g; i < n; i += goroutines {
				job(i)
			}
		})
	}
	wg.Wait()
}

func dial(t *testing.T, r *testenv.Replica) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn
}

// enqueueHead is a request up to its body, which the given header frames.
func enqueueHead(r *testenv.Replica, framing string) string {
	return "POST /v1/recalculations HTTP/1.1\r\nHost: recalc\r\nContent-Type: application/json\r\n" +
		"Authorization: Bearer " + r.Token + "\r\n" + framing + "\r\n\r\n"
}
