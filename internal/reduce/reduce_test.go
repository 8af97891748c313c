package reduce_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/reduce"
)

func define(t require.TestingT, fields string) *definition.Definition {
	file, err := definition.Parse("a.yaml", []byte("service: s\naggregates:\n  a:\n    source: {url: 'http://h/{id}'}\n    fields: "+fields), nil)
	require.NoError(t, err)
	return file.Aggregates[0]
}

// reduced returns what fields make of rows, without the id and the time.
func reduced(t require.TestingT, fields, rows string) (string, error) {
	def := define(t, "{"+fields+"}")
	r := def.NewReducer([]string{"x"})
	defer r.Close()
	if _, _, err := def.Source.Layout.Picker.NewStream("").Read(strings.NewReader("["+rows+"]"), r.Row); err != nil {
		return "", err
	}
	value, err := r.Value(0, time.Date(2026, 1, 2, 4, 4, 5, 6e6, time.FixedZone("", 3600)))
	return strings.TrimSuffix(strings.TrimPrefix(string(value), `{"id":"x",`), `,"computedAt":"2026-01-02T03:04:05.006Z"}`), err
}

func values(texts ...string) string { return `{"v":` + strings.Join(texts, `},{"v":`) + "}" }

func ago(hours time.Duration) string {
	return time.Now().Add(-hours * time.Hour).Format(`"` + time.RFC3339 + `"`)
}

