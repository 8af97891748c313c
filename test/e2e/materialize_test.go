package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	client "github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

// catalogue is a bulk source whose ids are 0 and up, and whose stock is an id's version.
type catalogue struct {
	versions []atomic.Int32
	// listed is how many ids exist.
	listed, calls atomic.Int64
	down          atomic.Bool
	url           string
}

func newCatalogue(t *testing.T, size int) *catalogue {
	c := &catalogue{versions: make([]atomic.Int32, size)}
	c.listed.Store(int64(size))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var rows []string
		if r.URL.Path == "/ids" {
			for id := range c.listed.Load() {
				rows = append(rows, strconv.FormatInt(id, 10))
			}
		} else {
			c.calls.Add(1)
			for text := range strings.SplitSeq(r.URL.Query().Get("ids"), ",") {
				if id, err := strconv.ParseInt(text, 10, 64); err == nil && id < c.listed.Load() {
					rows = append(rows, fmt.Sprintf(`{"id":%d,"stock":%d}`, id, c.versions[id].Load()+1))
				}
			}
		}
		_, _ = io.WriteString(w, `{"data":[`+strings.Join(rows, ",")+`]}`)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *catalogue) definition(materialize bool, moreFields string) string {
	return fmt.Sprintf(`
service: products-sync-service
aggregates:
  categoryStats:
    source: {url: "%[1]s/stock?ids={ids}", rows: /data, paging: none, bulk: {size: 100, id: /id}}
    sweep: {url: "%[1]s/ids", rows: /data, paging: none}
    materialize: %[2]t
    fields: {totalStock: {op: sum, of: /stock}%[3]s}
`, c.url, materialize, moreFields)
}

// post changes an id and tells replica.
func (c *catalogue) post(replica *testenv.Replica, id int) (version int) {
	version = int(c.versions[id].Add(1)) + 1
	replica.Enqueue(strconv.Itoa(id))
	return version
}

// count returns how many of the first n ids have an entry that contains text.
func (r *rig) count(n int, text string) (found int) {
	for from := 0; from < n; from += 1000 {
		pipe := r.Store.Client.Pipeline()
		for id := from; id < min(from+1000, n); id++ {
			pipe.Get(r.t.Context(), testenv.EntryKey(strconv.Itoa(id)))
		}
		replies, _ := pipe.Exec(r.t.Context()) // a missing key is an error
		for _, reply := range replies {
			if reply.Err() == nil && strings.Contains(reply.String(), text) {
				found++
			}
		}
	}
	return found
}

func (r *rig) awaitAll(replica *testenv.Replica, n int, text string) time.Duration {
	r.t.Helper()
	return testenv.AwaitWithin(r.t, sized(testenv.Patience, 10*time.Minute), "every value", func() bool {
		time.Sleep(20 * time.Millisecond)
		return replica.Queue().Pass == nil && r.count(n, text) == n
	})
}

// meanwhile calls step again and again until stop is called.
func meanwhile(t *testing.T, step func(i int)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; !stopped.Load(); i++ {
			step(i)
		}
	})
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestADirectReaderNeverMissesAMaterializedValue(t *testing.T) {
	t.Parallel()
	n := sized(600, 100_000)
	r, c := newRig(t, brisk), newCatalogue(t, n)
	r.Define(c.definition(true, ""))
	old := r.StartN(2)
	measured(t, "the first pass over %d ids: %s", n, r.awaitAll(old[0], n, "totalStock"))

	reads, missed := 0, 0
	stopReading := meanwhile(t, func(int) {
		reads, missed = reads+n, missed+n-r.count(n, "totalStock")
		time.Sleep(sized(50*time.Millisecond, time.Second))
	})
	stopWriting := meanwhile(t, func(i int) {
		c.post(old[i%2], i%20)
		time.Sleep(20 * time.Millisecond)
	})
	c.down.Store(true)
	time.Sleep(sized(r.maxStale+500*time.Millisecond, time.Minute))
	c.down.Store(false)
	stopWriting()

	r.Define(c.definition(true, ", products: {op: count}"))
	current := r.Start()
	old[0].Term()
	old[1].Kill()
	r.awaitAll(current, n, "products")
	last := c.post(current, 0)
	testenv.Await(t, "a change", func() bool { return r.stored("0") == last })
	c.post(current, 1)
	current.Kill()
	time.Sleep(r.maxStale + 500*time.Millisecond)
	stopReading()
	measured(t, "%d of %d direct reads missed", missed, reads)
	assert.Zero(t, missed)
	assert.Greater(t, r.life("1"), 7*24*time.Hour)
}

