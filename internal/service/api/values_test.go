package api

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

const (
	postCategories = "POST /v1/recalculations"
	postSpend      = "POST /v1/aggregates/spend/recalculations"
	getCategory    = "GET /v1/category-stats/"
	getSpend       = "GET /v1/aggregates/spend/values/"
)

func TestEnqueueSaysWhatWasNew(t *testing.T) {
	r := newRig(t, nil)
	rep := r.do(postCategories, `{"categoryIds":["a","b","a"]}`)
	assert.Equal(t, http.StatusAccepted, rep.status)
	assert.Equal(t, `{"data":{"queued":2,"scheduled":true},"error":null}`, rep.body)
	assert.Equal(t, "application/json; charset=utf-8", rep.header.Get("Content-Type"))
	assert.JSONEq(t, `{"queued":1,"scheduled":false}`, string(r.do("POST /v1/aggregates/categoryStats/recalculations", `{"ids":["b","c"]}`).Data))
}

func TestIDsAreQueuedAsTheyWereSpelled(t *testing.T) {
	r := newRig(t, nil)
	r.do(postSpend, `{"why":{"ids":["x"]},"ids":[9007199254740993,"007","cus_A:b","\u0041"]}`)
	page, err := r.server.targets[spend].IDs(t.Context(), status.Pending, "", 0)
	require.NoError(t, err)
	var ids []string
	for _, id := range page.IDs {
		ids = append(ids, id.ID)
	}
	assert.ElementsMatch(t, []string{"9007199254740993", "007", "cus_A:b", "A"}, ids)
}

func TestABadEnqueueNamesItsFaultAndQueuesNothing(t *testing.T) {
	r := newRig(t, nil)
	for body, mention := range map[string]string{
		``:              "JSON object",
		`["a"]`:         "JSON object",
		`categoryIds=a`: "JSON object",
		`{"ids":["a"]}`: "categoryIds must be an array of 1 to 100",
		`{"categoryIds":["a"],"background":"true"}`:                 "true or false",
		`{"categoryIds":[]}`:                                        "1 to 100",
		`{"categoryIds":"a"}`:                                       "1 to 100",
		`{"categoryIds":["a",null]}`:                                "categoryIds[1]",
		`{"categoryIds":[1.5]}`:                                     "categoryIds[0]",
		`{"categoryIds":[1e3]}`:                                     "categoryIds[0]",
		`{"categoryIds":[["a"]]}`:                                   "categoryIds[0]",
		`{"categoryIds":["a","Widgets"]}`:                           `"Widgets"`,
		`{"categoryIds":["a"," b"]}`:                                `" b"`,
		`{"categoryIds":["a",""]}`:                                  `""`,
		`{"categoryIds":["a"`:                                       "not valid JSON",
		`{"categoryIds":["a",]}`:                                    "not valid JSON",
		`{"categoryIds":["a"]}{}`:                                   "goes on",
		`{"categoryIds":["a"],"categoryIds":["b"]}`:                 "twice",
		`{"categoryIds":["a"],"x":` + strings.Repeat("[", 500_000):  "nested",
		idsBody("categoryIds", []string{strings.Repeat("a", 65)}):   "64",
		idsBody("categoryIds", []string{strings.Repeat("a", 9000)}): "64",
		idsBody("categoryIds", testenv.IDs("c", 101)):               "1 to 100",
	} {
		rep := r.do(postCategories, body)
		refused(t, rep, status.BadRequest, mention)
		assert.Less(t, len(rep.body), 500)
	}
	refused(t, r.do(postSpend, idsBody("ids", testenv.IDs("c", 1001))), status.BadRequest, "1 to 1000")
	refused(t, r.do(postSpend, "x", "Content-Encoding: gzip"), status.BadRequest, "gzip")
	assert.Equal(t, 2, strings.Count(r.do("GET /v1/queues", "").body, `"depth":0`))
}

func TestABodyMayBeAFileFromAnyEditor(t *testing.T) {
	r := newRig(t, nil)
	const text = "{\r\n\"ids\": [\"a\"]\r\n}\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, body := range []string{text, "\ufeff" + text, utf16} {
		assert.Equal(t, http.StatusAccepted, r.do(postSpend, body, "Content-Type: multipart/form-data; boundary=x").status)
	}
}

func TestAFullQueueRefusesOnlyNewIDs(t *testing.T) {
	r := newRig(t, nil)
	first := idsBody("ids", testenv.IDs("a", 1000))
	require.Equal(t, http.StatusAccepted, r.do(postSpend, first).status)
	refused(t, r.do(postSpend, idsBody("ids", testenv.IDs("b", 501))), status.QueueFull, "")
	assert.Equal(t, http.StatusAccepted, r.do(postSpend, first).status)
}

