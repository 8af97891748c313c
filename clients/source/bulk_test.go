package source

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/outcome"
	"github.com/recalc/recalc/internal/testenv"
)

const bulk = `source: {url: "${URL}/rows?ids={ids}", bulk: {size: 100, id: /of}}, fields: {sum: {op: sum, of: /v}}`

func TestBulkRowsAreSplitByID(t *testing.T) {
	for body, wants := range map[string][]string{
		`[{"of":"a","v":1},{"of":7,"v":2},{"of":"a","v":3}]`: {`{"id":"a","sum":4}`, `{"id":"7","sum":2}`, "absent"},
		`[{"of":"a","v":"n/a"},{"of":"7","v":2}]`:            {"error: not a number", `{"id":"7","sum":2}`, "absent"},
		`[{"of":"a","v":1,"v":2},{"of":"c","v":2}]`:          {"error: /v appears twice", "absent", `{"id":"c","sum":2}`},
		`[{"of":"A","v":1},{"of":"c","v":2}]`:                {"error: spells this id", "absent", `{"id":"c","sum":2}`},
		`[{"of":"a","v":1},{"of":"z","v":2}]`:                {"error: not asked", "error: not asked", "error: not asked"},
		`[{"of":"a","v":1},{"v":2}]`:                         {"error: bulk.id", "error: bulk.id", "error: bulk.id"},
		`[{"of":"a","of":"c","v":2}]`:                        {"error: twice", "error: twice", "error: twice"},
	} {
		for i, got := range outcomes(t, connect(t, define(t, serve(t, inTurn(body, "[]")), bulk)), "a", "7", "c") {
			requireOutcome(t, wants[i], got)
		}
	}
}

// listReader has a row for each id that does not start with "no". It reads the
// part of a list that cut leaves, and keeps the lists' lengths.
func listReader(sizes *[]int, cut func([]string) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if len(r.RequestURI) > 8000 {
			w.WriteHeader(http.StatusRequestURITooLong)
		}
		ids, rows := strings.Split(r.URL.Query().Get("ids"), ","), []string{}
		*sizes = append(*sizes, len(ids))
		for _, id := range cut(ids) {
			if !strings.HasPrefix(id, "no") {
				rows = append(rows, fmt.Sprintf(`{"of":%q,"v":1}`, id))
			}
		}
		fmt.Fprintf(w, "[%s]", strings.Join(rows, ","))
	}
}

func TestBulkCallsKeepToTheirSizeAndToURLLimits(t *testing.T) {
	var sizes []int
	c := connect(t, define(t, serve(t, listReader(&sizes, slices.Clone)), bulk))
	outcomes(t, c, append(testenv.IDs("a", 130), testenv.IDs("no", 120)...)...)
	require.Equal(t, []int{100, 100, 50}, sizes, "a source that has read a whole list is believed")
	for _, got := range outcomes(t, c, testenv.IDs("no"+strings.Repeat("x", 120), 100)...) {
		require.Equal(t, "absent", got)
	}
	got := outcomes(t, c, "no", "b,c", "none")
	require.Equal(t, []string{"absent", "absent"}, []string{got[0], got[2]})
	requireOutcome(t, "error: letters, digits", got[1])
	_, remarks := c.Try(t.Context(), "a")
	require.Empty(t, remarks)
}

func TestASourceThatCutsListsGivesNoFalseAbsence(t *testing.T) {
	for name, cut := range map[string]func([]string) []string{
		"the first":     func(ids []string) []string { return ids[:1] },
		"the last":      func(ids []string) []string { return ids[len(ids)-1:] },
		"the first two": func(ids []string) []string { return ids[:min(len(ids), 2)] },
		"only one":      func(ids []string) []string { return ids[:1/len(ids)] },
	} {
		c := connect(t, define(t, serve(t, listReader(new([]int), cut)), bulk))
		for _, ids := range [][]string{{"no", "a", "b", "c", "none"}, {"a", "b", "no", "c", "d"}} {
			for i, got := range outcomes(t, c, ids...) {
				require.Equal(t, either(ids[i][0] == 'n', "absent", `{"id":"`+ids[i]+`","sum":1}`), got, name)
			}
		}
		if _, remarks := c.Try(t.Context(), "a"); name != "the first two" {
			require.Equal(t, []string{listIsCut}, remarks, name)
		}
	}
}

func TestAFailedBulkCallsCauseFitsWhatTheQueueKeeps(t *testing.T) {
	c := connect(t, define(t, serve(t, inTurn("404")), bulk))
	err := c.Load(t.Context(), testenv.IDs("customer-", 100))[0].Err
	require.Contains(t, outcome.Clip(err.Error()), "the source answered 404")
}

func TestAnIDStaysOneValueInTheURL(t *testing.T) {
	c := connect(t, define(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", r.RequestURI)
	}), `fields: raw, source: {url: "${URL}/a/{id}/b?q={id}&r=1"}`))
	require.Equal(t, `"/a/..%2Fx%3Fy%3D%26%20%23/b?q=..%2Fx%3Fy%3D%26%20%23&r=1"`, outcomeOf(t, c, "../x?y=& #"))
	requireOutcome(t, "error: cannot go in a URL's path", outcomeOf(t, c, ".."))
}

func listed(t *testing.T, c *Client) (ids []string, err error) {
	err = c.List(t.Context(), func(id string) error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

func TestAListingIsWholeOrFails(t *testing.T) {
	list := func(keys string, bodies ...string) ([]string, error) {
		return listed(t, connect(t, define(t, serve(t, inTurn(bodies...)), `fields: raw, source: {url: "${URL}/{id}"}, sweep: {url: "${URL}/all", `+keys+"}")))
	}
	ids, err := list("rows: /d, id: /id, paging: {next: /next}", `{"d":[A,B],"next":"?2"}`, `{"d":[{"id":9007199254740993},{"id":"x"}]}`)
	require.NoError(t, err)
	require.Equal(t, []string{"1", "2", "9007199254740993", "x"}, ids)
	ids, err = list("", `["a",2]`)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "2"}, ids)
	for body, want := range map[string]string{`{"d":[A],"has_more":true}`: "partial", `{"d":[A,V]}`: "sweep.id must point", `{"d":{"id":1}}`: "no array at /d"} {
		_, err = list("rows: /d, id: /id", body)
		require.ErrorContains(t, err, want)
	}
}
