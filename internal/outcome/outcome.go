// Package outcome names where a running id can go, and decides that after each of
// a worker's steps. The decisions do no I/O, so that the model of the protocol can
// make the same ones.
package outcome

import "strings"

// Outcome says where a running id goes.
type Outcome string

const (
	// Done ends the id's work.
	Done Outcome = "done"
	// Back returns the id to its lane, for any worker to take at once.
	Back Outcome = "back"
	// Again is Back, except that a live id waits for the next window.
	Again Outcome = "again"
	// Failed is a failure while the source worked. It uses an attempt, and the id
	// is retried after a backoff. It dies with its last attempt, though never its
	// first, or if the retry lane is full.
	Failed Outcome = "failed"
	// Unexplained is a failure while nothing showed whether the source works. The
	// id is retried after a backoff, and uses no attempt but the first.
	Unexplained Outcome = "unexplained"
	// Excused is a failure that is not the id's, such as a throttled call. The first
	// is like Outage. After that the id is retried after a backoff, and uses no attempt.
	Excused Outcome = "excused"
	// Outage is a failure while the source was down. It is Back with an error.
	Outage Outcome = "outage"
	// Dead ends the id's attempts.
	Dead Outcome = "dead"
)

// maxErrorBytes bounds what the store keeps of an error.
const maxErrorBytes = 400

// Clip shortens an error's text to what the store keeps of it.
func Clip(text string) string {
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes], "") + "…"
}