func TestFields(t *testing.T) {
	for _, c := range []struct{ field, rows, want string }{
		{"op: sum, of: /v", values("0.1", "0.2"), "0.3"},
		{"op: sum, of: /v", values("9007199254740993", "0"), "9007199254740993"},
		{"op: sum, of: /v", values("9223372036854775807", "1", "1e-20"), "9223372036854775808.00000000000000000001"},
		{"op: sum, of: /v", values(`"19.90"`, `"+1"`, `".5"`, `"\u0031"`, "null", `""`) + ",{}", "22.4"},
		{"op: sum, of: /v", values("0.000000001", "4294967295", "4294967295", "4294967295", "-1"), "12884901884.000000001"},
		{"op: sum, of: /v", values("-0.000000001", "-4294967295", "-4294967295", "-4294967295"), "-12884901885.000000001"},
		{"op: sum, of: /v", values("-0.0"), "0"},
		{"op: sum, of: /v", values("1E2", "1.50e1"), "115"},
		{"op: sum, of: /v", values("null"), "0"},
		{`op: sum, of: ""`, "1,2.5", "3.5"},
		{"op: sum, of: /1", "[9,1],[9,2]", "3"},
		{"op: avg, of: /v, round: 2", values("1.005"), "1.01"},
		{"op: avg, of: /v, round: 2", values("-1.005"), "-1.01"},
		{"op: avg, of: /v, round: 2", values("-0.004"), "0"},
		{"op: avg, of: /v", values("1", "1", "0", "null"), "0.6666666666666667"},
		{"op: avg, of: /v", values("null"), "null"},
		{"op: min, of: /v", values(`"10"`, "9", "9.5"), "9"},
		{"op: max, of: /v", values("-2", "-1e-30"), "-0.000000000000000000000000000001"},
		{"op: count", values("null", "1"), "2"},
		{"op: count, of: /v", values("null", `""`, "0", "false", "{}"), "3"},
		{"op: distinct, of: /v", values("1", "1.0", `"1"`, `"é"`, `"\u00e9"`, "true", "null"), "3"},
		{"op: count, where: {/v: [paid, 1.5, true]}", values(`"paid"`, `"Paid"`, "1.50", `"1.5"`, "true", "null"), "4"},
		{"op: count, where: {/v: 0}", values(`"0.00"`, `"0.00"`, `"00"`, `"0e0"`, `"10"`), "2"},
		{"op: count, where: {/v: 1000}", values(`"01000"`, `"1e3"`, `"+1000"`, `"1000"`, "1e3"), "2"},
		{`op: count, where: {/v: ["1.10", 1.1]}`, values(`"1.10"`, `"1.1"`), "2"},
		{`op: count, where: {/v: "1.50"}`, values(`1.5`, `"1.5"`), "1"},
		{"op: count, where: {/v: true}", values("0", `"no"`, `"true"`, "7"), "1"},
		{"op: count, where: {/v: [true, 1]}", values("0", "1", "true", "false"), "2"},
		{"op: count, where: {/v: {not: [a, b]}}", values(`"a"`, `"c"`, "null") + ",{}", "3"},
		{"op: count, where: {/v: {not: null}}", values(`{"a":1}`, `""`, "null") + ",{}", "2"},
		{"op: count, where: {/v: {gt: 9007199254740992}}", values("9007199254740993", "9007199254740992", "null", `""`), "1"},
		{"op: count, where: {/v: {gte: 1, lt: 3, not: 2}}", values("0.99", `"1.00"`, "2", "2.5", "3"), "2"},
		{"op: count, where: {/v: {gte: 2026-12-05, lte: 2026-12-05}}", values(`"2026-12-05"`, `"2026-12-05T23:59:59.9Z"`, `"2026-12-04T19:00:00-05:00"`, `"2026-12-05T00:30:00+01:00"`, `"2026-12-06"`), "3"},
		{"op: count, where: {/v: {gt: 2026-12-05}}", values(`"2026-12-05T12:00:00Z"`, `"2026-12-06"`), "1"},
		{"op: count, where: {/v: {gt: 2023-11-14T22:13:20Z}}", values("1700000000", "1700000001", "1700000000000", "1700000000001", `"1700000000.000200"`), "3"},
		{"op: count, where: {/v: {gte: now-30d, lt: now+1h}}", values(ago(31*24), ago(29*24), ago(0), ago(-2)), "2"},
		{"op: sum, of: /p, times: /q", `{"p":"19.99","q":3},{"p":0.1,"q":0.1},{"p":5,"q":null}`, "59.98"},
		{"op: max, of: /v", values(`"2026-12-05T10:00:00+02:00"`, `"2026-12-05 08:30:00.5+00"`, `"2026-12-05t08:15z"`, `"2026-12-05T09:00:00+0100"`, "null"), `"2026-12-05 08:30:00.5+00"`},
		{"op: min, of: /v", values(`"2026-12-05"`, `"2026-12-05T00:30:00+01:00"`), `"2026-12-05T00:30:00+01:00"`},
		{"op: count, by: /v, top: 2", values(`"c"`, `"b"`, `"a"`, `"c"`), `[{"key":"c","value":2},{"key":"a","value":1}]`},
		{"op: max, of: /t, by: /v, top: 5", `{"v":1,"t":null},{"v":2,"t":"2026-01-01"},{"v":3,"t":"2026-01-02"}`, `[{"key":"3","value":"2026-01-02"},{"key":"2","value":"2026-01-01"},{"key":"1","value":null}]`},
		{"op: count, by: /v, top: 1, where: {/v: x}", values("1"), `[]`},
		{`op: count, where: {/v: "1.5"}`, values(`"1.50"`, `"1.5"`), "1"},
		{"op: count, where: {/v: 01234}", values("1234", `"01234"`), "1"},
		{"op: count, where: {/v: null}", values("null", `""`) + ",{}", "2"},
		{"op: count, where: {/a: 1, /b: 2}", `{"a":1,"b":2},{"a":1,"b":3}`, "1"},
		{"op: sum, of: /v, where: {/ok: true}", `{"ok":true,"v":1},{"ok":false,"v":"n/a"}`, "1"},
		{"op: count, by: /v", values(`"b\""`, "2.0", "null", `"a"`, "2"), `{"":1,"2":2,"a":1,"b\"":1}`},
		{"op: sum, of: /w, optional: true", values("1"), "0"},
	} {
		got, err := reduced(t, "f: {"+c.field+"}", c.rows)
		require.NoError(t, err, c)
		require.Equal(t, `"f":`+c.want, got, c)
	}
}

