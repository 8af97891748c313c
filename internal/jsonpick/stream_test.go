package jsonpick

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var tested = []Pointer{"/a", "/b/c", "/b/1", "/a~1b", "/a-key-that-is-longer-than-sixteen-bytes"}

func newStream(rows Pointer) (*Stream, []int) {
	var picker Picker
	var slots []int
	for _, pointer := range tested {
		slots = append(slots, picker.Add(pointer))
	}
	return picker.NewStream(rows), slots
}

// picked lists each row's tested values, joined by "|".
func picked(rows Pointer, r io.Reader) (all []string, envelope string, err error) {
	stream, slots := newStream(rows)
	rest, _, err := stream.Read(r, func(row *Scanner) error {
		var values []string
		for _, slot := range slots {
			values = append(values, string(row.Slots[slot]))
		}
		all = append(all, strings.Join(values, "|"))
		return row.Twice()
	})
	return all, string(rest), err
}

func TestRowsAndEnvelopeAreSeparated(t *testing.T) {
	rows, envelope, err := picked("/x/1", iotest.OneByteReader(strings.NewReader("\uFEFF"+`{"n":1,"x":[{},[
		{"a":1,"b":{"c":"x"}}, {"a": 2,"b":[0,null]}, {"\u0061":true,"a/b":[1]}, 7, {"z":{"a":1}}],3],"next":"u"}`)))
	require.NoError(t, err)
	require.Equal(t, []string{`1|"x"|||`, "2||null||", "true|||[1]|", "||||", "||||"}, rows)
	require.Equal(t, `{"n":1,"x":[{},[],3],"next":"u"}`, envelope)
}

func TestBadDocumentsSayWhy(t *testing.T) {
	for doc, want := range map[string]string{
		"":                                 "is empty",
		`{"data":[{"a":1},{"a":1`:          "cut off",
		`{"data":[{"a":1}]`:                "cut off",
		`{"data":[{"a":1},{"a":01}]}`:      "not valid JSON at byte 22",
		`{"data":[{"a":1},]}`:              "not valid JSON at byte 17",
		`{"data":[]}{"data":[]}`:           "goes on after its JSON ends",
		`{"data":[],"data":[]}`:            "/data appears twice",
		`{"data":[{"a":1,"\u0061":2}]}`:    "/a appears twice",
		strings.Repeat("[", 100_000):       "nests over 1000",
		`"` + strings.Repeat("x", MaxHeld): "over 16 MiB",
	} {
		_, _, err := picked("/data", strings.NewReader(doc))
		require.ErrorContains(t, err, want, doc[:min(len(doc), 40)])
	}
}

func TestTheBufferMayEndAtAnyByte(t *testing.T) {
	const tail = `{"a":-12.5e+3,"s":"\u00e9\"\\","b":{"c":false}} , {"a":100,"s":"","b":{"c":null}}],"total":1234}`
	for shift := range len(tail) + 2 {
		head := `{"data":["` + strings.Repeat("x", bufferSize-12-shift) + `",`
		rows, envelope, err := picked("/data", strings.NewReader(head+tail))
		require.NoError(t, err)
		require.Equal(t, []string{"||||", "-12.5e+3|false|||", "100|null|||"}, rows)
		require.Equal(t, `{"data":[],"total":1234}`, envelope)
	}
}

func TestEveryByteInEveryPlaceIsJudgedAsTheStandardLibraryDoes(t *testing.T) {
	const row = `{"a":-10.5e1,"text":"0123456789\u00e9","b":[true,{"c":null}]}`
	stream, _ := newStream("")
	for at := range len(row) {
		for c := range 256 {
			doc := []byte("[" + row + "," + row + "]")
			doc[len(row)+2+at] = byte(c) // in the second row, which takes the fast path
			_, _, err := stream.Read(bytes.NewReader(doc), func(*Scanner) error { return nil })
			if json.Valid(doc) != (err == nil) {
				t.Fatalf("%q: %v", doc, err)
			}
		}
	}
}

func TestObjectsWithManyOrLongKeys(t *testing.T) {
	var row strings.Builder
	for n := range maxLeads + 10 {
		fmt.Fprintf(&row, `"%s%d":%d,`, strings.Repeat("k", n%70), n, n)
	}
	rows, _, err := picked("", strings.NewReader(fmt.Sprintf(`[{%s"a":1},{%[1]s"a":2}]`, &row)))
	require.NoError(t, err)
	require.Equal(t, []string{"1||||", "2||||"}, rows)
}

// FuzzStream holds the stream against encoding/json, and the scanner's
// remembered shapes against a plain search.
func FuzzStream(f *testing.F) {
	f.Add([]byte(`[{"a":1,"b":{"c":"x\n"}},{"a":2.5e3,"b":[1,{"c":null}]},{"b":{},"a":true,"a-key-that-is-longer-than-sixteen-bytes":[]}]`))
	f.Add([]byte(`{"a": [ -0 , "\ud83d" ]}`))
	for _, doc := range []string{"", " ", "12", "-", "1 2", `"a" `, "{}x", "tru", "\"\xff\""} {
		f.Add([]byte(doc))
	}
	stream, slots := newStream("")
	f.Fuzz(func(t *testing.T, doc []byte) {
		if bytes.HasPrefix(doc, []byte("\uFEFF")) || len(doc) > MaxDepth {
			return
		}
		require.Equal(t, json.Valid(doc) && utf8.Valid(doc), Valid(doc))
		var rows []json.RawMessage
		_, found, err := stream.Read(bytes.NewReader(doc), func(row *Scanner) error {
			rows = append(rows, bytes.Clone(row.Slots[0]))
			var compact bytes.Buffer
			require.NoError(t, json.Compact(&compact, row.Slots[0]))
			require.Equal(t, compact.Bytes(), AppendCompact(nil, row.Slots[0]))
			for i, pointer := range tested {
				if row.Twice() == nil {
					require.Equal(t, string(Find(row.Slots[0], pointer)), string(row.Slots[slots[i]]))
				}
			}
			return nil
		})
		require.Equal(t, json.Valid(doc), err == nil, err)
		if err == nil && found && len(rows) > 0 {
			var want []json.RawMessage
			require.NoError(t, json.Unmarshal(doc, &want))
			require.Equal(t, want, rows)
		}
	})
}
