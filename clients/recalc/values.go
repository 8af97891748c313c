package recalc

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/recalc/recalc/internal/builtin"
)

// Get returns an id's value, read through the cache. The error's code is
// status.NotFound when the source has none. Under cache.WithNoCache, as in an
// aggregate's function, it is GetFresh.
func (c *Client) Get(ctx context.Context, name, id string) (json.RawMessage, error) {
	return c.call[json.RawMessage](ctx, request{method: http.MethodGet, path: valuePath(name, id)})
}

// GetFresh is Get, but loads the value from its source and repairs the entry.
func (c *Client) GetFresh(ctx context.Context, name, id string) (json.RawMessage, error) {
	return c.call[json.RawMessage](ctx, request{method: http.MethodGet, path: valuePath(name, id), noCache: true})
}

// Value is Client.Get, decoded into a T.
func Value[T any](ctx context.Context, c *Client, name, id string) (T, error) {
	return c.call[T](ctx, request{method: http.MethodGet, path: valuePath(name, id)})
}

// CategoryStats is the value of the built-in aggregate. Its decimals are exact.
type CategoryStats struct {
	CategoryID   string      `json:"categoryId"`
	ProductCount int         `json:"productCount"`
	TotalStock   json.Number `json:"totalStock"`
	AveragePrice json.Number `json:"averagePrice"`
	ComputedAt   time.Time   `json:"computedAt"`
}

// CategoryStats reads the built-in aggregate by its own route.
func (c *Client) CategoryStats(ctx context.Context, id string) (CategoryStats, error) {
	return c.call[CategoryStats](ctx, request{method: http.MethodGet, path: builtin.ReadPath + url.PathEscape(id)})
}

func aggregatePath(name string) string { return "/v1/aggregates/" + url.PathEscape(name) }

func valuePath(name, id string) string { return aggregatePath(name) + "/values/" + url.PathEscape(id) }
