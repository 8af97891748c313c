package recalc

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/status"
)

// Enqueue says that ids have changed, which expires their stored values and has
// them recomputed. It takes any number of ids. If it fails after some were
// accepted, the error is a *PartialError.
func (c *Client) Enqueue(ctx context.Context, name string, ids ...string) (status.Accepted, error) {
	return c.enqueue(ctx, routeOf(name), ids)
}

// EnqueueBackground is Enqueue for a backfill: it expires nothing, and the ids
// are recomputed when live changes leave room.
func (c *Client) EnqueueBackground(ctx context.Context, name string, ids ...string) (status.Accepted, error) {
	route := routeOf(name)
	route.background = true
	return c.enqueue(ctx, route, ids)
}

// EnqueueCategories is Enqueue for the built-in aggregate, by its own route.
func (c *Client) EnqueueCategories(ctx context.Context, ids ...string) (status.Accepted, error) {
	return c.enqueue(ctx, enqueueRoute{path: builtin.EnqueuePath, field: builtin.IDsField, most: builtin.MaxIDs}, ids)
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

// enqueueRoute takes up to most ids a request, under field.
type enqueueRoute struct {
	path, field string
	most        int
	background  bool
}

func routeOf(name string) enqueueRoute {
	return enqueueRoute{path: aggregatePath(name) + "/recalculations", field: "ids", most: limits.IDsPerRequest}
}

func (r enqueueRoute) request(ids []string) request {
	body := map[string]any{r.field: ids}
	if r.background {
		body["background"] = true
	}
	return request{method: http.MethodPost, path: r.path, body: body}
}

// enqueue sends ids in order. A request is admitted whole or not at all. One
// that is too large ever to fit is halved at once, and for good. One that finds
// no room is halved for its retry, and the size grows back as requests are accepted.
func (c *Client) enqueue(ctx context.Context, route enqueueRoute, ids []string) (status.Accepted, error) {
	var total status.Accepted
	size := route.most
	for sent := 0; sent < len(ids); {
		var accepted status.Accepted
		err := c.retry(ctx, func() error {
			size = min(size, len(ids)-sent)
			err := c.send(ctx, route.request(ids[sent:sent+size]), &accepted)
			if CodeOf(err) == status.QueueFull {
				size = (size + 1) / 2
			}
			return err
		})
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusRequestEntityTooLarge && size > 1 {
			size = (size + 1) / 2
			route.most = size
			continue
		}
		if err != nil {
			if sent > 0 {
				err = &PartialError{Sent: sent, Err: err}
			}
			return total, err
		}
		sent += size
		size = min(size+size/8+1, route.most)
		total.Queued += accepted.Queued
		total.Scheduled = total.Scheduled || accepted.Scheduled
	}
	return total, nil
}
