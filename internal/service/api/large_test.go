package api

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLargeAndSmallRepliesKeepTheirOrderOnOneConnection(t *testing.T) {
	t.Parallel()
	const values = "/v1/aggregates/" + spend + "/values"
	r, large := newRig(t, nil), `"`+strings.Repeat("x", 200<<10)+`"`
	small := r.do("GET "+values+"/small", "").body
	exchanges := []struct{ line, want string }{
		{"GET " + values + "/small", small},
		{"GET " + values + "/large", `{"data":` + large + `,"error":null}`},
		{"HEAD " + values + "/large", ""},
		{"GET " + values + "/small", small},
		{"GET " + values + "?id=large&id=absent&id=large", `{"data":{"values":{"large":` + large + `,"absent":null},"errors":{}},"error":null}`},
		{"HEAD " + values + "/large", ""},
	}
	s := r.dial("")
	// Enough small replies come first to fill the write buffer in the middle of a head.
	for before := range 30 {
		requests := strings.Repeat(r.head(exchanges[0].line), before)
		for _, e := range exchanges {
			requests += r.head(e.line)
		}
		s.send(requests)
		for range before {
			require.Equal(t, small, s.reply().body)
		}
		for _, e := range exchanges {
			resp, err := http.ReadResponse(s.in, r.request(e.line, ""))
			got := readReply(t, resp, err)
			require.Equal(t, http.StatusOK, got.status, e.line)
			assert.True(t, e.want == got.body, "%s: got %.100q", e.line, got.body)
		}
	}
}