func TestRowsThatFailTheID(t *testing.T) {
	var groups []string
	for n := range reduce.MaxGroups + 1 {
		groups = append(groups, fmt.Sprint(n))
	}
	for _, c := range []struct{ field, rows, want string }{
		{"op: sum, of: /v", values(`"secret"`), "field f: the value at /v is not a number"},
		{"op: sum, of: /v", values(`"1,5"`), "not a number"},
		{"op: sum, of: /v", values(`"NaN"`), "not a number"},
		{"op: sum, of: /v", values(`"."`), "not a number"},
		{"op: sum, of: /v", values(`"1.2.3"`), "not a number"},
		{"op: sum, of: /v", values("true"), "not a number"},
		{"op: sum, of: /v", values("1e999999999999999999999"), "over 400 digits"},
		{"op: sum, of: /v", values(strings.Repeat("9", 401)), "over 400 digits"},
		{"op: sum, of: /w", values("1"), "no row has /w; correct the pointer, or set optional"},
		{"op: count, where: {/w: 1}", values("1"), "no row has /w"},
		{"op: count, by: /w", values("1"), "no row has /w"},
		{"op: count, by: /v", values(`["secret"]`), "an object or an array"},
		{"op: distinct, of: /v", values("\"\xff\""), "UTF-8"},
		{"op: distinct, of: /v", values(`"\ud83d"`), "UTF-8"},
		{"op: sum, of: /v", `{"v":1,"v":2}`, "/v appears twice"},
		{"op: sum, of: /v", `{"v":1},null`, "not an object"},
		{"op: count, where: {/v: true}", values("1"), "writes true or false in another way"},
		{"op: count, where: {/v: {not: false}}", values(`"False"`), "writes true or false in another way"},
		{"op: count, where: {/v: yes}", values("true"), "writes true or false in another way"},
		{"op: count, where: {/v: 0}", values("false"), "writes true or false in another way"},
		{"op: count, where: {/v: 1.10}", values(`"1.1"`, `"1.10"`), "spells one number in two ways"},
		{"op: count, where: {/v: {gt: 1}}", values(`"secret"`), "not a number"},
		{"op: count, where: {/v: {gt: now}}", values(`"12/05/2026"`), "is not a date"},
		{"op: count, where: {/v: {gt: now}}", values("20261205"), "not a Unix time"},
		{"op: count, where: {/v: {gt: now}}", values(`"2026-12-05 09:00:00"`), "without Z or an offset"},
		{"op: max, of: /v", values(`"2026-12-05T09:00:00.123"`), "without Z or an offset"},
		{"op: max, of: /v", values(`"2026-02-30"`), "is not a date"},
		{"op: max, of: /v", values(`"2026-12-05"`, "1"), "a time in some rows"},
		{"op: max, of: /v", values("1", `"2026-12-05"`), "a time in some rows"},
		{"op: sum, of: /v, times: /w", `{"v":1,"w":"secret"}`, "the value at /w is not a number"},
		{"op: sum, of: /v, times: /w", values("1"), "no row has /w"},
		{"op: count, by: /v", values(groups...), "over 10000 groups"},
	} {
		_, err := reduced(t, "f: {"+c.field+"}", c.rows)
		require.ErrorContains(t, err, c.want, c.field)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestTopTakesMoreGroupsThanAValueHolds(t *testing.T) {
	var numbers []string
	for n := range 2 * reduce.MaxGroups {
		numbers = append(numbers, fmt.Sprint(n))
	}
	got, err := reduced(t, "f: {op: sum, of: /v, by: /v, top: 1}", values(numbers...))
	require.NoError(t, err)
	require.Equal(t, `"f":[{"key":"19999","value":19999}]`, got)
}

func TestAFilterThatMatchesNothingIsNoted(t *testing.T) {
	def := define(t, `{a: {op: count, where: {/v: ">2026-12-05"}}, b: {op: sum, of: /w, where: {/v: x}, optional: true}, c: {op: count}}`)
	r := def.NewReducer([]string{"x"})
	_, _, err := def.Source.Layout.Picker.NewStream("").Read(strings.NewReader(`[{"v":"x"},{"v":"y"}]`), r.Row)
	require.NoError(t, err)
	require.Len(t, r.Notes(0), 1)
	require.Regexp(t, `^field a: where matched no row of 2; .*">2026-12-05".*\{gt: VALUE\}`, r.Notes(0)[0])
}

func TestLargeRawValuesShareNoMemory(t *testing.T) {
	def := define(t, "raw")
	got := map[string][]byte{}
	for _, row := range []string{`"first"`, `"second"`, `"third"`} {
		rows := "[" + strings.Repeat(row+",", 4<<10) + "0]"
		r := def.NewReducer([]string{"x"})
		_, _, err := def.Source.Layout.Picker.NewStream("").Read(strings.NewReader(rows), r.Row)
		require.NoError(t, err)
		got[rows], err = r.Value(0, time.Now())
		require.NoError(t, err)
		r.Close()
	}
	for rows, value := range got {
		require.Equal(t, rows, string(value))
	}
}
