package keys

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachRuleAllowsItsSpellings(t *testing.T) {
	const uuid = "123e4567-e89b-12d3-a456-426614174000"
	words := []IDRule{Text, Token, MixedCase, LowerCase}
	allowedBy := map[string][]IDRule{
		"1041": append(words, Integer), "0": append(words, Integer), "-100": {Text, Token, Integer},
		"1041.0": words, "007": words, "1e3": words, "1-1": words, "-0": words[:2], "+1": words[:2], "-": words[:2], "--1": words[:2],
		uuid: append(words, UUID), strings.ToUpper(uuid): words[:3], strings.ReplaceAll(uuid, "-", ""): words,
		"Ab:c": words[:3], "_kQ3": words[:2], "ada+shop@example.com": words[:2], "YQ==": words[:2], "...": words[:2],
		strings.Repeat("a", 64): words, strings.Repeat("a", 65): words[:3], strings.Repeat("a", 129): words[:2], strings.Repeat("a", 256): words[:2],
	}
	for _, id := range []string{"auth0|64b1", "gid://shop/Customer/7", "Tromsø", "Home & Garden", "山田\u3000太郎", "a/.b/c..", "/", `"100%"?#`, strings.Repeat("ø", 128)} {
		allowedBy[id] = []IDRule{Text}
	}
	for _, id := range []string{"", " a", "a ", "a\u00a0", "{a}", "a}", ".", "..", "a/../b", "./a", "a/.", "a\n", uuid + "\n", "a\tb", "a\x00", "a\x7f",
		"a\u0085b", "a\u202eb", "a\u200bb", "caf\xe9", "caf\ufffd", strings.Repeat("a", 257), strings.Repeat("ø", 129)} {
		allowedBy[id] = nil
	}
	for id, rules := range allowedBy {
		for _, rule := range append(words, Integer, UUID) {
			if slices.Contains(rules, rule) {
				require.NoError(t, rule.Check(id))
			} else {
				require.ErrorIs(t, rule.Check(id), ErrBadID, "%q as %s", id, rule)
			}
		}
	}
}

// An id that is stored under a narrower rule stays valid under each default.
func TestTheRulesNest(t *testing.T) {
	const alphabet = "aZ09._-:@+=/ {"
	random := rand.New(rand.NewPCG(1, 2))
	nested := []IDRule{LowerCase, MixedCase, Token, Text}
	for range 20_000 {
		id := make([]byte, 1+random.IntN(4))
		for i := range id {
			id[i] = alphabet[random.IntN(len(alphabet))]
		}
		for i, wider := range nested[1:] {
			require.True(t, !nested[i].Allows(string(id)) || wider.Allows(string(id)), "%q as %s", id, wider)
		}
	}
}
