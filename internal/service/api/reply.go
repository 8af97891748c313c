package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/status"
)

// statusClientGone counts a request whose caller hung up, as nginx does.
const statusClientGone = 499

var statusOf = map[status.Code]int{
	status.BadRequest:       http.StatusBadRequest,
	status.Unauthenticated:  http.StatusUnauthorized,
	status.InvalidToken:     http.StatusUnauthorized,
	status.Forbidden:        http.StatusForbidden,
	status.NotFound:         http.StatusNotFound,
	status.MethodNotAllowed: http.StatusMethodNotAllowed,
	status.PayloadTooLarge:  http.StatusRequestEntityTooLarge,
	status.Internal:         http.StatusInternalServerError,
	status.UpstreamError:    http.StatusBadGateway,
	status.QueueFull:        http.StatusServiceUnavailable,
	status.CacheUnavailable: http.StatusServiceUnavailable,
	status.Overloaded:       http.StatusServiceUnavailable,
	status.NotReady:         http.StatusServiceUnavailable,
	status.UpstreamTimeout:  http.StatusGatewayTimeout,
}

// refusal is an error that is already worded for the caller.
type refusal status.Failure

func (r *refusal) Error() string { return r.Message }

func refusef(code status.Code, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

var (
	errOverloaded = refusef(status.Overloaded, "this replica has too much under way; try again")
	errStopping   = refusef(status.NotReady, "this replica is shutting down")
	errTooSlow    = refusef(status.UpstreamTimeout, "no answer within %s", workLimit)
)

// quote shows a caller's text in a message, cut to a length that still identifies it.
func quote(text string) string {
	if len(text) > 140 {
		return strconv.Quote(text[:140]) + "…"
	}
	return strconv.Quote(text)
}

// explain words err for a caller. A store's or a source's own text names
// internal addresses, so only an admin sees it.
func explain(err error, admin bool) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	hidden := func(code status.Code, summary string) *refusal {
		if admin {
			return refusef(code, "%s: %v", summary, err)
		}
		return &refusal{code, summary}
	}
	switch {
	case errors.Is(err, recalc.ErrBadID), errors.Is(err, recalc.ErrBadCursor), errors.Is(err, recalc.ErrBadSetting), errors.Is(err, recalc.ErrNoSweep):
		return &refusal{status.BadRequest, err.Error()}
	case errors.Is(err, recalc.ErrNotFound):
		return &refusal{status.NotFound, "the source has no value for this id"}
	case errors.Is(err, recalc.ErrTooManyIDs):
		return &refusal{status.PayloadTooLarge, err.Error()}
	case errors.Is(err, recalc.ErrQueueFull):
		return &refusal{status.QueueFull, err.Error()}
	case errors.Is(err, recalc.ErrOverloaded):
		return errOverloaded
	case errors.Is(err, store.ErrFull):
		return hidden(status.CacheUnavailable, "the store is out of memory")
	case errors.Is(err, store.ErrUnavailable):
		return hidden(status.CacheUnavailable, "the store did not confirm the request; it is safe to repeat")
	case errors.Is(err, context.DeadlineExceeded):
		return hidden(status.UpstreamTimeout, "the source did not answer in time")
	}
	return hidden(status.UpstreamError, "the source gave no usable answer")
}

func (x *exchange) refuse(err error) {
	if ended := x.ctx.Err(); ended != nil && errors.Is(err, ended) {
		err = x.base.cause()
	}
	if errors.Is(err, errHungUp) {
		x.http.SetConnectionClose()
		x.http.SetStatusCode(statusClientGone)
		return
	}
	r := explain(err, x.caller != nil && x.caller.May(auth.Admin, ""))
	code := statusOf[r.Code]
	switch {
	case r == errHeadTooLarge:
		code = http.StatusRequestHeaderFieldsTooLarge
		x.http.SetConnectionClose()
	case code == http.StatusUnauthorized:
		x.http.Response.Header.Set("WWW-Authenticate", "Bearer")
	case code == http.StatusServiceUnavailable:
		x.http.Response.Header.Set("Retry-After", "1")
	}
	if code >= http.StatusInternalServerError {
		x.cause = err
	}
	failure, _ := json.Marshal(r) // two strings always encode
	x.write(code, `{"data":null,"error":`, failure, "}")
}

// answer sends data, unless there is an error to return instead.
func (x *exchange) answer[T any](code int, data T, err error) error {
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(data)
	if err == nil {
		x.send(code, encoded)
	}
	return err
}

// The envelope around data.
const dataOpening, dataClosing = `{"data":`, `,"error":null}`

// send wraps JSON in the envelope.
func (x *exchange) send(code int, data []byte) { x.write(code, dataOpening, data, dataClosing) }

// answerJSON sets all of a reply but its body.
func (x *exchange) answerJSON(code int) {
	x.http.Response.SetStatusCode(code)
	x.http.Response.Header.SetContentType("application/json; charset=utf-8")
}

func (x *exchange) write(code int, opening string, middle []byte, closing string) {
	x.answerJSON(code)
	reply := &x.http.Response
	if len(middle) > smallBody {
		x.sendLarge([]byte(opening), middle, []byte(closing))
		return
	}
	reply.SetBodyString(opening)
	reply.AppendBody(middle)
	reply.AppendBodyString(closing)
}
