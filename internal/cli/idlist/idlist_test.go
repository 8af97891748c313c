package idlist_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/internal/cli/idlist"
)

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func read(r io.Reader, o idlist.Options) ([]string, error) {
	list, err := idlist.Read(r, o)
	return list.IDs, err
}

func TestEveryWayOfSavingGivesTheSameIDs(t *testing.T) {
	for name, text := range map[string]string{
		"clean":          "007\nAb:c\n1e5\n",
		"no last end":    "007\nAb:c\n1e5",
		"CRLF":           "007\r\nAb:c\r\n1e5\r\n",
		"CR":             "007\rAb:c\r1e5\r",
		"BOM":            "\ufeff007\nAb:c\n1e5\n",
		"UTF-16LE":       utf16(t, unicode.LittleEndian, "007\r\nAb:c\r\n1e5\r\n"),
		"UTF-16BE":       utf16(t, unicode.BigEndian, "007\nAb:c\n1e5\n"),
		"joined files":   "\ufeff007\r\n\ufeffAb:c\r\n1e5\r\n\x1a",
		"blank lines":    "\n\n007\n \t\nAb:c\n\n1e5\n\n",
		"padding":        "  007\t\n\u00a0Ab:c\u200b\n1e5   \n",
		"quotes":         "=\"007\"\n\"Ab:c\"\n'1e5'\n\"\"\n",
		"empty cells":    "sep=;\n;;\n007;;\n;Ab:c;\n\"1e5\",\"\"\n",
		"long empty row": "007" + strings.Repeat(",", 16383) + "\nAb:c\n1e5\n",
	} {
		for rule, r := range map[cache.IDRule]io.Reader{cache.Text: strings.NewReader(text), cache.Token: iotest.OneByteReader(strings.NewReader(text))} {
			ids, err := read(r, idlist.Options{Rule: rule})
			require.NoError(t, err, name)
			require.Equal(t, []string{"007", "Ab:c", "1e5"}, ids, name)
		}
	}
}

func TestAFaultNamesItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a\r\n\r\nb c\r\n":             `line 3: bad id "b c"`,
		"a\r\rBooks\r":                 `line 3: bad id "Books": use 1 to 64 small letters`,
		"a\n#N/A\n":                    `line 2: "#N/A" is a spreadsheet's error`,
		"a\ncaf\xe9\n":                 `line 2: "caf\xe9" is not UTF-8`,
		"a\n\x1b[2J\n":                 `line 2: bad id "\x1b[2J"`,
		"a\n\"b\n":                     `line 2: "\"b" opens a quote`,
		"a\nb,c\n":                     `line 2: "b,c" has several columns`,
		"a\n\"1,234\"\n":               `line 2: "1,234" is a number with its digits in groups`,
		"a\n1.23457E+11\n":             "line 2: \"1.23457E+11\" is a number that a spreadsheet has rounded",
		"a\x00\n\x00b\x00":             "line 1: it holds NUL bytes",
		"\ncategory_id\na\n":           `line 2: "category_id" reads like a column's heading`,
		"categoryId\na\n":              "reads like a column's heading",
		"All categories\na\n":          "if it is a heading, use --header",
		strings.Repeat("a b\n", 1_000): "line 10: bad id \"a b\": use 1 to 64 small letters, digits and . _ -, starting with a letter or digit\nlater lines",
	} {
		ids, err := read(iotest.OneByteReader(strings.NewReader(text)), idlist.Options{Rule: cache.LowerCase})
		require.ErrorContains(t, err, want)
		require.Nil(t, ids)
	}
}

func TestTheCallerSettlesWhatTheFirstLineIs(t *testing.T) {
	under := func(text string, header idlist.Header) []string {
		ids, err := read(strings.NewReader(text), idlist.Options{Rule: cache.LowerCase, Header: header})
		require.NoError(t, err)
		return ids
	}
	require.Equal(t, []string{"a"}, under("\nCategory id\na\n", idlist.Present))
	require.Equal(t, []string{"id", "a"}, under("id\na\n", idlist.Absent))
	require.Equal(t, []string{"android", "id"}, under("android\nid\n", idlist.Unstated))
}

func TestAHeadingUnderATitleIsNotTakenForAnID(t *testing.T) {
	_, err := read(strings.NewReader("Report\n\ncategory_id\na\n"), idlist.Options{Rule: cache.LowerCase, Header: idlist.Present})
	require.ErrorContains(t, err, "line 3: \"category_id\" reads like a column's heading; use --column category_id")
}

