package outcome

import (
	"errors"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/gate"
	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/load"
)

// Decision is an id's outcome, and the error to keep with it.
type Decision struct {
	Outcome
	Err error
}

// Keeps reports whether an entry stays in place while its new value is loaded.
// keep is what the aggregate asks for, and only live work is held to that.
func Keeps(from lane.Lane, keep bool) bool { return keep || from != lane.Live }

// OfBegin returns Done if the id may be loaded under lease.
func OfBegin(lease entries.Lease) Decision {
	if lease.Err != nil {
		return Decision{Outcome: Back}
	}
	return Decision{Outcome: Done}
}

// NeedsVerdict reports whether a call that failed with err may mean that the source is down.
func NeedsVerdict(err error) bool { return !load.RefusalOf(err).Throttled }

// Halves reports whether the ids of a call that failed as a whole are to be
// tried again in two calls. One bad id can fail a bulk call, but so can an
// outage, in which more calls would only do harm.
func Halves(ids int, err error, verdict gate.Verdict) bool {
	return ids > 1 && verdict == gate.Works && !load.RefusalOf(err).Excused
}

// OfLoad returns Done for a value that is to be stored. ids is how many failed
// together with err, and verdict how the source was doing then.
func OfLoad(ids int, err error, verdict gate.Verdict) Decision {
	switch {
	case err == nil:
		return Decision{Outcome: Done}
	case errors.Is(err, gate.ErrNoTurn):
		return Decision{Outcome: Back}
	case verdict == gate.Down:
		return Decision{Outage, err}
	case load.RefusalOf(err).Excused:
		return Decision{Excused, err}
	case ids > 1:
		return Decision{Outage, err}
	case verdict == gate.Works:
		return Decision{Failed, err}
	}
	return Decision{Unexplained, err}
}

// OfFill returns Done only if the store holds a value that was loaded after the
// id was claimed. took is how long the load took.
func OfFill(filled entries.FillResult, took, maxStale time.Duration) Decision {
	switch {
	case filled.Err != nil:
		return Decision{Outcome: Back}
	case filled.Stored, filled.Superseded:
		return Decision{Outcome: Done}
	case took > maxStale:
		return Decision{Excused, fmt.Errorf(
			"the id changed during a load of %s, which is longer than a value may be stale; raise MAX_STALE_SECONDS (max_stale) from %s",
			took.Round(time.Millisecond), maxStale)}
	}
	return Decision{Outcome: Again}
}
