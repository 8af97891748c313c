package api

import (
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/status"
)

// listQueues answers with the queues that the caller may read.
func (s *Server) listQueues(x *exchange) error {
	visible := slices.DeleteFunc(slices.Clone(s.cfg.Aggregates), func(a *recalc.Aggregate) bool {
		return !x.caller.May(auth.Read, a.Name())
	})
	queues := make([]status.Queue, len(visible))
	var group errgroup.Group // asked together, they share a round trip
	for i, a := range visible {
		group.Go(func() (err error) {
			queues[i], err = a.Status(x.ctx)
			return err
		})
	}
	return x.answer(http.StatusOK, queues, group.Wait())
}

func showQueue(x *exchange) error {
	q, err := x.target.Status(x.ctx)
	return x.answer(http.StatusOK, q, err)
}

func (x *exchange) query(name string) string { return string(x.http.QueryArgs().Peek(name)) }

func listIDs(x *exchange) error { return listPage(x, status.State(x.query("state"))) }

func listDead(x *exchange) error { return listPage(x, status.Dead) }

func listPage(x *exchange, state status.State) (err error) {
	limit := 0
	if text := x.query("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > limits.IDsPerPage {
			return refusef(status.BadRequest, "limit is %s; use 1 to %d", quote(text), limits.IDsPerPage)
		}
	}
	page, err := x.target.IDs(x.ctx, state, x.query("cursor"), limit)
	if page.IDs == nil {
		page.IDs = []status.ID{}
	}
	return x.answer(http.StatusOK, page, err)
}

func inspect(x *exchange) error {
	story, err := x.target.Inspect(x.ctx, x.id)
	return x.answer(http.StatusOK, story, err)
}

func showSettings(x *exchange) error {
	tuning, err := x.target.Tuning(x.ctx)
	return x.answer(http.StatusOK, tuning, err)
}
