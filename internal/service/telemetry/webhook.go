package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Outcome is what became of a webhook event.
type Outcome string

// The outcomes. The first four are acknowledged, and the others refused.
const (
	EventAccepted     Outcome = "accepted"
	EventBackground   Outcome = "background"
	EventNoIDs        Outcome = "no_ids"
	EventBadID        Outcome = "bad_id"
	EventBadSignature Outcome = "bad_signature"
	EventBadBody      Outcome = "bad_body"
	EventUnavailable  Outcome = "unavailable"
)

// Events counts one aggregate's webhook events.
type Events struct{ counters *prometheus.CounterVec }

// Events registers an aggregate's counters at zero, so that an alert sees the first event of each outcome.
func (m *Metrics) Events(aggregate string) *Events {
	counters := promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{
		Name: "recalc_webhook_events_total", Help: "Webhook events, by what became of them.", ConstLabels: prometheus.Labels{"aggregate": aggregate},
	}, []string{"outcome"})
	for _, outcome := range []Outcome{EventAccepted, EventBackground, EventNoIDs, EventBadID, EventBadSignature, EventBadBody, EventUnavailable} {
		counters.WithLabelValues(string(outcome))
	}
	return &Events{counters}
}

// Count counts an event.
func (e *Events) Count(outcome Outcome) { e.counters.WithLabelValues(string(outcome)).Inc() }
