// Package lane names the kinds of work that compete for a source.
package lane

// Lane is one kind of work. An earlier lane goes before a later one, but each
// has a share that it gets whatever the others do.
type Lane int

const (
	// Live holds the ids that were posted.
	Live Lane = iota
	// Readers holds the loads for which a reader is waiting.
	Readers
	// Retry holds the ids whose last load failed while the source worked.
	Retry
	// Background holds sweeps, passes, backfills and very large changes.
	Background

	// Count is the number of lanes.
	Count = iota
)

// Queued lists the lanes that workers take from the queue.
var Queued = [...]Lane{Live, Retry, Background}

func (l Lane) String() string { return [...]string{"live", "readers", "retry", "background"}[l] }
