package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// defineMany defines aggregates a0, a1 and so on, whose sources have further keys.
func (r *rig) defineMany(n int, top, keys string) {
	var file strings.Builder
	file.WriteString("service: products-sync-service\n" + top + "\naggregates:\n")
	for i := range n {
		fmt.Fprintf(&file, `  a%d:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data, %s}
    fields: {totalStock: {op: sum, of: /stock}}
`, i, keys)
	}
	r.Define(file.String())
}

func TestIdleAggregatesCostTheStoreLittleAndStillFindAPlainSADD(t *testing.T) {
	t.Parallel()
	r, n := newRig(t, standard, testenv.On(testenv.Standalone)), sized(40, 500)
	r.defineMany(n, "", "")
	r.Start()
	commands := func() float64 {
		found := regexp.MustCompile(`total_commands_processed:(\d+)`).FindStringSubmatch(r.Store.Client.Info(t.Context(), "stats").Val())
		count, err := strconv.ParseFloat(found[1], 64)
		require.NoError(t, err)
		return count
	}
	time.Sleep(3 * time.Second)
	before, began := commands(), time.Now()
	time.Sleep(sized(5*time.Second, time.Minute))
	perSecond := (commands() - before) / time.Since(began).Seconds()
	measured(t, "%d idle aggregates: %.0f commands a second, those inside scripts included", n, perSecond)
	assert.Less(t, perSecond, float64(sized(8, 6)*n))

	require.NoError(t, r.Store.Client.SAdd(t.Context(), testenv.QueueKey+"_a7", "x").Err())
	within(t, r.window+time.Second, testenv.Await(t, "its call", func() bool { return r.Source.Count("x") > 0 }), "an id from a plain SADD")
}

func TestAggregatesOnOneQuotaShareItAcrossReplicas(t *testing.T) {
	t.Parallel()
	r := newRig(t, brisk)
	r.defineMany(2, "quotas: {shop: 20/s}", "quota: shop")
	replicas := r.StartN(3)
	for _, name := range []string{"a0", "a1"} {
		reply := replicas[0].Do(http.MethodPost, "/v1/aggregates/"+name+"/recalculations", map[string][]string{"ids": testenv.IDs(name, 1000)})
		require.Equal(t, http.StatusAccepted, reply.Status, reply)
	}
	n := sized(140, 600)
	testenv.AwaitWithin(t, time.Minute, "the calls", func() bool { return len(r.Source.Calls()) >= n })

	calls, first := r.Source.Calls()[20:n], 0
	for _, call := range calls {
		if strings.HasPrefix(call.ID, "a0") {
			first++
		}
	}
	perSecond := float64(len(calls)-1) / calls[len(calls)-1].At.Sub(calls[0].At).Seconds()
	measured(t, "%.1f calls a second; %d of %d were the first aggregate's", perSecond, first, len(calls))
	assert.Less(t, perSecond, 23.0)
	assert.InDelta(t, 0.5, float64(first)/float64(len(calls)), 0.3)
	if *exact {
		assert.Greater(t, perSecond, 17.0)
	}
}
