package recalc

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/recalc/recalc/status"
)

const maxCategoriesPerRequest = 100

// Enqueue asks for the values of ids to be recomputed. It takes any number of
// ids. If it fails after some were accepted, the error is a *PartialError.
func (c *Client) Enqueue(ctx context.Context, name string, ids ...string) (status.Accepted, error) {
	return c.EnqueueWithProgress(ctx, name, ids, nil)
}

// EnqueueWithProgress is Enqueue, calling progress with the number of ids
// accepted so far after each request.
func (c *Client) EnqueueWithProgress(ctx context.Context, name string, ids []string, progress func(sent int)) (status.Accepted, error) {
	return c.enqueue(ctx, aggregatePath(name)+"/recalculations", "ids", status.MaxIDsPerRequest, ids, progress)
}

// EnqueueCategories is Enqueue for the built-in aggregate, by its own route.
func (c *Client) EnqueueCategories(ctx context.Context, ids ...string) (status.Accepted, error) {
	return c.enqueue(ctx, "/v1/recalculations", "categoryIds", maxCategoriesPerRequest, ids, nil)
}

// PartialError reports that the first Sent ids of a list were accepted and the rest were not.
type PartialError struct {
	Sent int
	Err  error
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("after %d ids were accepted: %v", e.Sent, e.Err)
}

func (e *PartialError) Unwrap() error { return e.Err }

// enqueue sends ids in order. A request is admitted whole or not at all, so one
// larger than the queue's capacity would be refused for ever: the size halves
// on each QUEUE_FULL, and grows back as requests are accepted.
func (c *Client) enqueue(ctx context.Context, path, field string, most int, ids []string, progress func(int)) (status.Accepted, error) {
	var total status.Accepted
	size := most
	for sent := 0; sent < len(ids); {
		var accepted status.Accepted
		err := c.retry(ctx, func() error {
			size = min(size, len(ids)-sent)
			body := map[string][]string{field: ids[sent : sent+size]}
			err := c.send(ctx, request{method: http.MethodPost, path: path, body: body}, &accepted)
			if CodeOf(err) == status.QueueFull {
				size = (size + 1) / 2
			}
			return err
		})
		if err != nil {
			if sent > 0 {
				err = &PartialError{Sent: sent, Err: err}
			}
			return total, err
		}
		sent += size
		size = min(size+size/8+1, most)
		total.Queued += accepted.Queued
		total.Scheduled = total.Scheduled || accepted.Scheduled
		if progress != nil {
			progress(sent)
		}
	}
	return total, nil
}

// Get returns an id's value, read through the cache. The error's code is
// status.NotFound when the source has none.
func (c *Client) Get(ctx context.Context, name, id string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodGet, path: valuePath(name, id)})
}

// GetFresh is Get, but loads the value from its source and repairs the entry.
func (c *Client) GetFresh(ctx context.Context, name, id string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodGet, path: valuePath(name, id), noCache: true})
}

// Value is Client.Get, decoded into a T.
func Value[T any](ctx context.Context, c *Client, name, id string) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: valuePath(name, id)})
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

func aggregatePath(name string) string { return "/v1/aggregates/" + url.PathEscape(name) }

func valuePath(name, id string) string { return aggregatePath(name) + "/values/" + url.PathEscape(id) }
