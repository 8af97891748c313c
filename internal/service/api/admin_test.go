package api

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

const spendQueue = " /v1/queues/spend"

func TestAListingIsPaged(t *testing.T) {
	r := newRig(t, testenv.Real(t).Open(t))
	ids := testenv.IDs("c", 1000)
	r.do(postSpend, idsBody("ids", ids))
	seen, pages := map[string]bool{}, 0
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		var page status.Page
		require.NoError(t, json.Unmarshal(r.do("GET"+spendQueue+"/ids?state=pending&limit=200&cursor="+url.QueryEscape(cursor), "").Data, &page))
		for _, id := range page.IDs {
			seen[id.ID] = true
		}
		cursor = page.Next
	}
	assert.Len(t, seen, len(ids))
	assert.GreaterOrEqual(t, pages, 5)
	assert.JSONEq(t, `{"ids":[],"next":""}`, string(r.do("GET"+spendQueue+"/dead", "").Data))
	refused(t, r.do("GET"+spendQueue+"/ids", ""), status.BadRequest, "use pending")
	refused(t, r.do("GET"+spendQueue+"/dead?limit=1001", ""), status.BadRequest, "1 to 1000")
	refused(t, r.do("GET"+spendQueue+"/dead?cursor=x", ""), status.BadRequest, "cursor")
}

func TestDeadIDsAreShownRetriedAndDropped(t *testing.T) {
	r := newRig(t, nil)
	r.bury("broken-1", "broken-2", "broken-3")
	assert.Contains(t, r.do("GET"+spendQueue+"/dead", "").body, "internal-host")
	assert.Contains(t, r.do("GET"+spendQueue+"/ids/broken-1", "").body, `"state":"dead"`)
	assert.Contains(t, r.do("GET"+spendQueue+"/ids/never", "").body, `"state":"idle"`)

	for _, unclear := range []string{`{}`, `{"ids":[]}`, `{"all":false}`, `{"all":"true"}`, `{"all":true,"ids":["broken-1"]}`, `{"all":true,"ids":[]}`} {
		refused(t, r.do("POST"+spendQueue+"/dead/drop", unclear), status.BadRequest, "either")
	}
	assert.JSONEq(t, `{"retried":1,"left":0}`, string(r.do("POST"+spendQueue+"/dead/retry", `{"ids":["broken-1","never"]}`).Data))
	assert.JSONEq(t, `{"dropped":2}`, string(r.do("POST"+spendQueue+"/dead/drop", `{"all":true}`).Data))
}

func TestOverridesAreCheckedAndCleared(t *testing.T) {
	r := newRig(t, nil)
	const settings = spendQueue + "/settings"
	for body, mention := range map[string]string{
		`{"tll":5}`: "none of ttl", `{"ttl":"5m"}`: "ttl must be", `{"concurrency":1.5}`: "whole number", `{"ttl":-1}`: "ttl",
		`{"batch_delay":9,"max_stale":8}`: "max_stale", `{"rate":1e999}`: "rate", `{"ttl":1e300}`: "ttl",
	} {
		refused(t, r.do("PATCH"+settings, body), status.BadRequest, mention)
	}
	r.do("PATCH"+settings, `{"ttl":60,"note":"why"}`)
	r.do("PATCH"+settings, `{"concurrency":2}`)
	assert.Contains(t, r.do("GET"+settings, "").body, `"overrides":{"ttl":60,"concurrency":2}`)
	assert.Contains(t, r.do("DELETE"+settings, "").body, `"overrides":{},"effective":{"ttl":300`)
}

func TestAdminActionsAreLoggedWithTheirSubject(t *testing.T) {
	r := newRig(t, nil)
	r.do("POST"+spendQueue+"/pause", "", r.bearer(jwt.MapClaims{"sub": "on-call", "scope": "recalc:admin"}), "x-trace-id: t-1")
	assert.Contains(t, r.log.String(), `"action":"pause","aggregate":"spend","subject":"on-call","traceId":"t-1"`)
	assert.Contains(t, r.do(postSpend, `{"ids":["a"]}`).body, `"queued":1`, "a paused queue accepts")
	assert.Contains(t, r.do("GET"+spendQueue, "").body, `"stuck":"paused"`)
	r.do("POST"+spendQueue+"/resume", "")
	assert.Contains(t, r.do("GET"+spendQueue, "").body, `"stuck":"no_worker"`)
	refused(t, r.do("POST /v1/queues/categoryStats/sweep", ""), status.BadRequest, "no sweep")
}
