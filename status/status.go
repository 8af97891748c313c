// Package status holds what recalc reports about a queue. The Go library, the
// HTTP API and its client all use these types, so their JSON form is the wire
// format.
package status

import "time"

// Cause says why a queue is not moving. It is empty for a healthy queue.
type Cause string

// The causes, in the order in which they are reported when several hold.
const (
	Paused        Cause = "paused"
	StoreFull     Cause = "store_full"
	NoWorker      Cause = "no_worker"
	Throttled     Cause = "throttled"
	SourceFailing Cause = "source_failing"
)

// Queue is one aggregate's queue at a moment.
type Queue struct {
	Name string `json:"name"`
	// IDs names the spellings of an id that the aggregate accepts, such as "text".
	IDs string `json:"ids"`
	// Depth is what the cap counts: the live ids, pending and due.
	Depth    int `json:"depth"`
	Capacity int `json:"capacity"`
	Pending  int `json:"pending"`
	Due      int `json:"due"`
	Running  int `json:"running"`
	Retrying int `json:"retrying"`
	Dead     int `json:"dead"`
	// Background counts the ids that wait until there is room: those of sweeps,
	// passes and backfills.
	Background int `json:"background"`
	// OldestSeconds is how long the oldest pending or due id has waited.
	OldestSeconds float64 `json:"oldestSeconds"`
	// LagSeconds is the age of the oldest posted change that is not yet stored,
	// through any retries.
	LagSeconds float64 `json:"lagSeconds"`
	Paused     bool    `json:"paused"`
	// Workers counts the replicas that reported in the last few seconds.
	Workers int `json:"workers"`
	// DrainRate is ids finished a second across the fleet, recently.
	DrainRate float64 `json:"drainRate"`
	// SecondsToEmpty is the backlog over the drain rate; nil while nothing drains.
	SecondsToEmpty *float64 `json:"secondsToEmpty"`
	// FreshnessSeconds is the time from request to stored value for the ids
	// finished most recently; 0 before the first.
	FreshnessSeconds float64 `json:"freshnessSeconds"`
	Stuck            Cause   `json:"stuck"`
	Source           Source  `json:"source"`
	// HasSweep is set for an aggregate that can list its ids.
	HasSweep bool `json:"hasSweep"`
	// Pass is nil unless a pass over every id is under way or owed.
	Pass *Pass `json:"pass"`
	// Outbox is nil unless the aggregate takes its changes from PostgreSQL.
	Outbox *Outbox `json:"outbox"`
	// Warnings is what needs an operator although the queue may be moving.
	Warnings []Warning `json:"warnings"`
}

// Warning is one thing that is wrong.
type Warning struct {
	// Kind is a fixed word in snake_case, such as "failing_ids". The runbook
	// has a row for each.
	Kind string `json:"kind"`
	// Message says what is wrong and what to do, in a sentence or two.
	Message string `json:"message"`
}

// Pass is a sweep or a refresh that goes through every id.
type Pass struct {
	// Reason says why it runs, as a phrase such as "the definition changed".
	Reason    string    `json:"reason"`
	StartedAt time.Time `json:"startedAt"`
	// Listing is set while ids are still being listed, so that Total may grow.
	Listing bool `json:"listing"`
	Done    int  `json:"done"`
	Total   int  `json:"total"`
	// SecondsLeft is nil while the pass is not moving.
	SecondsLeft *float64 `json:"secondsLeft"`
	// LastError is why the latest listing failed, or "".
	LastError string `json:"lastError"`
}

// Outbox is the changes that PostgreSQL holds for an aggregate, yet to be relayed.
type Outbox struct {
	Rows          int     `json:"rows"`
	OldestSeconds float64 `json:"oldestSeconds"`
	// SetAside counts the keys that could not be relayed.
	SetAside int `json:"setAside"`
}

// SourceState is how the workers currently find an aggregate's source.
type SourceState string

// The states of a source.
const (
	SourceOK   SourceState = "ok"
	SourceDown SourceState = "failing"
	SourceSlow SourceState = "throttled"
)

// Source is the workers' view of an aggregate's source.
type Source struct {
	State SourceState `json:"state"`
	// LastError stays after the source heals; LastErrorAt dates it.
	LastError   string     `json:"lastError"`
	LastErrorAt *time.Time `json:"lastErrorAt"`
	// Pace is the calls a second that the fleet has learned to keep to after
	// being throttled, or 0.
	Pace float64 `json:"pace"`
	// HeldUntil is when a pause that the source asked for ends, or nil.
	HeldUntil *time.Time `json:"heldUntil"`
}

// State is where an id is in its queue.
type State string

// The states of an id. Idle means that it is not queued.
const (
	Idle       State = "idle"
	Pending    State = "pending"
	Due        State = "due"
	Running    State = "running"
	Retrying   State = "retrying"
	Background State = "background"
	Dead       State = "dead"
)

// ID is one id's place in the queue.
type ID struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Attempts counts the failures that were the id's own.
	Attempts  int        `json:"attempts"`
	LastError string     `json:"lastError"`
	FailedAt  *time.Time `json:"failedAt"`
	// RetryAt is when a retrying id's backoff ends.
	RetryAt *time.Time `json:"retryAt"`
}

// Page is a part of a listing. Next continues it and is empty at the end. A
// listing of a changing queue may repeat an id.
type Page struct {
	IDs  []ID   `json:"ids"`
	Next string `json:"next"`
}

// Story is everything known about one id: enough to tell why its value is stale.
type Story struct {
	ID
	// Again is set for a running id that was posted again and will run once more.
	Again bool  `json:"again"`
	Entry Entry `json:"entry"`
}

// Entry describes what the cache holds for an id.
type Entry struct {
	Key    string `json:"key"`
	Exists bool   `json:"exists"`
	// Absent is set when the entry records that the source has no value.
	Absent bool `json:"absent"`
	// AgeSeconds comes from the value's computedAt; nil for a value without one.
	AgeSeconds *float64 `json:"ageSeconds"`
	TTLSeconds float64  `json:"ttlSeconds"`
	// Loading is set while a reader or a worker holds the entry's lease.
	Loading bool `json:"loading"`
}

// Accepted answers an enqueue.
type Accepted struct {
	// Queued counts the ids that were not already waiting.
	Queued int `json:"queued"`
	// Scheduled is set when this call opened a window.
	Scheduled bool `json:"scheduled"`
}

// Revived answers a request to retry dead ids.
type Revived struct {
	Retried int `json:"retried"`
	// Left counts the ids that stay dead because the queue has no room.
	Left int `json:"left"`
}

// Settings are the limits that can be changed on a running fleet. Times are in
// seconds, and Rate in calls a second, where 0 means no limit. A nil field is
// not set.
type Settings struct {
	TTL         *float64 `json:"ttl,omitempty"`
	MaxStale    *float64 `json:"max_stale,omitempty"`
	BatchDelay  *float64 `json:"batch_delay,omitempty"`
	Concurrency *int     `json:"concurrency,omitempty"`
	Rate        *float64 `json:"rate,omitempty"`
}

// Tuning shows the overrides kept in the store and the settings that result.
type Tuning struct {
	Overrides Settings `json:"overrides"`
	Effective Settings `json:"effective"`
	// Ignored says why the overrides are not in force, or is "".
	Ignored string `json:"ignored"`
}
