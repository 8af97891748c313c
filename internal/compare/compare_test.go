package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEntries(t *testing.T) {
	for _, c := range []struct {
		a, b    string
		same    bool
		members []string
	}{
		{`{"n":1,"computedAt":"2027-01-04T12:00:00.000Z"}`, `{"n":1,"computedAt":"2027-01-05T12:00:00.000Z"}`, true, nil},
		{`{"computedAt":"then","n":1,"m":2}`, `{"m":2,"n":1,"computedAt":"now"}`, true, nil},
		{`{"n":1,"gone":null,"computedAt":"now"}`, `{"n":2,"new":null,"computedAt":"now"}`, false, []string{"gone", "n", "new"}},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, false, []string{"n"}},
		{`{"last":{"n":1,"computedAt":"then"}}`, `{"last":{"n":1,"computedAt":"now"}}`, false, []string{"last"}},
		{`{"n":1,"computedAt":"now","m":"x"}`, `{"n":1,"computedAt":"now","m":"y"}`, false, []string{"m"}},
		{`[1, 2]`, `[1,2]`, true, nil},
		{`"not_present"`, `{"n":1}`, false, nil},
		{`not JSON`, `null`, false, nil},
	} {
		same, members := Entries(c.a, c.b)
		assert.Equal(t, c.same, same, c)
		assert.Equal(t, c.members, members, c)
	}
}
