package recalc

import (
	"context"
	"net/http"

	"github.com/recalc/recalc/status"
)

// Health returns the answering replica's view of itself.
func (c *Client) Health(ctx context.Context) (status.Health, error) {
	return c.call[status.Health](ctx, request{method: http.MethodGet, path: "/health"})
}

// Ready returns nil if the answering replica should get traffic. It does not retry.
func (c *Client) Ready(ctx context.Context) error {
	return c.send(ctx, request{method: http.MethodGet, path: "/ready"}, &struct{}{})
}

// Metrics returns the answering replica's metrics in Prometheus's text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	return c.fetch(ctx, request{method: http.MethodGet, path: "/metrics"})
}

// OpenAPI returns the API's OpenAPI document.
func (c *Client) OpenAPI(ctx context.Context) ([]byte, error) {
	return c.fetch(ctx, request{method: http.MethodGet, path: "/openapi.json"})
}
