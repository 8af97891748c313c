package api

import (
	"encoding/json"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/status"
)

// readMany answers with a status.Values, in which the stored values stand as they are.
func readMany(x *exchange) error {
	asked := x.http.QueryArgs().PeekMulti("id")
	if len(asked) == 0 || len(asked) > limits.IDsPerRead {
		return refusef(status.BadRequest, "name 1 to %d ids, as ?id=a&id=b", limits.IDsPerRead)
	}
	var failures []byte
	fail := func(id string, err error) {
		failure, _ := json.Marshal(explain(err, x.caller.May(auth.Admin, ""))) // two strings always encode
		failures = appendMember(failures, id, failure)
	}
	ids, seen := make([]string, 0, len(asked)), make(map[string]bool, len(asked))
	for _, text := range asked {
		if seen[string(text)] {
			continue
		}
		id := string(text)
		seen[id] = true
		if err := x.target.CheckID(id); err != nil {
			fail(id, err)
		} else {
			ids = append(ids, id)
		}
	}

	results := x.target.ReadMany(x.readContext(), ids)
	if err := x.ctx.Err(); err != nil {
		return err
	}
	size := len(`{"values":{},"errors":{}}`)
	for i, r := range results {
		size += len(ids[i]) + len(r.Value) + len(`"":null,`)
	}
	reply := append(make([]byte, 0, size), `{"values":{`...)
	for i, r := range results {
		switch {
		case r.Err != nil:
			x.cause = r.Err
			fail(ids[i], r.Err)
		case r.Value == nil:
			reply = appendMember(reply, ids[i], []byte("null"))
		default:
			reply = appendMember(reply, ids[i], r.Value)
		}
	}
	x.send(http.StatusOK, append(append(append(reply, `},"errors":{`...), failures...), "}}"...))
	return nil
}

// appendMember adds a member to an object that is still open, or to a list of members.
func appendMember(object []byte, name string, value []byte) []byte {
	if len(object) > 0 && object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	object, _ = jsontext.AppendQuote(object, name) // bytes that are not UTF-8 are replaced
	return append(append(object, ':'), value...)
}
