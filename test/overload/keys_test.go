package overload

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

// Another program puts a list, which recalc never uses, under each of its keys in turn.
func TestWrongTypeUnderEveryKey(t *testing.T) {
	rate := testenv.KeyPrefix + "recalc_" + testenv.Aggregate + "_rate"
	all := map[string]string{
		"entry": testenv.EntryKey("a"), "lease": testenv.KeyPrefix + "lease_{" + testenv.EntryKey("a") + "}",
		"pending": testenv.QueueKey, "lock": testenv.KeyPrefix + "batch-lock", "queues": testenv.KeyPrefix + "queues",
		"rate": rate, "callers": keys.Sibling(rate, "callers"),
	}
	for role := range strings.FieldsSeq("due running claims batches retrying failures dead meta settings workers sweep sweep-lock") {
		all[role] = keys.Sibling(testenv.QueueKey, role)
	}
	for role, key := range all {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			s := standalone(t)
			fleet := newFleet(t, s, "RECONCILE_INTERVAL_SECONDS=1")
			fleet.Define(`
service: shop
aggregates:
  categoryStats:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data, rate: 1000/s}
    fields: {totalStock: {op: sum, of: /stock}}
    sweep: {schedule: "0 3 29 2 *", url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
`)
			fleet.Source.List([]string{"swept"})
			spoil := func() {
				require.NoError(t, s.Client.Eval(t.Context(), `redis.call('DEL', KEYS[1]) return redis.call('RPUSH', KEYS[1], 'junk')`, []string{key}).Err())
			}
			mended := func() bool { return s.Client.Type(t.Context(), key).Val() != "list" }
			// The list of queues is written at the start, and then only every few minutes.
			if role == "queues" {
				spoil()
			}
			r := fleet.Start()
			testenv.Await(t, "the key to be written at the start", mended)
			if role != "queues" {
				spoil()
			}

			began := time.Now()
			require.Equal(t, 1, r.Read("a").Version(), "reads fail open")
			fleet.Source.Change("a")
			testenv.Await(t, "a 202", func() bool {
				reply := r.Enqueue("a")
				require.Contains(t, []string{"", "CACHE_UNAVAILABLE"}, reply.Code)
				return reply.Status == http.StatusAccepted
			})
			testenv.Await(t, "a sweep to be accepted", func() bool {
				return r.Do(http.MethodPost, "/v1/queues/"+testenv.Aggregate+"/sweep", nil).Status/100 == 2
			})
			fleet.AwaitFresh("a", "swept")
			testenv.Await(t, "the key to be mended", mended)
			t.Logf("all worked again after %s, with an audit each second", time.Since(began).Round(time.Millisecond))
			r.AwaitIdle()
		})
	}
}
