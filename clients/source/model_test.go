package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var modelRuns = flag.Uint64("models", 3000, "how many model APIs to read")

type modelRow struct {
	key, id, v int // key orders the rows, and changes when one moves
	hidden     bool
}

// model is an API with one of the paging styles, and a random choice of habits.
type model struct {
	random *rand.Rand
	rows   []modelRow

	style   string
	start   int
	cap     int
	into    string // param, into or header
	total   string // "", real, or page if it counts only one page
	flag    bool   // it says has_more
	size    bool   // it states its page size
	ids     bool
	rowKey  bool
	pastEnd string // empty, 404 or repeat
	failure string // what call number failAt answers
	failAt  int
	// Before call number changeAt, rows are added, removed or moved.
	changeAt int

	calls  int
	states []string // every value that has been right
	// Of the latest pass:
	served                  []int
	totals                  []int
	changed, endedInSilence bool
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newModel(seed uint64) *model {
	r := rand.New(rand.NewPCG(seed, 0))
	m := &model{
		random: r, cap: 2 + r.IntN(5), start: r.IntN(2),
		style:   pick(r, "link", "next", "cursor", "keyset", "last_row", "inclusive", "page", "offset"),
		into:    pick(r, "param", "into", "header"),
		total:   pick(r, "", "real", "real", "page"),
		pastEnd: pick(r, "empty", "empty", "404", "repeat"),
		flag:    r.IntN(2) == 0, size: r.IntN(3) == 0, ids: r.IntN(4) > 0,
		failure: pick(r, `{"Fault":{"Error":[1]}}`, `{"d":[],"status":"EXPIRED"}`, `{"d":[],"_shards":{"total":3,"successful":2}}`, `{"d":[{"v":1`),
	}
	m.ids = m.ids || m.style == "last_row" || m.style == "inclusive"
	m.rowKey = m.ids && r.IntN(3) == 0
	m.failAt, m.changeAt = pick(r, 0, 0, 0, 2+r.IntN(4)), pick(r, 0, 2+r.IntN(4))
	hides := r.IntN(3) == 0
	for i := range r.IntN(20) {
		m.rows = append(m.rows, modelRow{key: 100 + i, id: i, v: r.IntN(1e9), hidden: hides && r.IntN(2) == 0})
	}
	m.states = []string{m.value()}
	return m
}

func (m *model) keys() string {
	to := m.into + ": " + map[string]string{"param": "at", "into": "/paging/at", "header": "X-At"}[m.into]
	return "rows: /d" + either(m.rowKey, ", row_key: /id", "") + either(m.into == "into", `, body: {of: "{id}"}`, "") + map[string]string{
		"next":      ", paging: {next: /next}",
		"cursor":    ", paging: {cursor: {" + to + ", from: /next_cursor}}",
		"keyset":    ", paging: {cursor: {" + to + ", from: X-Next-Cursor}}",
		"last_row":  ", paging: {cursor: {" + to + ", last_row: /key}}",
		"inclusive": ", paging: {cursor: {" + to + ", last_row: /key}}",
		"page":      fmt.Sprintf(", paging: {page: {%s, start: %d}}", to, m.start),
		"offset":    fmt.Sprintf(", paging: {offset: {%s, start: %d}}", to, m.start),
	}[m.style]
}

func (m *model) String() string {
	shown := *m
	shown.rows, shown.states = nil, nil
	return fmt.Sprintf("%d of %d rows show; %+v", len(visible(m.rows)), len(m.rows), shown)
}

func visible(rows []modelRow) []modelRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r modelRow) bool { return r.hidden })
}

func (m *model) value() string {
	rows, sum := visible(m.rows), 0
	for _, row := range rows {
		sum += row.v
	}
	return either(len(rows) == 0, "absent", fmt.Sprintf(`{"id":"x","n":%d,"sum":%d}`, len(rows), sum))
}

func (m *model) change() {
	for n := range 1 + m.random.IntN(3) {
		row := modelRow{id: 1000 + n, v: m.random.IntN(1e9)}
		kind := pick(m.random, "add", "remove", "move")
		if kind != "add" && len(m.rows) > 0 {
			i := m.random.IntN(len(m.rows))
			row = m.rows[i]
			m.rows = slices.Delete(m.rows, i, i+1)
		}
		if row.key = pick(m.random, 50-n, 200+n); kind != "remove" {
			m.rows = append(m.rows, row)
		}
		slices.SortFunc(m.rows, func(a, b modelRow) int { return a.key - b.key })
		m.states = append(m.states, m.value())
	}
}

// window returns the index of the first row of the page that r asks for.
func (m *model) window(r *http.Request) (from int, first bool) {
	var body struct{ Paging struct{ At json.Number } }
	if r.Body != nil {
		_ = json.NewDecoder(r.Body).Decode(&body)
	}
	at, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("at"), r.Header.Get("X-At"), string(body.Paging.At)))
	switch {
	case err != nil:
		return 0, true
	case m.style == "page":
		return (at - m.start) * m.cap, at == m.start
	case m.style == "offset":
		return at - m.start, at == m.start
	case m.style == "keyset" || m.style == "last_row":
		at++
	case m.style != "inclusive":
		return at, false
	}
	from, _ = slices.BinarySearchFunc(m.rows, at, func(row modelRow, key int) int { return row.key - key })
	return from, false
}

