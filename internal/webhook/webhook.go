// Package webhook checks the signature of another service's event, and finds the
// ids in it.
//
// An event only says which ids changed. No value is ever taken from it, so one
// that is repeated, late or out of order costs a recomputation and nothing else.
package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/reduce"
)

// Hook is one aggregate's webhook.
type Hook struct {
	// Sender is one of Senders.
	Sender string
	// Secrets has two while one replaces the other.
	Secrets []string
	// IDs point to an id, or to an array of ids.
	IDs []jsonpick.Pointer
}

// Event is what an event says has changed.
type Event struct {
	// IDs are sorted, and differ from each other.
	IDs []string
	// Skipped tells of the first value that is no id, or is nil.
	Skipped error
}

// Read finds the ids in a body that follow rule. A pointer to nothing, null or
// "" names none.
func (h *Hook) Read(body []byte, rule keys.IDRule) (Event, error) {
	if bytes.HasPrefix(body, []byte("payload=")) { // GitHub sends a form, unless told to send JSON.
		form, _ := url.ParseQuery(string(body)) // A broken form has no payload, which fails below.
		body = []byte(form.Get("payload"))
	}
	if body = bytes.TrimSpace(body); !jsonpick.Valid(body) {
		return Event{}, errors.New("the event is not JSON")
	}
	var e Event
	for _, pointer := range h.IDs {
		value := jsonpick.Find(body, pointer)
		if !bytes.HasPrefix(value, []byte("[")) {
			e.add(pointer, value, rule)
			continue
		}
		for _, item := range jsonpick.Members(value) {
			e.add(pointer, item, rule)
		}
	}
	slices.Sort(e.IDs)
	e.IDs = slices.Compact(e.IDs)
	return e, nil
}

func (e *Event) add(pointer jsonpick.Pointer, value []byte, rule keys.IDRule) {
	if jsonpick.Blank(value) {
		return
	}
	id, err := reduce.IDOf(value)
	switch {
	case err == nil && rule.Allows(string(id)):
		e.IDs = append(e.IDs, string(id))
	case e.Skipped != nil:
	case err != nil:
		e.Skipped = fmt.Errorf("the value at %s %w", pointer, err)
	default:
		e.Skipped = fmt.Errorf("%s holds a %w", pointer, rule.Check(string(id)))
	}
}
