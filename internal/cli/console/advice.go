package console

import (
	"cmp"
	"fmt"
	"time"

	"github.com/recalc/recalc/status"
)

// adviceFor lists what is wrong with a queue, the gravest first.
func adviceFor(q status.Queue, now time.Time) (all []advice) {
	name := arg(q.Name)
	switch {
	case q.Stuck != "":
		all = append(all, whyStuck(q, now))
	case q.Workers == 0:
		all = append(all, advice{fact: "no worker is alive, so new ids will wait.", next: []string{startAWorker}})
	case stalled(q):
		all = append(all, advice{
			fact: "ids are due, but no worker takes them.",
			next: []string{"read a worker's log, and run recalc doctor there: the store may refuse it a command"},
		})
	case q.Source.State == status.SourceDown:
		all = append(all, explain(status.SourceFailing, q, now))
	case q.Retrying > 0:
		all = append(all, advice{
			fact:   Plural(q.Retrying, "id") + " failed and will be tried again, with at most half of the slots.",
			detail: lastError(q.Source, now),
			next:   []string{"recalc ids " + name + " --failed"},
		})
	case failedLately(q, now):
		all = append(all, advice{fact: "a call to the source failed lately.", detail: lastError(q.Source, now)})
	}
	// Another cause, such as a pause, may come before a hold and must not hide it.
	if q.Source.HeldUntil != nil && q.Stuck != status.Throttled {
		all = append(all, explain(status.Throttled, q, now))
	}
	if full(q) {
		refused := advice{fact: "the queue is full, so new ids are refused with QUEUE_FULL."}
		if q.Stuck == "" {
			refused.next = []string{"if the source can take more, add replicas or: recalc settings " + name + " --concurrency N"}
		}
		all = append(all, refused)
	}
	all = append(all, warnings(q)...)
	if q.Dead > 0 {
		all = append(all, advice{
			fact: Plural(q.Dead, "id") + " failed too often and will not be tried again unless asked.",
			next: []string{"recalc dead list " + name},
		})
	}
	return all
}

// warnings lists what needs an operator although the queue may be moving.
func warnings(q status.Queue) (all []advice) {
	for _, w := range q.Warnings {
		all = append(all, advice{fact: "warning " + w.Kind + ": " + w.Message})
	}
	if q.Pass != nil && q.Pass.LastError != "" {
		all = append(all, advice{
			fact:   "the ids cannot be listed, so the pass cannot finish.",
			detail: "Last error: " + q.Pass.LastError,
			next:   []string{"mend the sweep's source or its definition; recalc tries again by itself"},
		})
	}
	if q.Outbox != nil && q.Outbox.OldestSeconds > outboxLateAfter.Seconds() {
		all = append(all, advice{
			fact: "committed changes have waited " + span(q.Outbox.OldestSeconds) + " in the outbox. None is lost, but their values are stale.",
			next: []string{"unless the queue is full or a large change is being caught up, run recalc doctor in a worker"},
		})
	}
	if q.Outbox != nil && q.Outbox.SetAside > 0 {
		all = append(all, advice{
			fact: Plural(q.Outbox.SetAside, "key") + " of the outbox could not be relayed, so some changes were not recomputed.",
			next: []string{"see RecalcOutboxKeysSetAside in the runbook"},
		})
	}
	return all
}

const startAWorker = "start a replica with ROLE=all or ROLE=worker; if one runs, read its log and run recalc doctor there"

// whyStuck explains a queue's cause.
func whyStuck(q status.Queue, now time.Time) advice { return explain(q.Stuck, q, now) }

func explain(cause status.Cause, q status.Queue, now time.Time) advice {
	name := arg(q.Name)
	switch cause {
	case status.Paused:
		return advice{
			fact: "the queue is paused. It accepts ids, but no worker takes them." + stillRunning(q),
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
		a := advice{
			fact:   "the source asks for fewer calls. Workers slow down, and no id uses an attempt.",
			detail: lastError(q.Source, now),
			next:   []string{"to stay under its limit: recalc settings " + name + " --rate CALLS_A_SECOND"},
		}
		if end := q.Source.HeldUntil; end != nil {
			a.fact = fmt.Sprintf("the source asked for a pause, and gets no call until %s (%s). No id uses an attempt.",
				end.UTC().Format("Jan 2 15:04:05 MST"), until(end, now))
			a.next = append([]string{"if it is ready sooner: recalc resume " + name}, a.next...)
		}
		return a
	case status.SourceFailing:
		return advice{
			fact:   "the source is failing. The ids are safe, and it gets only probes until one succeeds.",
			detail: lastError(q.Source, now),
			next:   []string{"mend the source; recalc then goes on by itself", "if the source looks well, recalc doctor calls it with the service's settings"},
		}
	}
	return advice{fact: "the queue is stuck: " + string(cause) + "."}
}

func stillRunning(q status.Queue) string {
	if q.Running == 0 {
		return ""
	}
	return " The " + Plural(q.Running, "id") + " already running will finish."
}

func lastError(s status.Source, now time.Time) string {
	if s.LastErrorAt == nil {
		return ""
	}
	return fmt.Sprintf("Last error, %s: %s", ago(s.LastErrorAt, now), cmp.Or(s.LastError, "-"))
}
