// Package limits has the defaults and bounds that several packages share, and
// the check of a duration that a program gives.
package limits

import (
	"fmt"
	"time"
)

// The defaults. docs/configuration.md says what each setting does.
const (
	TTL             = 5 * time.Minute
	MaterializedTTL = 24 * time.Hour
	AbsentTTL       = 30 * time.Second
	Window          = 5 * time.Second
	LockTTL         = 10 * time.Second
	LoadTimeout     = time.Minute
	ShutdownGrace   = 5 * time.Second
	AuditEvery      = 30 * time.Second
	Concurrency     = 16
	MaxQueueSize    = 10_000
	MaxAttempts     = 10
)

// The most ids in an enqueue or an operator's request, in a read over HTTP, in a
// worker's claim, and on a page of a listing.
const (
	IDsPerRequest = 1000
	IDsPerRead    = 200
	IDsPerClaim   = 1000
	IDsPerPage    = 1000
)

// StoreAttempts is the most times that a read of the store may be tried.
const StoreAttempts = 10

// Background is the bound of the background lane, for a queue with this cap.
func Background(capacity int) int { return max(capacity, 10_000) }

// Longest keeps every time far from overflow, in Go and in Lua.
const Longest = 365 * 24 * time.Hour

// CheckDuration refuses a d that is set, and under least or over Longest. That
// catches a bare number, which Go takes as nanoseconds, and a unit applied twice.
func CheckDuration(name string, d, least time.Duration) error {
	if d != 0 && (d < least || d > Longest) {
		return fmt.Errorf("%s is %s; use %s to a year, written with its unit as in 5*time.Second, or 0 for the default", name, d, least)
	}
	return nil
}