func TestOnlyABackgroundEnqueueLeavesTheStoredValueAlone(t *testing.T) {
	r := newRig(t, nil)
	r.do(getSpend+"a", "")
	life := func(body string) float64 {
		require.Equal(t, http.StatusAccepted, r.do(postSpend, body).status)
		story, err := r.server.targets[spend].Inspect(t.Context(), "a")
		require.NoError(t, err)
		return story.Entry.TTLSeconds
	}
	assert.Greater(t, life(`{"background":true,"ids":["a"]}`), 200.0)
	assert.Less(t, life(`{"background":false,"ids":["a"]}`), 10.0)
}

func TestAnUnescapedSlashIsNotTakenForAnAbsence(t *testing.T) {
	refused(t, newRig(t, nil).do(getSpend+"gid://shop/Customer/7", ""), status.BadRequest, "%2F")
}

func TestAReadIsCachedUnlessTheCallerSaysNo(t *testing.T) {
	r := newRig(t, nil)
	first := r.do(getCategory+"a", "")
	assert.Equal(t, `{"data":{"categoryId":"a","productCount":3,"totalStock":1,"averagePrice":9.90,"computedAt":"2026-01-02T03:04:05.678Z"},"error":null}`, first.body)
	assert.Equal(t, first.body, r.do("GET /v1/aggregates/categoryStats/values/a/?x=1", "", "Cache-Control: max-age=5").body)
	for i, directive := range []string{"no-cache", "max-age=0, No-Store"} {
		assert.Equal(t, i+2, testenv.VersionOf(r.do(getCategory+"a", "", "Cache-Control: "+directive).Data))
		assert.Equal(t, i+2, testenv.VersionOf(r.do(getCategory+"a", "").Data), "the entry is repaired")
	}
	assert.Len(t, r.do(getSpend+"large", "").Data, 200<<10+2)
}

func TestAnOddCategoryIDReachesTheSourceExactlyAndUncached(t *testing.T) {
	r := newRig(t, nil)
	for _, id := range []string{"Widgets", "a/b", "..", "50%", "a+b c", "é", "a?b#c", "x://y"} {
		before := r.loads.Load()
		for range 2 {
			assert.Contains(t, r.do(getCategory+url.PathEscape(id), "").body, `"categoryId":"`+id+`"`)
		}
		assert.EqualValues(t, 2, r.loads.Load()-before, id)
	}
	refused(t, r.do(getSpend+"a%2Fb", ""), status.BadRequest, `"a/b"`)
	refused(t, r.dial(r.head(getCategory+"50%")).reply(), status.BadRequest, "%25")
}

func TestSourceFailuresShowTheirTextToAdminsOnly(t *testing.T) {
	r := newRig(t, nil)
	refused(t, r.do(getCategory+"absent", ""), status.NotFound, "no value")
	refused(t, r.do(getCategory+"late", ""), status.UpstreamTimeout, "in time")
	refused(t, r.do(getCategory+"broken", ""), status.UpstreamError, "internal-host")
	rep := r.do(getCategory+"broken", "", r.bearer(nil))
	refused(t, rep, status.UpstreamError, "")
	assert.NotContains(t, rep.body, "internal-host")
}

func TestInAnOutageReadsPassAndEnqueuesFailWithoutALineEach(t *testing.T) {
	server := testenv.Real(t)
	r := newRig(t, server.Open(t))
	server.Kill()
	began := time.Now()
	for _, id := range testenv.IDs("c", 50) {
		refused(t, r.do(postSpend, idsBody("ids", []string{id})), status.CacheUnavailable, "safe to repeat")
		require.Equal(t, http.StatusOK, r.do(getSpend+id, "").status)
	}
	assert.LessOrEqual(t, strings.Count(r.log.String(), "\n"), 1+int(time.Since(began).Seconds()))
	assert.Equal(t, http.StatusOK, r.do("GET /ready", "").status)
	assert.JSONEq(t, `{"status":"ok","service":"shop","cache":{"store":"redis","disabled":true,"hits":0,"misses":0,"skipped":50}}`,
		string(r.do("GET /health", "").Data))
	metrics := r.do("GET /metrics", "").body
	assert.Contains(t, metrics, `recalc_ids_refused_total{aggregate="spend"} 50`)
	assert.NotContains(t, metrics, "recalc_queue_depth", "an unreadable queue must not look empty")
}
