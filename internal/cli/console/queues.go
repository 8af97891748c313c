package console

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/recalc/recalc/status"
)

const (
	stalledAfter = 30 * time.Second
	// errorsMatterFor is the longest backoff, so it spans the tries of a failing id.
	errorsMatterFor = 5 * time.Minute
)

// Queues writes a row for each queue, and then what needs attention.
func Queues(w io.Writer, queues []status.Queue, now time.Time) {
	rows := [][]string{{"QUEUE", "STATE", "DEPTH", "RUNNING", "RETRYING", "DEAD", "OLDEST", "RATE", "EMPTY IN", "WORKERS"}}
	for _, q := range queues {
		oldest, empty := "-", "-"
		if q.Pending+q.Due > 0 {
			oldest = span(q.OldestSeconds)
		}
		if q.SecondsToEmpty != nil && q.Depth+q.Running > 0 {
			empty = span(*q.SecondsToEmpty)
		}
		rows = append(rows, []string{
			Word(q.Name), State(q), Count(q.Depth) + "/" + Count(q.Capacity), Count(q.Running), Count(q.Retrying), Count(q.Dead),
			oldest, rate(q.DrainRate), empty, Count(q.Workers),
		})
	}
	table(w, rows)
	for _, q := range queues {
		for _, a := range adviceFor(q, now) {
			a.write(w, Word(q.Name)+": ")
		}
	}
}

// State is a queue's state in a word or two. A cause is in capitals.
func State(q status.Queue) string {
	switch {
	case q.Stuck != "":
		return strings.ToUpper(strings.ReplaceAll(Text(string(q.Stuck)), "_", " "))
	case Stalled(q):
		return "STALLED"
	case q.Due+q.Running > 0:
		return "draining"
	case q.Pending > 0:
		return "collecting"
	case q.Retrying > 0:
		return "retrying"
	}
	return "idle"
}

// Stalled reports whether workers are alive and leave due ids alone, with no known cause.
func Stalled(q status.Queue) bool {
	return q.Due > 0 && q.Running == 0 && q.DrainRate == 0 && q.OldestSeconds > stalledAfter.Seconds()
}

func rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 10 {
		return fmt.Sprintf("%.1f/s", perSecond)
	}
	return Count(int(math.Round(perSecond))) + "/s"
}

func adviceFor(q status.Queue, now time.Time) (all []advice) {
	name := arg(q.Name)
	switch {
	case q.Stuck != "":
		all = append(all, whyStuck(q, now))
	case q.Workers == 0:
		all = append(all, advice{fact: "no worker is alive, so new ids will wait.", next: []string{startAWorker}})
	case Stalled(q):
		all = append(all, advice{
			fact: "ids are due, but no worker takes them.",
			next: []string{"read a worker's log, and run recalc doctor there: the store may refuse it a command"},
		})
	// An id that failed spends part of each round as pending, not retrying.
	case q.Retrying > 0, q.Depth+q.Running > 0 && q.Source.LastErrorAt != nil && now.Sub(*q.Source.LastErrorAt) < errorsMatterFor:
		all = append(all, advice{
			fact:   "some loads failed lately. Their ids are tried again, and hold up no others.",
			detail: lastError(q.Source, now),
			next:   []string{"recalc ids " + name + " --failed"},
		})
	}
	if q.Depth >= q.Capacity {
		full := advice{fact: "the queue is full, so new ids are refused with QUEUE_FULL."}
		if q.Stuck == "" {
			full.next = []string{"if the source can take more, add replicas or: recalc settings " + name + " --concurrency N"}
		}
		all = append(all, full)
	}
	if q.Dead > 0 {
		all = append(all, advice{
			fact: Plural(q.Dead, "id") + " failed too often and will not be tried again unless asked.",
			next: []string{"recalc dead list " + name},
		})
	}
	return all
}

const startAWorker = "start a replica with ROLE=all or ROLE=worker; if one runs, read its log and run recalc doctor there"

// whyStuck explains a queue's cause.
func whyStuck(q status.Queue, now time.Time) advice {
	name := arg(q.Name)
	switch q.Stuck {
	case status.Paused:
		return advice{
			fact: "the queue is paused. It accepts ids, but no worker takes them.",
			next: []string{"recalc resume " + name},
		}
	case status.NoWorker:
		return advice{fact: "no worker is alive. The ids are safe, and wait for one.", next: []string{startAWorker}}
	case status.StoreFull:
		return advice{
			fact: "the store is out of memory. Waiting ids are safe, but new ones are refused and no value can be stored.",
			next: []string{"recalc doctor, with the service's settings, shows the memory and how to make room", "recalc then goes on by itself"},
		}
	case status.Throttled:
		return advice{
			fact:   "the source asks for fewer calls. Workers wait as told, and no id uses an attempt.",
			detail: lastError(q.Source, now),
			next:   []string{"to stay under its limit: recalc settings " + name + " --rate CALLS_A_SECOND"},
		}
	case status.SourceFailing:
		return advice{
			fact:   "the source is failing. The ids are safe, and it gets only probes until one succeeds.",
			detail: lastError(q.Source, now),
			next:   []string{"mend the source; recalc then goes on by itself", "if the source looks well, recalc doctor calls it with the service's settings"},
		}
	}
	return advice{fact: "the queue is stuck: " + string(q.Stuck) + "."}
}

func lastError(s status.Source, now time.Time) string {
	if s.LastErrorAt == nil {
		return ""
	}
	return fmt.Sprintf("Last error, %s: %s", ago(s.LastErrorAt, now), cmp.Or(s.LastError, "-"))
}
