package recalc

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/recalc/recalc/status"
)

// EnqueueCategories is Enqueue for the built-in aggregate, by its own route.
func (c *Client) EnqueueCategories(ctx context.Context, ids ...string) (status.Accepted, error) {
	return c.enqueue(ctx, enqueueRoute{path: "/v1/recalculations", field: "categoryIds", most: 100}, ids, nil)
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
	return call[CategoryStats](ctx, c, request{method: http.MethodGet, path: "/v1/category-stats/" + url.PathEscape(id)})
}