func TestAColumnIsReadFromAnyTable(t *testing.T) {
	for name, text := range map[string]string{
		"alone":      "Id\n007\nb\n",
		"commas":     "name,id,note\n\"x, y\",007,\"two\nlines\"\n,,\nz, \"b\"\n",
		"semicolons": "Report, final\r\r\"price, net\";\"ID\"\r1,5;007\r2,5;b;\r",
		"tabs":       utf16(t, unicode.LittleEndian, "a\tb\t id \r\n\t\t007\r\nx\ty\tb\r\n"),
	} {
		ids, err := read(strings.NewReader(text), idlist.Options{Rule: cache.MixedCase, Column: "id"})
		require.NoError(t, err, name)
		require.Equal(t, []string{"007", "b"}, ids, name)
	}
	for text, want := range map[string]string{
		"key,name\na,b\n":                  `no column is headed "id"`,
		"id,id\na,b\n":                     `line 1: two columns are headed "id"`,
		"title\nn,id\n\"x\ny\",a\nx,b c\n": `line 5: bad id "b c"`,
		"id,n\na,1\nTotal,1\n,\n":          "line 3: the last row reads like a total",
		"n,id\nx,7\nGrand total:,7\n":      "line 3: the last row reads like a total",
		"id,n\na,1\nid,n\nb,2\n":           "line 3: the headings are repeated",
		"n,id\nx,\n":                       "line 2: the row has no id",
		"n,id\nx,y,a\n":                    "line 2: the row has more cells than the heading",
		"id,n\na,\"x\nb,y\n":               "line 2: extraneous or missing",
	} {
		_, err := read(strings.NewReader(text), idlist.Options{Rule: cache.MixedCase, Column: "id"})
		require.ErrorContains(t, err, want)
	}
}

func TestTextIDsAreReadAsTheyAreWritten(t *testing.T) {
	want := []string{"auth0|64b1", "gid://shop/Customer/7", "Home & Garden", "Tromsø", "-100", "#general", "Smith, J", `12" pipe`, "O'Neil", "a;"}
	plain := strings.Join(want[:6], "\r\n") + "\r\n\"Smith, J\",\r\n\"12\"\" pipe\"\r\nO'Neil\r\n\"a;\""
	for text, o := range map[string]idlist.Options{plain: {}, "id\n" + plain: {Column: "id"}, strings.Join(want, "\n"): {Exact: true}} {
		o.Rule = cache.Text
		ids, err := read(strings.NewReader(text), o)
		require.NoError(t, err, text)
		require.Equal(t, want, ids)
	}
}

func TestWhatIsLikelyNoIDIsTakenOnlyWhenExact(t *testing.T) {
	for _, line := range []string{"7,Ada", "7|Ada", "ada|Ada Lovelace", "id|name", `"a","b"`, "1.2E+11", "1 234", "#REF!", "# March", "- a",
		"(3 rows)", "----+--", `"a`, "Customer ID", "customer_id"} {
		text := "March report\n" + line + "\nb\n"
		_, err := read(strings.NewReader(text), idlist.Options{Rule: cache.Text})
		require.ErrorContains(t, err, "line 2: ", line)
		ids, err := read(strings.NewReader(text), idlist.Options{Rule: cache.Text, Exact: true})
		require.NoError(t, err)
		require.Equal(t, []string{"March report", line, "b"}, ids)
	}
}

func TestAnOrdinaryWordIsAnIDEvenOnTheFirstLine(t *testing.T) {
	for first, notes := range map[string]int{"user": 1, "name": 1, "api-key": 1, "March report": 1, "1041.0": 1, "PAID": 0, "admin": 0} {
		list, err := idlist.Read(strings.NewReader(first+"\nguest\n"), idlist.Options{Rule: cache.Text})
		require.NoError(t, err)
		require.Equal(t, []string{first, "guest"}, list.IDs)
		require.Len(t, list.Notes, notes, first)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := read(endless('a'), idlist.Options{Rule: cache.MixedCase})
	require.ErrorContains(t, err, "line 1: it is over 64 KB")
}

func TestAFailedReadGivesNoIDs(t *testing.T) {
	ids, err := read(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(io.ErrClosedPipe)), idlist.Options{Rule: cache.MixedCase})
	require.ErrorIs(t, err, io.ErrClosedPipe)
	require.Nil(t, ids)
}
