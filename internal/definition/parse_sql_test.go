package definition

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
)

// withQuery is a file whose source is a query, with more keys of the source and more lines of the aggregate.
func withQuery(source string, lines ...string) string {
	return "service: s\naggregates:\n  a:\n    source: {database: 'postgres://db/shop', query: 'select id from t where id in ({ids})'" +
		source + "}\n    " + strings.Join(lines, "\n    ")
}

func TestAQueryTakesAnyTextInBatches(t *testing.T) {
	file, err := parse(withQuery("", `watch: {'"Order"': [a, {column: all}], f(): none}`))
	require.NoError(t, err)
	d := file.Aggregates[0]
	assert.Equal(t, keys.Text, d.IDRule())
	assert.Equal(t, defaultQueryIDs, d.Source.BulkSize())
	require.Len(t, d.SQL.Watch, 3)
	assert.Equal(t, []string{"Order", "all"}, []string{d.SQL.Watch[1].Table, d.SQL.Watch[1].Column})
}

func TestFaultsOfAQuery(t *testing.T) {
	changed := func(from, to string, lines ...string) string {
		return strings.Replace(withQuery("", lines...), from, to, 1)
	}
	for text, want := range map[string]string{
		withQuery("", "fields: raw"):                        ":5: aggregates.a.fields: the query's columns are the fields",
		withQuery("", "empty: zero"):                        "LEFT JOIN",
		withQuery("", "database: postgres://db/other"):      "belongs inside",
		withQuery("", "watch: {}"):                          "is empty",
		withQuery("", "watch: {t: all}"):                    "needs a sweep",
		withQuery("", "watch: {t: [id, none]}"):             "stand alone",
		withQuery("", "watch: {f(): id}"):                   "cannot be watched",
		withQuery("", "watch: {t: {column: a, query: b}}"):  "has no {ids}",
		withQuery("", "sweep: {query: a, schedule: never}"): "schedule",
		withQuery("", "sweep: {url: 'https://shop/ids'}"):   "the keys here are query, schedule",
		changed("postgres://", "mysql://me:hunter2@"):       "must be a URL such as postgres://",
		changed("database: 'postgres://db/shop', ", ""):     "database is missing",
		withLine("watch: {t: id}"):                          "database is missing",
		withLine("sweep: {query: select id from t}"):        "database is missing",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAMaterializedQueryOfTheClockStatesItsTTL(t *testing.T) {
	text := strings.Replace(withQuery("", "sweep: {query: select id from t}", "materialize: true"), "select id", "select id, now()", 1)
	_, err := parse(text)
	assert.ErrorContains(t, err, "depends on the clock")
	_, err = parse(text + "\n    ttl: 1h")
	assert.NoError(t, err)
}

func TestTheFingerprintCoversTheQueryAndNotTheDatabase(t *testing.T) {
	of := func(from, to string) string {
		file, err := parse(strings.Replace(withQuery(""), from, to, 1))
		require.NoError(t, err)
		return file.Aggregates[0].Fingerprint
	}
	assert.Equal(t, of("", ""), of("//db", "//me:secret@other"))
	assert.NotEqual(t, of("", ""), of("from t", "from u"))
}
