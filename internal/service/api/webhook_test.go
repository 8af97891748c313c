package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

const postEvent = "POST /v1/aggregates/spend/webhook"

// signed is the header with which GitHub would send body.
func signed(body string) string {
	mac := hmac.New(sha256.New, []byte("hush"))
	mac.Write([]byte(body))
	return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))
}

func (r *rig) event(body string) reply { return r.do(postEvent, body, signed(body), "Authorization: ") }

func (r *rig) story(id string) status.Story {
	story, err := r.server.targets[spend].Inspect(r.t.Context(), id)
	require.NoError(r.t, err)
	return story
}

func (r *rig) requireCounted(counts map[string]int) {
	metrics := r.do("GET /metrics", "").body
	for outcome, n := range counts {
		require.Contains(r.t, metrics, fmt.Sprintf("recalc_webhook_events_total{aggregate=%q,outcome=%q} %d\n", spend, outcome, n))
	}
}

func TestOnlyASignedEventQueuesItsIDs(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	const body = `{"ids":["a",7]}`
	refused(t, r.do(postEvent, body), status.Unauthenticated, "no X-Hub-Signature-256")
	refused(t, r.do(postEvent, body, signed(body+" ")), status.Unauthenticated, "does not match")
	refused(t, r.event(body+strings.Repeat(" ", maxBodyBytes)), status.PayloadTooLarge, "1 MiB")
	refused(t, r.event("<ids>a</ids>"), status.BadRequest, "not JSON")
	for _, name := range []string{categories, "nothing"} {
		refused(t, r.do("POST /v1/aggregates/"+name+"/webhook", body, signed(body)), status.NotFound, "no aggregate of this name has a webhook")
	}
	require.Equal(t, status.Idle, r.story("a").State)

	for body, want := range map[string]string{
		body:                  `202 {"ids":2,"queued":2,"background":false}`,
		`{"zen":"ping"}`:      `200 {"ids":0,"queued":0,"background":false}`,
		`{"ids":["b c","d"]}`: `202 {"ids":1,"queued":1,"background":false}`,
	} {
		rep := r.event(body)
		assert.Equal(t, want, fmt.Sprintf("%d %s", rep.status, rep.Data))
	}
	for _, id := range []string{"a", "7", "d"} {
		assert.Equal(t, status.Pending, r.story(id).State)
	}
	r.requireCounted(map[string]int{"accepted": 1, "no_ids": 1, "bad_id": 1, "bad_signature": 2, "bad_body": 2, "unavailable": 0})
	assert.NotContains(t, r.log.String(), "hush")
}

func TestAnEventThatMeetsAFullQueueIsStillRecomputed(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Real(t).Open(t))
	before := testenv.VersionOf(r.do(getSpend+"a", "").Data)
	require.Equal(t, http.StatusAccepted, r.event(idsBody("ids", testenv.IDs("absent-", 1500))).status)
	require.JSONEq(t, `{"ids":1,"queued":1,"background":true}`, string(r.event(`{"ids":"a"}`).Data))
	story := r.story("a")
	require.Equal(t, status.Background, story.State)
	require.Less(t, story.Entry.TTLSeconds, 10.0, "the source did change")
	r.requireCounted(map[string]int{"accepted": 1, "background": 1})
	require.Zero(t, r.server.targets["spend"].Stats().Refused, "no id was turned away")

	r.drain()
	testenv.Await(t, "a new value", func() bool { story := r.story("a"); return story.State == status.Idle && story.Entry.TTLSeconds > 100 })
	require.Greater(t, testenv.VersionOf(r.do(getSpend+"a", "").Data), before)
}

func TestAnEventIsNotAcknowledgedWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	server := testenv.Real(t)
	r := newRig(t, server.Open(t))
	server.Nodes()[0].Kill()
	refused(t, r.event(`{"ids":"a"}`), status.CacheUnavailable, "")
	r.requireCounted(map[string]int{"unavailable": 1, "accepted": 0})
}

func TestUnsignedBodiesLeaveRoomForCallersWithTokens(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, func(r *rig) { r.server.limits.eventBytes.most = 0 })
	large := `{"ids":["a"]}` + strings.Repeat(" ", smallBody)
	refused(t, r.event(large), status.Overloaded, "")
	require.Equal(t, http.StatusAccepted, r.do(postSpend, large).status)
}
