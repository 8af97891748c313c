// Package chaos judges recalc's promises from the history of a run under faults.
//
// The run is TestChaos. It records what clients asked and were told, what the
// source answered, and what the store was seen to hold; [Check] reads that.
//
// Check is sound on a machine of any speed. Every observation is an interval
// that surely holds the moment at which it took effect, and a rule uses only the
// order of intervals that do not overlap. A stall widens intervals, which can
// hide a violation and cannot make one. P8 is about time itself, so the run
// also records each stall, and no change near one is judged by it.
package chaos

import (
	"fmt"
	"time"
)

// Span is an interval, counted from the start of the run on one monotonic clock.
type Span struct{ Start, End time.Duration }

func (s Span) String() string { return fmt.Sprintf("%.3f-%.3fs", s.Start.Seconds(), s.End.Seconds()) }

// Key names one value.
type Key struct{ Aggregate, ID string }

func (k Key) String() string { return k.Aggregate + "/" + k.ID }

// Load is one call that the source received. Its serial is its place in
// [History.Loads], from 1, and is part of the reply, so each value names its load.
type Load struct {
	Key     Key
	At      time.Duration
	Replica string
	// Version counts the changes of Key before At.
	Version int
	// Whole is set if the source sent a complete and successful reply.
	Whole bool
}

// Change is a new version of a key, and the 202 that acknowledged it.
type Change struct {
	Key     Key
	Version int
	// Request runs from the sending of the request to the arrival of its 202.
	Request Span
	// Live is set if P8 covers the change: its id was not failing, and its source was well.
	Live bool
}

// Sighting is a value that somebody read.
type Sighting struct {
	Key Key
	Span
	// Serial names the load behind the value; it is 0 for anything else.
	Serial int
	// Replica answered the read. It is empty for a GET from the store.
	Replica string
	NoCache bool
}

// Ending is a look that found an id in none of the states of unfinished work.
type Ending struct {
	Key Key
	Span
	// Dead is set if the id died.
	Dead bool
}

// Presence is a look at a materialized key, after the first pass.
type Presence struct {
	Key Key
	Span
	Found bool
}

// Loss is the removal of a materialized key behind recalc's back.
type Loss struct {
	Key Key
	Span
}

// Answer is what a request for room in the capped queue was told.
type Answer int

// The answers. After Unconfirmed, a request may have been admitted or not.
const (
	Unconfirmed Answer = iota
	Accepted
	Full
)

// Admission is a request to the capped queue, of ids that no other request names.
type Admission struct {
	IDs    []string
	Answer Answer
}

// History is all that a run recorded.
type History struct {
	Window, MaxStale time.Duration
	// Capacity is that of the capped queue. It is paused, so admission alone makes it grow.
	Capacity int

	Loads     []Load
	Changes   []Change
	Sightings []Sighting
	Endings   []Ending

	Admissions []Admission
	// Hauls holds the whole of the capped queue at various moments. No id left it
	// before it was in a haul.
	Hauls [][]string

	// Disturbances covers each fault, and each stall of the machine. The fleet has Recovery to get over one.
	Disturbances []Span
	Recovery     time.Duration

	// Materialized names the aggregate that P9 covers.
	Materialized string
	Presences    []Presence
	Losses       []Loss

	// Handovers covers each time at which a replica of the store became its primary.
	Handovers []Span
	// Leftovers lists the bookkeeping that the store still held at rest.
	Leftovers []string
	// Surprises lists replies, exits and log lines that no fault explains.
	Surprises []string
}