func TestMaterializedValuesComeBackAfterAFlushAndCanBeVerified(t *testing.T) {
	t.Parallel()
	n := sized(600, 100_000)
	r, c := newRig(t, brisk), newCatalogue(t, n)
	r.Define(c.definition(true, ""))
	// With a long lock the check for missing values is rare, and leaves the evidence alone.
	replica := r.Start("LOCK_TTL_SECONDS=10", "MAX_STALE_SECONDS=1")
	first := r.awaitAll(replica, n, "totalStock")

	var slowest time.Duration
	r.Store.DoAll("flushall")
	stop := meanwhile(t, func(i int) {
		began, version := time.Now(), c.post(replica, i%20)
		for r.stored(strconv.Itoa(i%20)) < version && time.Since(began) < testenv.Patience {
			time.Sleep(5 * time.Millisecond)
		}
		slowest = max(slowest, time.Since(began))
	})
	measured(t, "%d values were back after %s; the first pass took %s", n, r.awaitAll(replica, n, "totalStock"), first)

	r.Store.AwaitCheck(t)
	var wrong, missing, orphaned []string
	for i := range 37 {
		c.versions[100+i].Add(1)
		wrong = append(wrong, strconv.Itoa(100+i))
	}
	for i := range 5 {
		missing, orphaned = append(missing, strconv.Itoa(200+i)), append(orphaned, strconv.Itoa(n-5+i))
		r.Store.Client.Del(t.Context(), testenv.EntryKey(missing[i]))
	}
	c.listed.Add(-5)
	api, err := client.New(client.Config{URL: replica.URL, Token: replica.Token})
	require.NoError(t, err)
	began := time.Now()
	v, err := api.Verify(t.Context(), testenv.Aggregate, 0, nil)
	require.NoError(t, err)
	stop()
	measured(t, "verified %d ids in %s, of which %d were changing", v.Checked, time.Since(began), v.Changing)
	require.Len(t, v.Wrong, len(wrong))
	for i, d := range v.Wrong {
		assert.Equal(t, []string{wrong[i], "totalStock"}, append([]string{d.ID}, d.Fields...))
	}
	assert.Equal(t, missing, v.Missing)
	assert.Equal(t, orphaned, v.Orphaned)
	within(t, r.window+time.Second, slowest, "the slowest live change meanwhile")
}

func TestManyIDsAreOneRequestAndOneBulkCall(t *testing.T) {
	t.Parallel()
	r, c := newRig(t, brisk), newCatalogue(t, 49)
	r.Define(c.definition(false, ""))
	replica := r.Start()
	api, err := client.New(client.Config{URL: replica.URL, Token: replica.Token})
	require.NoError(t, err)
	// An absent id at either end of a bulk call would be asked for again, in case the list was cut.
	ids := []string{"No Good", "0", "49"}
	for id := range 49 {
		ids = append(ids, strconv.Itoa(id))
	}
	for range 2 {
		got, err := api.GetMany(t.Context(), testenv.Aggregate, ids...)
		require.NoError(t, err)
		require.Len(t, got.Values, 50)
		assert.Equal(t, 1, testenv.VersionOf(got.Values["48"]))
		assert.JSONEq(t, "null", string(got.Values["49"]))
		assert.Len(t, got.Errors, 1)
		assert.EqualValues(t, 1, c.calls.Load())
	}

	c.down.Store(true)
	get := exec.Command(testenv.Binary(t), "get", testenv.Aggregate, "0", "77", "--url", replica.URL, "--token", replica.Token)
	output, _ := get.CombinedOutput()
	assert.Equal(t, 1, get.ProcessState.ExitCode())
	assert.Regexp(t, `(?s)"totalStock": 1.*"77".*UPSTREAM_ERROR`, string(output))
	tooMany := replica.Do(http.MethodGet, "/v1/aggregates/"+testenv.Aggregate+"/values?"+strings.Join(slices.Repeat([]string{"id=1"}, 201), "&"), nil)
	assert.Equal(t, http.StatusBadRequest, tooMany.Status)
}

func TestAPassTakesLittleMemory(t *testing.T) {
	t.Parallel()
	n := sized(3000, 1_000_000)
	r, c := newRig(t, brisk, testenv.On(testenv.Standalone)), newCatalogue(t, n)
	r.Define(c.definition(true, ""))
	replica, peak := r.Start(), 0.0
	stop := meanwhile(t, func(int) {
		peak = max(peak, replica.Usage().ResidentMB)
		time.Sleep(200 * time.Millisecond)
	})
	took := r.awaitAll(replica, n, "totalStock")
	stop()
	size, err := r.Store.Client.MemoryUsage(t.Context(), keys.Sibling(testenv.QueueKey, "roster"), 0).Result()
	require.NoError(t, err)
	measured(t, "%d ids in %s: the replica peaked at %.0f MB, and the roster takes %d bytes an id", n, took, peak, size/int64(n))
	assert.Less(t, peak, 150.0)
	assert.Less(t, size/int64(n), int64(80))
}
