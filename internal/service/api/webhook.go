package api

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/internal/webhook"
	"github.com/recalc/recalc/status"
)

// Webhook is how an aggregate takes events from its source.
type Webhook struct {
	*webhook.Hook
	// Rule is the aggregate's rule for ids.
	Rule keys.IDRule
}

// receiver is a Webhook with what it has counted and logged.
type receiver struct {
	Webhook
	events *telemetry.Events
	// Anyone can send a bad signature, so those do not use up the log's room for other trouble.
	unsignedLog, signedLog *rate.Limiter
}

func newReceiver(w Webhook, events *telemetry.Events) *receiver {
	every := rate.Every(10 * time.Second)
	return &receiver{w, events, rate.NewLimiter(every, 1), rate.NewLimiter(every, 1)}
}

// received answers an event.
type received struct {
	// IDs counts the event's ids, and Queued those that were not already waiting.
	IDs    int `json:"ids"`
	Queued int `json:"queued"`
	// Background is set when the queue was full, so that ids went to the background lane.
	Background bool `json:"background"`
}

// receive answers 2xx only once an event's ids are accepted, so that the sender retries otherwise.
func (s *Server) receive(x *exchange) error {
	r := s.receivers[x.name]
	if r == nil { // The same for any name, since the caller has no token.
		return refusef(status.NotFound, "no aggregate of this name has a webhook")
	}
	x.target = s.targets[x.name]
	warn := func(limit *rate.Limiter, message string, cause error) {
		if limit.Allow() {
			s.cfg.Logger.Warn(message, "aggregate", x.name, "traceId", x.traceID, "error", cause)
		}
	}
	refuse := func(outcome telemetry.Outcome, limit *rate.Limiter, err error) error {
		r.events.Count(outcome)
		warn(limit, "a webhook event was refused", err)
		return err
	}

	b, err := s.readBody(x)
	defer b.release()
	if errors.Is(err, errOverloaded) {
		return refuse(telemetry.EventUnavailable, r.unsignedLog, err)
	} else if err != nil {
		return refuse(telemetry.EventBadBody, r.unsignedLog, err)
	}
	if err := r.Verify(func(name string) string { return string(x.header(name)) }, b.data, time.Now()); err != nil {
		return refuse(telemetry.EventBadSignature, r.unsignedLog, refusef(status.Unauthenticated, "%v", err))
	}
	event, err := r.Read(b.data, r.Rule)
	if err != nil {
		return refuse(telemetry.EventBadBody, r.signedLog, refusef(status.BadRequest, "%v", err))
	}
	reply, err := s.enqueueEvent(x, event.IDs)
	code, outcome := http.StatusAccepted, telemetry.EventAccepted
	switch {
	case err != nil:
		return refuse(telemetry.EventUnavailable, r.signedLog, err)
	case event.Skipped != nil: // Sending it again would not help.
		outcome = telemetry.EventBadID
		warn(r.signedLog, "a webhook event names an id that the aggregate cannot take", event.Skipped)
	case reply.Background:
		outcome = telemetry.EventBackground
	case reply.IDs == 0:
		outcome = telemetry.EventNoIDs
	}
	if r.events.Count(outcome); reply.IDs == 0 {
		code = http.StatusOK
	}
	return x.answer(code, reply, nil)
}

// enqueueEvent falls back on the background lane, because some senders never retry.
func (s *Server) enqueueEvent(x *exchange, ids []string) (received, error) {
	reply := received{IDs: len(ids)}
	if !s.limits.enqueues.take(1) {
		return reply, errOverloaded
	}
	defer s.limits.enqueues.give(1)
	for part := range slices.Chunk(ids, recalc.MaxEnqueue) {
		accepted, background, err := x.target.EnqueueEvent(x.ctx, part...)
		if err != nil {
			return reply, err
		}
		reply.Queued += accepted.Queued
		reply.Background = reply.Background || background
	}
	return reply, nil
}
