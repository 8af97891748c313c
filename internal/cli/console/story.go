package console

import (
	"fmt"
	"io"
	"time"

	"github.com/recalc/recalc/status"
)

// Story writes what is known of an id of the queue q, and whether its value can be stale.
func Story(w io.Writer, s status.Story, q status.Queue, now time.Time) {
	state := string(s.State)
	if s.Again {
		state += ", and posted again since"
	}
	rows := [][]string{{"Id", Word(s.ID.ID)}, {"State", state}}
	if s.LastError != "" {
		rows = append(rows, []string{"Attempts", Count(s.Attempts)}, []string{"Last error", ago(s.FailedAt, now) + ": " + s.LastError})
	}
	if s.Entry.Key != "" {
		rows = append(rows, []string{"Key", s.Entry.Key}, []string{"Value", entry(s.Entry)})
	}
	table(w, rows)
	verdict(s, q, now).write(w, "")
	if q.Stuck != "" && s.State != status.Idle && s.State != status.Dead {
		whyStuck(q, now).write(w, "But ")
	}
}

func entry(e status.Entry) string {
	text := "none stored"
	if e.Exists {
		if text = "stored"; e.Absent {
			text = "stored as absent"
		}
		if e.AgeSeconds != nil {
			text += ", computed " + span(*e.AgeSeconds) + " ago"
		}
		if e.TTLSeconds > 0 {
			text += ", expires in " + span(e.TTLSeconds)
		}
	}
	if e.Loading {
		text += "; a load is under way"
	}
	return text
}

func verdict(s status.Story, q status.Queue, now time.Time) advice {
	target := arg(q.Name) + " " + arg(s.ID.ID)
	fresh := "to load it now, or see the error: recalc get --fresh " + target
	switch {
	case s.State == status.Dead && s.Entry.Key == "":
		return advice{fact: "It is malformed, so it can never be computed.", next: []string{"recalc dead drop " + target}}
	case s.State == status.Dead:
		return advice{
			fact: "It failed too often, and is not tried again until it is retried or posted again.",
			next: []string{fresh, "once that works: recalc dead retry " + target, "or to give up on it: recalc dead drop " + target},
		}
	case s.State == status.Retrying:
		return advice{fact: "Its last load failed, and it is tried again " + until(s.RetryAt, now) + ".", next: []string{fresh}}
	case s.State == status.Running:
		return advice{fact: "A worker is recomputing it now."}
	case s.State == status.Pending:
		return advice{fact: "It waits for its window to end" + among(q.Due, "; ahead of it: %s") + "."}
	case s.State == status.Due:
		return advice{fact: "It waits for a worker" + among(q.Due-1, ", along with %s") + "."}
	case s.State == status.Background:
		return advice{
			fact: "It waits in the background lane" + among(q.Background-1, ", along with %s") + ", and is recomputed when there is room.",
			next: []string{"to move it to the live lane: recalc enqueue " + target},
		}
	case s.Entry.Key == "":
		return advice{fact: "It is malformed, so it is never queued or stored."}
	case !s.Entry.Exists:
		return advice{fact: "It is not queued and nothing is stored, so the next read loads it from the source."}
	case q.Outbox != nil:
		return advice{
			fact: "No change is queued. If the value is wrong, its change is still in the outbox, or was made in a table that is not watched.",
			next: []string{"recalc enqueue " + target, "recalc status shows the outbox, and recalc doctor checks the tables and their triggers"},
		}
	}
	return advice{
		fact: "No change is waiting. If the source has changed since, nobody posted this id, or the request was not accepted.",
		next: []string{"recalc enqueue " + target, "and check that whoever changes it posts after committing, and retries a 503"},
	}
}

func among(ids int, format string) string {
	if ids <= 0 {
		return ""
	}
	return fmt.Sprintf(format, Plural(ids, "id"))
}