func (m *model) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}}
	if m.calls++; m.calls == m.changeAt {
		m.change()
		m.changed = true
	}
	from, first := m.window(r)
	if first {
		m.served, m.totals, m.changed, m.endedInSilence = nil, nil, false, false
	}
	counting := m.style == "page" || m.style == "offset"
	body := m.failure
	switch past := counting && !first && from >= len(m.rows); {
	case m.calls == m.failAt && !first:
	case past && m.pastEnd == "404":
		reply.StatusCode = http.StatusNotFound
	case past && m.pastEnd == "repeat" && m.style == "page":
		body = m.page(max(len(m.rows)-1, 0)/m.cap*m.cap, reply.Header, false)
	default:
		body = m.page(min(from, len(m.rows)), reply.Header, true)
	}
	reply.Body = io.NopCloser(bytes.NewReader([]byte(body)))
	return reply, nil
}

func (m *model) page(from int, header http.Header, fresh bool) string {
	to := min(from+m.cap, len(m.rows))
	more := to < len(m.rows)
	var rows []string
	for i, row := range visible(m.rows[from:to]) {
		rows = append(rows, either(m.ids, fmt.Sprintf(`{"id":%d,"key":%d,"v":%d}`, row.id, row.key, row.v), fmt.Sprintf(`{"v":%d}`, row.v)))
		if fresh && (m.style != "inclusive" || i > 0 || len(m.served) == 0 || m.served[len(m.served)-1] != row.id) {
			m.served = append(m.served, row.id)
		}
	}
	body := `{"status":"OK","d":[` + strings.Join(rows, ",") + "]"
	switch m.total {
	case "real":
		m.totals = append(m.totals, len(visible(m.rows)))
		body += fmt.Sprint(`,"totalResults":`, len(visible(m.rows)))
	case "page":
		body += fmt.Sprint(`,"totalResults":`, len(rows))
	}
	body += either(m.flag, fmt.Sprint(`,"has_more":`, more), "") + either(m.size, fmt.Sprint(`,"per_page":`, m.cap), "")
	switch {
	case !more:
	case m.style == "link":
		header.Set("Link", fmt.Sprintf("<?at=%d>; rel=next", to))
	case m.style == "next":
		body += fmt.Sprintf(`,"next":"?at=%d"`, to)
	case m.style == "cursor":
		body += fmt.Sprint(`,"next_cursor":`, to)
	case m.style == "keyset":
		header.Set("X-Next-Cursor", strconv.Itoa(m.rows[to-1].key))
	case !m.flag && m.total != "real":
		bare := len(rows) == 0 || (m.style == "inclusive" && len(rows) == 1)
		m.endedInSilence = m.endedInSilence || bare || (m.total == "page" && (m.size || m.style == "offset") && len(rows) < m.cap)
	}
	return body + "}"
}

// invisible reports whether the latest pass is one of those that docs/sources.md lists as such.
func (m *model) invisible() bool {
	different := len(slices.Compact(slices.Sorted(slices.Values(m.served))))
	repeated := m.ids && different < len(m.served) && m.style != "inclusive"
	counted := len(m.served)
	if m.ids {
		counted = different
	}
	miscounted := slices.ContainsFunc(m.totals, func(total int) bool { return total != counted })
	hidesByOffset := m.style == "offset" && !m.ids && len(visible(m.rows)) < len(m.rows)
	// A whole page that comes again is taken for the last, where its own count seems a total.
	cameAgain := m.total == "page" && m.changed && m.calls == 2 && !m.flag
	return m.endedInSilence || cameAgain || (!miscounted && !repeated && (m.changed || hidesByOffset))
}

// ordinary reports whether nothing about the API excuses an error.
func (m *model) ordinary() bool {
	led := slices.Contains([]string{"link", "next", "cursor", "keyset"}, m.style)
	hides := len(visible(m.rows)) < len(m.rows)
	endShows := m.pastEnd == "empty" || m.flag || m.total == "real" || (m.style != "page" && m.style != "offset")
	fillsItsPage := m.style == "link" && m.size && m.calls == 1
	// Rows that change once are read again, where that shows.
	return m.failAt == 0 && !fillsItsPage && (led || ((!hides || (m.style == "page" && m.flag)) && endShows)) && (m.changeAt == 0 || (m.style == "link" && m.ids && m.total == "real" && !hides))
}

func TestAnyAPIGivesTheRightValueOrAnError(t *testing.T) {
	t.Parallel()
	var values, excused uint64
	for seed := range *modelRuns {
		m := newModel(seed)
		c := connect(t, summing(t, "http://source.invalid", m.keys()), func(cfg *Config) {
			cfg.Transport = func(http.RoundTripper) http.RoundTripper { return m }
		})
		got := outcomeOf(t, c, "x")
		switch {
		case slices.Contains(m.states, got):
			values++
		case strings.HasPrefix(got, "error: "):
			assert.False(t, m.ordinary(), "seed %d: %s\n%s", seed, got, m)
		default:
			excused++
			assert.True(t, m.invisible(), "seed %d: %s\n%s", seed, got, m)
		}
	}
	t.Logf("%d right values, %d invisible faults, and errors in the rest of %d", values, excused, *modelRuns)
	require.Greater(t, values, *modelRuns/2)
}
