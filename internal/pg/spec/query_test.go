package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIDsAreBoundOnlyInCode(t *testing.T) {
	const text = `select 'it''s {ids};', E'\' {ids}', "a;{ids}", $x$ {ids} $$ $x$, a$1 /* /* {ids} */ ; */ -- don't {ids}` + "\n"
	q, err := ParseQuery(text + "where a in ({ids}) or b in ({ids}); -- done")
	require.NoError(t, err)
	assert.Equal(t, "("+text+"where a in ($1,$2) or b in ($3,$4) -- done\n)", q.Subquery(2))
}

func TestQueriesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"select 1":                                             "has no {ids}",
		"select 1 where a = any({ids})":                        "write: in ({ids})",
		"select 1 where a = {id}":                              "{id} cannot stand for ids",
		"select 1 where a in ('{ids}')":                        "with no quotes",
		"select 1 where a = any($1)":                           "$1 cannot stand for ids",
		"select array[{ids}]; delete from orders":              "several statements",
		"select array[{ids}]) q, (select 1":                    "closes nothing",
		"select array[{ids}] order by 1 LIMIT 1":               "LIMIT would apply",
		"select array[{ids}] order by 1 fetch first row only":  "LIMIT would apply",
		"select array[{ids}], 'open":                           "never closed",
		"select array[{ids}] /* /* */":                         "never closed",
		"select array[{ids}], $a$ open":                        "never closed",
		"select array[{ids}], (select 1 limit 1), t.limit":     "",
		"select array[{ids}], 1 as limit, 'limit', rate_limit": "",
	} {
		if _, err := ParseQuery(text); want == "" {
			assert.NoError(t, err, text)
		} else {
			assert.ErrorContains(t, err, want, text)
		}
	}
	_, err := ParseListing("select array[{ids}]")
	assert.ErrorContains(t, err, "takes no {ids}")
}

func TestClock(t *testing.T) {
	for text, want := range map[string]string{
		"NOW () - interval '1 day'": "now()", "Current_Date": "current_date", "'today'::date": "'today'", "age(born)": "age()",
		"age, now, 'now is', known(x) -- now()": "",
	} {
		q, err := ParseQuery("select array[{ids}], " + text)
		require.NoError(t, err)
		assert.Equal(t, want, q.Clock, text)
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("select '{ids}x', $a$ $a$ /* */ where a in ({ids});")
	f.Fuzz(func(t *testing.T, text string) {
		if q, err := ParseQuery(text); err == nil {
			assert.Equal(t, strings.Count(text, "\n")+1, strings.Count(q.Subquery(3), "\n"), "every line keeps its number")
		}
	})
}
