package api

import (
	"bytes"
	"strings"

	"github.com/recalc/recalc/status"
)

// selection is what a body asks for: some ids or, where the route allows it, all.
type selection struct {
	ids []string
	all bool
	// background asks that an enqueue expire nothing, and wait for room.
	background bool
}

// selection parses the ids under field, "all" and "background". Other members are ignored.
func (b *body) selection(field string, most int) (s selection, err error) {
	seen := false
	err = b.members(func(name []byte) (err error) {
		switch string(name) {
		case field:
			if seen {
				return refusef(status.BadRequest, "%s appears twice", field)
			}
			seen = true
			s.ids, err = b.ids(field, most)
			return err
		case "all":
			s.all = b.decoder.PeekKind() == 't'
		case "background":
			// Taking "true" or 1 for false would expire the values that the caller means to keep.
			kind := b.decoder.PeekKind()
			if s.background = kind == 't'; kind == '"' || kind == '0' || kind == '[' || kind == '{' {
				return refusef(status.BadRequest, "background must be true or false")
			}
		}
		return b.skip()
	})
	return s, err
}

func errIDCount(field string, most int) error {
	return refusef(status.BadRequest, "%s must be an array of 1 to %d ids", field, most)
}

// ids reads an array of strings and integers. An integer's digits are its id,
// so one too large for a float64 is not rounded into another's.
func (b *body) ids(field string, most int) ([]string, error) {
	d := &b.decoder
	if t, err := d.ReadToken(); err != nil {
		return nil, err
	} else if t.Kind() != '[' {
		return nil, errIDCount(field, most)
	}
	// The ids are cut from one string, which cannot outgrow the rest of the body.
	var text strings.Builder
	rest := b.data[d.InputOffset():]
	text.Grow(len(rest))
	ids := make([]string, 0, min(most, 1+bytes.Count(rest, []byte(","))))

	for kind := d.PeekKind(); kind != ']'; kind = d.PeekKind() {
		if kind == '[' || kind == '{' {
			return nil, errNotAnID(field, len(ids))
		}
		value, err := d.ReadValue()
		switch {
		case err != nil:
			return nil, err
		case len(ids) == most:
			return nil, errIDCount(field, most)
		case kind == '"':
			value = unquote(value)
		case kind != '0' || bytes.ContainsAny(value, ".eE"):
			return nil, errNotAnID(field, len(ids))
		}
		start := text.Len()
		text.Write(value)
		ids = append(ids, text.String()[start:])
	}
	_, err := d.ReadToken()
	return ids, err
}

func errNotAnID(field string, index int) error {
	return refusef(status.BadRequest, "%s[%d] must be a string or an integer", field, index)
}
