package doctor

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/recalc/recalc/clients/source"
	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/service/config"
)

// madeUpID is a number, which more sources accept than any other form.
const madeUpID = "999999999"

// noSuchID has the statuses with which a healthy source may refuse madeUpID.
var noSuchID = []int{http.StatusNoContent, http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity}

// checkSource loads one id as a worker would, and stores nothing.
func checkSource(ctx context.Context, a config.Aggregate, secret []byte, realID string) Finding {
	id := cmp.Or(realID, madeUpID)
	var answer int // the status of the last reply
	client, err := source.New(a.Definition, source.Config{
		Service: a.Settings.Service, JWTSecret: secret, UserAgent: "recalc doctor", Logger: slog.New(slog.DiscardHandler),
		OnPage: func(p source.Page) { answer = p.Status },
	})
	if err != nil {
		return found(Fail, "%v", err).fix("give the source the key or certificate that its definition asks for")
	}
	defer client.Close()
	limit := cmp.Or(a.LoadTimeout, definition.DefaultLoadTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	result, remarks := client.Try(ctx, id)
	took := time.Since(began).Round(100 * time.Microsecond)

	tryReal := "to load a real one: recalc doctor --id " + a.Name + "=ID"
	switch {
	case result.Err == nil && realID == "":
		return found(OK, "answered for a made-up id in %s; %s", took, tryReal)
	case result.Err == nil && result.Value == nil:
		return found(Warn, "has no value for %s", id).fix("check the id, or see the call with: recalc try %s ID", a.Name)
	case len(remarks) > 0:
		return found(Warn, "computed %s, but %s", id, remarks[0]).fix("see the calls with: recalc try %s ID", a.Name)
	case result.Err == nil:
		return found(OK, "computed %s in %s", id, took)
	case ctx.Err() != nil:
		return found(Fail, "a load did not end within its load_timeout of %s", limit).fix("make the source faster, or raise load_timeout in the definition")
	case load.RefusalOf(result.Err).Throttled:
		return found(Warn, "%v", result.Err).fix("keep under its limit with source.rate, or: recalc settings %s --rate CALLS_A_SECOND", a.Name)
	case realID == "" && slices.Contains(noSuchID, answer):
		return found(Unknown, "answered %d for a made-up id, as it may for any that it does not know", answer).fix("%s", tryReal)
	case answer == http.StatusUnauthorized || answer == http.StatusForbidden:
		return found(Fail, "%v", result.Err).fix("correct the source's auth; for service-jwt, the source must know JWT_SECRET")
	case answer == 0 || answer >= http.StatusInternalServerError:
		return found(Fail, "%v", result.Err).fix("check that the source is up, and its URL (PRODUCTS_SERVICE_URL for the built-in aggregate)")
	}
	return found(Fail, "%v", result.Err).fix("correct the definition; this shows the call: recalc try %s ID", a.Name)
}
