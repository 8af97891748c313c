package api

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheOpenAPIDocumentDescribesTheRealReplies(t *testing.T) {
	r := newRig(t, nil)
	doc, err := openapi3.NewLoader().LoadFromData([]byte(r.do("GET /openapi.json", "").body))
	require.NoError(t, err)
	require.NoError(t, doc.Validate(t.Context()))
	r.bury("broken-1")

	var documented, served []string
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			documented = append(documented, method+" "+path)
		}
	}
	for _, route := range r.server.routes {
		if route.name != "GET /ui/*" {
			served = append(served, route.name)
		}
	}
	require.ElementsMatch(t, served, documented)

	bodies := map[string]string{
		"POST /v1/aggregates/{name}/webhook":        `{"ids":["a"]}`,
		"POST /v1/recalculations":                   `{"categoryIds":["a",7]}`,
		"POST /v1/aggregates/{name}/recalculations": `{"ids":["a"]}`,
		"POST /v1/queues/{name}/dead/retry":         `{"ids":["a"]}`,
		"POST /v1/queues/{name}/dead/drop":          `{"all":true}`,
		"PATCH /v1/queues/{name}/settings":          `{"ttl":60,"max_stale":20,"batch_delay":1,"concurrency":2}`,
	}
	for _, name := range served {
		method, path, _ := strings.Cut(name, " ")
		line := concrete(name)
		if strings.HasSuffix(line, "/ids") {
			line += "?state=pending&limit=5"
		}
		if strings.HasSuffix(line, "/values") {
			line += "?id=a&id=broken-1"
		}
		item := doc.Paths.Value(path)
		input := &openapi3filter.RequestValidationInput{
			Request:    r.request(line, bodies[name], "Content-Type: application/json"),
			PathParams: map[string]string{"name": spend, "id": "a"},
			Route:      &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
			Options:    &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
		}
		require.NoError(t, openapi3filter.ValidateRequest(t.Context(), input), name)

		accepted, anonymous := r.do(line, bodies[name], signed(bodies[name])), r.do(line, bodies[name], signed(bodies[name]), "Authorization: ")
		assert.Less(t, accepted.status, http.StatusMultipleChoices, name)
		assert.Equal(t, input.Route.Operation.Security == nil, anonymous.status == http.StatusUnauthorized, name)
		for _, rep := range []reply{accepted, anonymous} {
			assert.NoError(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
				RequestValidationInput: input, Status: rep.status, Header: rep.header, Body: io.NopCloser(strings.NewReader(rep.body)),
				Options: &openapi3filter.Options{IncludeResponseStatus: true},
			}), name)
		}
	}

	failure := doc.Components.Responses["Failure"].Value.Content["application/json"].Schema.Value
	codes := failure.Properties["error"].Value.Properties["code"].Value.Enum
	assert.Len(t, codes, len(statusOf))
	for code := range statusOf {
		assert.Contains(t, codes, string(code))
	}
}
