package api

import (
	"encoding/json"
	"encoding/json/jsontext"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/status"
)

var errReadCount = refusef(status.BadRequest, "name 1 to %d ids, as ?id=a&id=b", limits.IDsPerRead)

var idSeed = maphash.MakeSeed()

// queryIDs returns the query's ids, each once.
func (x *exchange) queryIDs() ([]string, error) {
	query := x.http.QueryArgs()
	// An id is looked for among the others only if its hash has come before.
	var hashes [2048]bool
	// The ids are cut from one string, which cannot outgrow the query.
	var text strings.Builder
	text.Grow(len(x.http.URI().QueryString()))
	ids, asked := make([]string, 0, min(query.Len(), limits.IDsPerRead)), 0
	for name, value := range query.All() {
		if string(name) != "id" {
			continue
		}
		if asked++; asked > limits.IDsPerRead {
			return nil, errReadCount
		}
		seen := &hashes[maphash.Bytes(idSeed, value)%uint64(len(hashes))]
		if *seen && slices.Contains(ids, string(value)) {
			continue
		}
		start := text.Len()
		text.Write(value)
		ids, *seen = append(ids, text.String()[start:]), true
	}
	if asked == 0 {
		return nil, errReadCount
	}
	return ids, nil
}

// readMany answers with a status.Values, in which the stored values stand as they are.
func readMany(x *exchange) error {
	ids, err := x.queryIDs()
	if err != nil {
		return err
	}
	var failures []byte
	fail := func(id string, err error) {
		failure, _ := json.Marshal(explain(err, x.caller.May(auth.Admin, ""))) // two strings always encode
		failures = appendMember(failures, id, failure)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		err := x.target.CheckID(id)
		if err != nil {
			fail(id, err)
		}
		return err != nil
	})

	results := x.target.ReadMany(x.readContext(), ids)
	if err := x.ctx.Err(); err != nil {
		return err
	}
	size := len(dataOpening + `{"values":{},"errors":{}}` + dataClosing)
	for i, r := range results {
		size += len(ids[i]) + len(r.Value) + len(`"":null,`)
	}
	// The reply is written into the connection's own buffer.
	reply := append(slices.Grow(x.http.Response.SwapBody(nil)[:0], size), dataOpening+`{"values":{`...)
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
	x.answerJSON(http.StatusOK)
	if reply = append(append(append(reply, `},"errors":{`...), failures...), "}}"+dataClosing...); len(reply) > smallBody {
		x.sendLarge(reply)
	} else {
		x.http.Response.SwapBody(reply)
	}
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
