package osdu_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/cache/cachetest"
	"github.com/recalc/recalc/cache/osdu"
	"github.com/recalc/recalc/internal/testenv"
)

const (
	list    = "/partitions"
	opendes = "/partitions/opendes"
	other   = "/partitions/other"
)

var mitigation = cache.Timing{TTL: time.Hour, ExpireAfter: 15 * time.Second, ExpireJitter: cache.NoJitter}

// partitionService answers each path with its reply, or with 503 if that is empty.
type partitionService struct {
	replies  sync.Map
	requests atomic.Int64
}

func start(t *testing.T) (*partitionService, *osdu.Partitions) {
	s := &partitionService{}
	s.replies.Store(list, `["opendes", "other"]`)
	s.replies.Store(other, `{"storage-key": {"sensitive": true, "value": "a-secret"}, "limits": {"value": {"a": 1}}}`)
	s.replies.Store(opendes, `{
		"ent-cache-ttl": {"sensitive": false, "value": "3600000"},
		"ent-cache-flush-ttl-base": {"sensitive": false, "value": 15000},
		"ent-cache-flush-ttl-jitter": {"sensitive": false, "value": "0"}}`)
	server := httptest.NewServer(http.StripPrefix("/api/partition/v1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if reply, _ := s.replies.Load(r.URL.Path); reply == nil || reply == "" || r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			_, _ = io.WriteString(w, reply.(string))
		}
	})))
	t.Cleanup(server.Close)
	p, err := osdu.New(osdu.Config{
		URL: server.URL + "/api/partition/v1/", Every: time.Second,
		Token: func(context.Context) (string, error) { return "token", nil },
	})
	require.NoError(t, err)
	require.NoError(t, p.Refresh(t.Context()))
	return s, p
}

func TestAPartitionOverridesItsOwnEntries(t *testing.T) {
	s, partitions := start(t)
	memory := cachetest.New(t)
	kind := cache.Declare[string](new(cache.Registry), cache.Namespace{Service: "entitlements", Name: "groups"})
	groups, err := cache.NewOwner(memory.Cache("entitlements"), kind,
		cache.Source[string]{Load: func(context.Context, string) (string, error) { return "viewers", nil }},
		cache.Policy{Class: cache.AuthMetadata, Override: partitions.ForID})
	require.NoError(t, err)
	life := func(id string) float64 {
		_, ttl := memory.Entry("entitlements_groups_" + id)
		return ttl.Seconds()
	}

	ids, asked := []string{"opendes:ann", "other:ann", "made-up:ann"}, s.requests.Load()
	_, err = groups.GetMany(t.Context(), ids)
	require.NoError(t, err)
	require.InDelta(t, 3600, life(ids[0]), 360)
	require.InDelta(t, 600, life(ids[1]), 60)
	require.InDelta(t, 600, life(ids[2]), 60)

	groups.Expire(t.Context(), ids...)
	require.InDelta(t, 15, life(ids[0]), 0)
	require.InDelta(t, 1.5, life(ids[1]), 0.5)
	require.Equal(t, asked, s.requests.Load(), "a lookup makes no request")
}

func TestTheLastGoodAnswerStands(t *testing.T) {
	for _, fault := range []struct{ path, reply, want string }{
		{list, "", "answered 503"},
		{list, "null", "not the partition API's JSON"},
		{list, "[" + strings.Repeat(`"a",`, 10_000) + `"a"]`, "past the limit"},
		{opendes, "", "answered 503"},
		{opendes, `{"ent-cache-ttl": {"val`, "cut off"},
		{opendes, `{"ent-cache-ttl": {"value": "10m"}}`, "ent-cache-ttl must be a whole number"},
		{opendes, `{"ent-cache-ttl": {"value": "600"}}`, "ent-cache-ttl is 600 milliseconds"},
		{opendes, `{"ent-cache-ttl": {"value": 0}}`, "ent-cache-ttl is 0 milliseconds"},
	} {
		s, p := start(t)
		s.replies.Store(fault.path, fault.reply)
		require.ErrorContains(t, p.Refresh(t.Context()), fault.want)
		require.Equal(t, mitigation, p.Timing("opendes"))
	}
}

func TestRunFollowsChangesPastAFailingPartition(t *testing.T) {
	s, p := start(t)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	defer running.Wait()
	defer stop()

	s.replies.Store(opendes, "")
	s.replies.Store(other, `{"ent-cache-ttl": {"value": 5000}}`)
	testenv.Await(t, "the override arrives", func() bool { return p.Timing("other").TTL == 5*time.Second })
	s.replies.Store(list, `["other"]`)
	testenv.Await(t, "a removed partition is forgotten", func() bool { return p.Timing("opendes") == cache.Timing{} })
}
