package console

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/recalc/recalc/status"
)

// The dashboard's condition.js judges a queue by the same figures.
const (
	stalledAfter    = 30 * time.Second
	outboxLateAfter = 2 * time.Minute
	// An error is news for this long in a queue with work, whose ids it may be holding up.
	errorIsNewsFor = 30 * time.Second
	// drainRateSpan is the time that a queue's drain rate covers.
	drainRateSpan = 10 * time.Second
)

// Queues writes a row for each queue, then what is under way, and then what needs attention.
func Queues(w io.Writer, queues []status.Queue, now time.Time) {
	rows := [][]string{{"QUEUE", "STATE", "DEPTH", "RUNNING", "RETRYING", "BACKGROUND", "DEAD", "LAG", "RATE", "EMPTY IN", "WORKERS"}}
	for _, q := range queues {
		lag, empty := "-", "-"
		if seconds := max(q.LagSeconds, q.OldestSeconds); seconds > 0 {
			lag = span(seconds)
		}
		if q.SecondsToEmpty != nil && *q.SecondsToEmpty > 0 {
			empty = span(*q.SecondsToEmpty)
		}
		rows = append(rows, []string{
			Word(q.Name), state(q, now), Count(q.Depth) + "/" + Count(q.Capacity), Count(q.Running), Count(q.Retrying),
			Count(q.Background), Count(q.Dead), lag, rate(q.DrainRate), empty, Count(q.Workers),
		})
	}
	table(w, rows)
	for _, q := range queues {
		for _, a := range append(underWay(q), adviceFor(q, now)...) {
			a.write(w, Word(q.Name)+": ")
		}
	}
}

// Fault names, in capitals, what is wrong with a queue, or is "" if nothing needs an operator now.
func Fault(q status.Queue) string {
	switch {
	case q.Stuck != "":
		return strings.ToUpper(strings.ReplaceAll(Text(string(q.Stuck)), "_", " "))
	case stalled(q):
		return "STALLED"
	case q.Source.State == status.SourceDown:
		return "SOURCE FAILING"
	case full(q):
		return "FULL"
	case len(warnings(q)) > 0:
		return "WARNING"
	}
	return ""
}

// state is a queue's fault, or else what it is doing. It is idle only if there is nothing to tell.
func state(q status.Queue, now time.Time) string {
	if fault := Fault(q); fault != "" {
		return fault
	}
	switch {
	case q.Workers == 0:
		return "no worker"
	case q.Due > 0, q.Running > 0 && q.Background == 0:
		return "draining"
	case q.Pending > 0:
		return "collecting"
	case q.Background > 0, q.Pass != nil:
		return "background"
	case q.Retrying > 0:
		return "retrying"
	case q.Outbox != nil && q.Outbox.Rows > 0:
		return "relaying"
	case q.Dead > 0:
		return "dead ids"
	case failedLately(q, now):
		return "errors"
	}
	return "idle"
}

// stalled reports whether workers are alive and leave due ids alone, with no known cause.
func stalled(q status.Queue) bool {
	return q.Due > 0 && q.Running == 0 && q.DrainRate == 0 && q.OldestSeconds > stalledAfter.Seconds()
}

func full(q status.Queue) bool { return q.Depth >= q.Capacity }

// failedLately reports whether the source's last error still matters. In an
// empty queue it does only if nothing has been stored around it.
func failedLately(q status.Queue, now time.Time) bool {
	if q.Source.LastErrorAt == nil {
		return false
	}
	age := now.Sub(*q.Source.LastErrorAt)
	if q.Depth+q.Running+q.Background > 0 {
		return age < errorIsNewsFor
	}
	return age < drainRateSpan && q.DrainRate == 0
}

func rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 10 {
		return fmt.Sprintf("%.2g/s", perSecond)
	}
	return Count(int(math.Round(perSecond))) + "/s"
}

// underWay lists what a queue does that its row has no column for.
func underWay(q status.Queue) (all []advice) {
	if q.Pass != nil {
		all = append(all, advice{fact: "a pass is under way (" + q.Pass.Reason + ").", detail: passProgress(*q.Pass)})
	}
	if q.Source.Pace > 0 {
		all = append(all, advice{fact: "the source has throttled, so the fleet keeps to a pace of " + rate(q.Source.Pace) + ". It rises while calls succeed."})
	}
	if q.Outbox != nil && q.Outbox.Rows > 0 {
		all = append(all, advice{fact: "the outbox holds " + Plural(q.Outbox.Rows, "change") + ", the oldest from " + span(q.Outbox.OldestSeconds) + " ago."})
	}
	return all
}

func passProgress(p status.Pass) string {
	done := Count(p.Done) + " of " + Plural(p.Total, "id") + " done"
	switch {
	case p.Listing && p.SecondsLeft != nil:
		return done + ", and more are being listed; at least " + span(*p.SecondsLeft) + " left."
	case p.Listing:
		return done + ", and more are being listed."
	case p.Total == 0:
		return "No id is listed yet."
	}
	done += fmt.Sprintf(" (%d%%)", 100*p.Done/p.Total)
	if p.SecondsLeft == nil {
		return done + "; it is not moving now."
	}
	return done + ", about " + span(*p.SecondsLeft) + " left."
}
