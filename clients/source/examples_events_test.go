package source

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExampleWebhooksFindTheirIDs(t *testing.T) {
	for name, c := range map[string]struct{ event, ids string }{
		"stripe":         {`{"type":"charge.updated","data":{"object":{"id":"ch_1","customer":"cus_7"},"previous_attributes":{"customer":null}}}`, "cus_7"},
		"github":         {`{"action":"transferred","changes":{"new_issue":{"id":3},"new_repository":{"id":4,"name":"shop"}},"issue":{"id":1},"repository":{"id":2,"name":".github"}}`, ".github shop"},
		"github-graphql": {`{"action":"closed","pull_request":{"id":1},"repository":{"id":2,"name":"shop"}}`, "shop"},
		"shopify":        {`{"id":1,"customer":{"id":7,"admin_graphql_api_id":"gid:\/\/shopify\/Customer\/7"}}`, "gid://shopify/Customer/7"},
	} {
		def := example(t, name, "http://source.invalid")
		event, err := def.Webhook.Read([]byte(c.event), def.IDRule())
		require.NoError(t, err)
		require.Equal(t, strings.Fields(c.ids), event.IDs, name)
	}
}

func TestGitHubsExamplesSweepForTheEventsThatAreLost(t *testing.T) {
	for name, listing := range map[string]http.HandlerFunc{
		"github": replying(`[{"id":1,"name":"shop"},{"id":2,"name":"docs"}]`),
		"github-graphql": replying(`{"data":{"repositoryOwner":{"repositories":{"nodes":[{"name":"shop"},{"name":"docs"}],` +
			`"pageInfo":{"endCursor":"c","hasNextPage":false}}}}}`),
	} {
		var ids []string
		require.NoError(t, connect(t, example(t, name, serve(t, listing))).List(t.Context(), func(id string) error {
			ids = append(ids, id)
			return nil
		}))
		require.Equal(t, []string{"shop", "docs"}, ids, name)
	}
}
