package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzBody holds the body's parser against encoding/json.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		`{"ids":["a",12345678901234567890,"\u00e9\n",-0]}`, `{"x":{"ids":[1]},"i\u0064s":["b"],"all":true}`, `{"ids":[1.0]}`,
		`{"ttl":5,"rate":0.5,"concurrency":2}`, `{"ids":["a",]}`, `{"ids":[]} x`, "\xef\xbb\xbf{}", "\xff\xfe{\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := (&body{data: data}).settings(); err != nil {
			require.IsType(t, &refusal{}, err)
		}
		b := &body{data: data}
		got, err := b.selection("ids", 1000)
		if err != nil {
			require.IsType(t, &refusal{}, err)
			return
		}
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(b.data, &members))
		var want []any
		if list, ok := members["ids"]; ok {
			decoder := json.NewDecoder(bytes.NewReader(list))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(&want))
		}
		require.Len(t, got.ids, len(want))
		for i, id := range want {
			require.Equal(t, fmt.Sprint(id), got.ids[i])
		}
		require.Equal(t, string(members["all"]) == "true", got.all)
	})
}

// FuzzIDInPath checks that an id comes out of a URL as it went in.
func FuzzIDInPath(f *testing.F) {
	for _, seed := range []string{"a", "..", "a/b", "%2F", "a b+c", "\x00\xff"} {
		f.Add(seed)
	}
	read := &route{segments: strings.Split("v1/aggregates/{name}/values/{id}", "/")}
	f.Fuzz(func(t *testing.T, id string) {
		_, got, ok := read.fit(splitPath("/v1/aggregates/spend/values/"+url.PathEscape(id), nil))
		require.Equal(t, id != "", ok)
		require.Equal(t, id, got)
	})
}

// FuzzRequest sends any bytes. The server must end the connection, without a panic.
func FuzzRequest(f *testing.F) {
	r := newRig(f, nil)
	r.release()
	for _, seed := range []string{
		r.head(getCategory + "a%20b?x=%"), r.head("GET http://recalc/ui/../x"), r.head("OPTIONS *"), "GET /metrics HTTP/1.0\r\n\r\n",
		r.head(postSpend, "Transfer-Encoding: chunked") + chunked(`{"ids":[1]}`), r.head("PATCH"+spendQueue+"/settings", length(9)) + `{"ttl":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := (&rig{t: t, addr: r.addr}).dial("")
		_, _ = io.WriteString(s, text) // the server may refuse before it has all
		_ = s.CloseWrite()
		if _, err := io.Copy(io.Discard, s); err != nil {
			require.NotContains(t, err.Error(), "timeout")
		}
		require.NotContains(t, r.log.String(), "panic")
	})
}
