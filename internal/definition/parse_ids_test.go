package definition

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/keys"
)

func TestIDsAreTextOnlyWhereTheyFillAWholeValue(t *testing.T) {
	for source, rule := range map[string]keys.IDRule{
		`url: "http://h/customers/{id}/orders"`:               keys.Text,
		`url: "http://h/orders?customer={id}&a=1"`:            keys.Text,
		`url: "http://h", body: {c: "{id}"}`:                  keys.Text,
		`url: "http://h", body: {c: "{ids}"}, bulk: {id: /c}`: keys.Text,
		`url: "http://h", headers: {X-Of: "{id}"}`:            keys.Text,
		`url: "http://h", body: {q: "customer:{id}"}`:         keys.Token,
		`url: "http://h", headers: {X-Of: "of {id}"}`:         keys.Token,
		`url: "http://h/customers/{id}.json"`:                 keys.Token,
		`url: "http://h/o?$filter=Name eq '{id}'"`:            keys.Token,
		`url: "http://h/{id}?q=customer:{id}"`:                keys.Token,
		`url: "http://h/o?ids={ids}", bulk: {id: /c}`:         keys.Token,
	} {
		text := "service: s\naggregates:\n  a:\n    fields: raw\n    source: {" + source + "}\n"
		for stated, want := range map[string]keys.IDRule{"": rule, "    ids: integer": keys.Integer, "    ids: lowercase": keys.LowerCase} {
			file, err := parse(text + stated)
			require.NoError(t, err)
			require.Equal(t, want, file.Aggregates[0].IDRule(), source)
		}
		if _, err := parse(text + "    ids: text"); rule == keys.Text {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "a.yaml:6: aggregates.a.ids: the id goes inside a longer value")
		}
	}
}

func TestAnIDThatIsSentAsANumberIsAnInteger(t *testing.T) {
	file, err := parse(withSource(`body: {c: "{id:number}"}`))
	require.NoError(t, err)
	require.Equal(t, keys.Integer, file.Aggregates[0].IDRule())
}
