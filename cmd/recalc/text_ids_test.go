package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

const textFile = `
service: shop
aggregates:
  stock:
    source: {url: "${PRODUCTS_SERVICE_URL}/v1/products?category={id}", rows: /data}
    fields: {totalStock: {op: sum, of: /stock}}
    sweep: {url: "${PRODUCTS_SERVICE_URL}/v1/categories", rows: /data, id: /id}
    max_attempts: 1
`

func TestTextIDsStayTextThroughEveryCommandOnACluster(t *testing.T) {
	t.Parallel()
	ids := []string{"ada+shop@example.com", "_kQ3", "-100", "auth0|64b1", "gid://shop/Customer/7", "Tromsø", "Home & Garden",
		"50%2F", "a?b=c#d", `"x", \y`, "/", "*[a]"}
	fleet := testenv.NewFleet(t, testenv.Real(t, testenv.On(testenv.Cluster)), "BATCH_DELAY_SECONDS=0", "CACHE_COMMAND_TIMEOUT_MS=5000")
	fleet.Define(textFile)
	replica := fleet.Start()
	env := config.EnvOf(map[string]string{"RECALC_URL": replica.URL, "JWT_SECRET": testenv.Secret})
	recalc := func(stdin string, args ...string) string {
		var out, complaints strings.Builder
		require.Zero(t, run(t.Context(), args, env, strings.NewReader(stdin), &out, &complaints), "%q: %s", args, &complaints)
		return out.String()
	}
	listed := func(state string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(recalc("", "ids", "stock", "-q", "--state", state), func(r rune) bool { return r == '\n' }))
	}
	awaitStored := func(version int) {
		for _, id := range ids {
			testenv.Await(t, "the value of "+id, func() bool {
				return testenv.VersionOf([]byte(fleet.Store.Client.Get(t.Context(), "shop_stock_"+id).Val())) == version
			})
		}
	}

	recalc("", "pause", "stock")
	recalc(strings.Join(ids, "\n"), "enqueue", "stock", "--exact", "-")
	require.ElementsMatch(t, ids, listed("pending,due"))
	fleet.Source.Follow(func(_ context.Context, call testenv.Call) int {
		if call.ID == "gid://shop/Customer/7" {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	recalc("", "resume", "stock")
	testenv.Await(t, "a dead id", func() bool { return slices.Equal(listed("dead"), []string{"gid://shop/Customer/7"}) })
	fleet.Source.Heal()
	recalc("", "dead", "retry", "stock", "gid://shop/Customer/7")
	awaitStored(1)

	for _, id := range ids {
		var value struct{ ID string }
		require.NoError(t, json.Unmarshal([]byte(recalc("", "get", "stock", "--fresh", "--", id)), &value))
		require.Equal(t, id, value.ID)
		var story status.Story
		require.NoError(t, json.Unmarshal([]byte(recalc("", "inspect", "stock", "--json", "--", id)), &story))
		require.Equal(t, "shop_stock_"+id, story.Entry.Key)
		require.GreaterOrEqual(t, fleet.Source.Count(id), 2, "the source was asked for exactly %s", id)
	}

	version := fleet.Source.Change(ids...)
	fleet.Source.List(ids)
	recalc("", "sweep", "stock")
	awaitStored(version)

	var complaint strings.Builder
	require.Equal(t, exitUsage, run(t.Context(), []string{"get", "stock", "-100"}, env, nil, &complaint, &complaint))
	require.Contains(t, complaint.String(), "put -- before an id")
}
