package recalc

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/wire"
	"github.com/recalc/recalc/status"
)

// Queues returns the queues that the token may read.
func (c *Client) Queues(ctx context.Context) ([]status.Queue, error) {
	return c.call[[]status.Queue](ctx, request{method: http.MethodGet, path: "/v1/queues"})
}

// Queue returns one aggregate's queue.
func (c *Client) Queue(ctx context.Context, name string) (status.Queue, error) {
	return c.call[status.Queue](ctx, onQueue(http.MethodGet, name, "", nil))
}

// IDs returns a page of the ids in a state. The cursor is "" or the Next of the
// page before; a limit of 0 leaves the page's size to the server.
func (c *Client) IDs(ctx context.Context, name string, state status.State, cursor string, limit int) (status.Page, error) {
	query := pageQuery(cursor, limit)
	query.Set("state", string(state))
	return c.call[status.Page](ctx, onQueue(http.MethodGet, name, "/ids?"+query.Encode(), nil))
}

// Dead returns a page of the dead ids with their last errors, paged as IDs is.
func (c *Client) Dead(ctx context.Context, name, cursor string, limit int) (status.Page, error) {
	return c.call[status.Page](ctx, onQueue(http.MethodGet, name, "/dead?"+pageQuery(cursor, limit).Encode(), nil))
}

// Inspect returns everything known about one id.
func (c *Client) Inspect(ctx context.Context, name, id string) (status.Story, error) {
	return c.call[status.Story](ctx, onQueue(http.MethodGet, name, "/ids/"+url.PathEscape(id), nil))
}

// selection names the dead ids that an action applies to.
type selection struct {
	IDs []string `json:"ids,omitempty"`
	All bool     `json:"all,omitempty"`
}

// RetryDead queues the given dead ids again, as far as the queue has room.
func (c *Client) RetryDead(ctx context.Context, name string, ids ...string) (status.Revived, error) {
	var total status.Revived
	for part := range slices.Chunk(ids, limits.IDsPerRequest) {
		r, err := c.call[status.Revived](ctx, onQueue(http.MethodPost, name, "/dead/retry", selection{IDs: part}))
		if err != nil {
			return total, err
		}
		total.Retried += r.Retried
		total.Left += r.Left
	}
	return total, nil
}

// RetryAllDead queues every dead id again, as far as the queue has room.
func (c *Client) RetryAllDead(ctx context.Context, name string) (status.Revived, error) {
	return c.call[status.Revived](ctx, onQueue(http.MethodPost, name, "/dead/retry", selection{All: true}))
}

// DropDead forgets the given dead ids and returns how many of them were dead.
func (c *Client) DropDead(ctx context.Context, name string, ids ...string) (int, error) {
	total := 0
	for part := range slices.Chunk(ids, limits.IDsPerRequest) {
		r, err := c.call[wire.Dropped](ctx, onQueue(http.MethodPost, name, "/dead/drop", selection{IDs: part}))
		if err != nil {
			return total, err
		}
		total += r.Dropped
	}
	return total, nil
}

// DropAllDead forgets every dead id and returns how many there were.
func (c *Client) DropAllDead(ctx context.Context, name string) (int, error) {
	r, err := c.call[wire.Dropped](ctx, onQueue(http.MethodPost, name, "/dead/drop", selection{All: true}))
	return r.Dropped, err
}

// Pause stops the whole fleet from draining a queue. It still accepts ids, and reads still load.
func (c *Client) Pause(ctx context.Context, name string) error { return c.act(ctx, name, "/pause") }

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, name string) error { return c.act(ctx, name, "/resume") }

// Sweep asks the fleet to list every id of an aggregate and enqueue it. It does not wait for that.
func (c *Client) Sweep(ctx context.Context, name string) error { return c.act(ctx, name, "/sweep") }

// HandBack pauses a queue, returns every waiting id to the pending set, and says how many it moved.
func (c *Client) HandBack(ctx context.Context, name string) (int, error) {
	r, err := c.call[wire.HandedBack](ctx, onQueue(http.MethodPost, name, "/handback", nil))
	return r.Returned, err
}

// Tuning returns a queue's overrides and the settings that result.
func (c *Client) Tuning(ctx context.Context, name string) (status.Tuning, error) {
	return c.call[status.Tuning](ctx, onQueue(http.MethodGet, name, "/settings", nil))
}

// Override changes the non-nil settings for the whole fleet and leaves the others.
func (c *Client) Override(ctx context.Context, name string, s status.Settings) (status.Tuning, error) {
	return c.call[status.Tuning](ctx, onQueue(http.MethodPatch, name, "/settings", s))
}

// ClearOverrides returns a queue to its configured settings.
func (c *Client) ClearOverrides(ctx context.Context, name string) (status.Tuning, error) {
	return c.call[status.Tuning](ctx, onQueue(http.MethodDelete, name, "/settings", nil))
}

func (c *Client) act(ctx context.Context, name, action string) error {
	_, err := c.call[struct{}](ctx, onQueue(http.MethodPost, name, action, nil))
	return err
}

func onQueue(method, name, rest string, body any) request {
	return request{method: method, path: "/v1/queues/" + url.PathEscape(name) + rest, body: body}
}

func pageQuery(cursor string, limit int) url.Values {
	query := url.Values{}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return query
}
