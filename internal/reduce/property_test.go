package reduce_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/reduce"
)

// randomNumber favours the sizes around an int64's limit, and halves.
func randomNumber(random *rand.Rand, size int) string {
	digits := func(n int) (s string) {
		alphabet := []string{"0123456789", "9", "05"}[random.IntN(3)]
		for range n {
			s += string(alphabet[random.IntN(len(alphabet))])
		}
		return s
	}
	whole := random.IntN(size + 1)
	text := strings.TrimLeft(digits(whole), "0")
	if text == "" {
		text = "0"
	}
	if places := random.IntN(size - whole + 1); places > 0 {
		text += "." + digits(places)
	}
	if size > 20 && random.IntN(4) == 0 {
		text += fmt.Sprint("e", random.IntN(60)-30)
	}
	return []string{"", "", "-"}[random.IntN(3)] + text
}

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

// plainly computes an op with math/big, whose FloatString rounds half away from zero.
func plainly(op reduce.Op, numbers []*big.Rat, places int) string {
	sum := new(big.Rat)
	for _, n := range numbers {
		sum.Add(sum, n)
	}
	slices.SortFunc(numbers, (*big.Rat).Cmp)
	result := sum
	switch {
	case op == reduce.Count:
		return fmt.Sprint(len(numbers))
	case op == reduce.Sum:
	case len(numbers) == 0:
		return "null"
	case op == reduce.Min:
		result = numbers[0]
	case op == reduce.Max:
		result = numbers[len(numbers)-1]
	case op == reduce.Avg:
		if exact, _ := sum.FloatPrec(); places < 0 {
			places = exact + 16
		}
		result = new(big.Rat).Quo(sum, big.NewRat(int64(len(numbers)), 1))
	}
	if places >= 0 {
		result = rat(result.FloatString(places))
	}
	exact, _ := result.FloatPrec()
	return result.FloatString(exact)
}

func TestReducersAgreeWithMathBig(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		op, places := []reduce.Op{reduce.Count, reduce.Sum, reduce.Avg, reduce.Min, reduce.Max}[random.IntN(5)], -1
		field := fmt.Sprintf("op: %s, of: /n/v, by: /g, where: {/keep: true}, optional: true", op)
		if op != reduce.Count && random.IntN(2) == 0 {
			places = []int{0, 1, 2, 17, 18, 19}[random.IntN(6)]
			field += fmt.Sprint(", round: ", places)
		}
		size := []int{3, 17, 18, 19, 40}[random.IntN(5)]
		var rows []string
		groups := map[string][]*big.Rat{}
		for range 1 + random.IntN(40) {
			group, keep, number := fmt.Sprint(random.IntN(3)), random.IntN(5) > 0, randomNumber(random, size)
			value := []string{number, number, `"` + number + `"`, "null"}[random.IntN(4)]
			members := []string{`"g":` + group, fmt.Sprint(`"keep": `, keep), `"n":{"v":` + value + "}", `"v":[1]`}
			if seed%2 == 0 {
				random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
			}
			rows = append(rows, "{"+strings.Join(members, ",")+"}")
			if keep && value == "null" {
				groups[group] = slices.Clip(groups[group])
			} else if keep {
				groups[group] = append(groups[group], rat(number))
			}
		}
		want := map[string]json.RawMessage{}
		for group, numbers := range groups {
			want[group] = json.RawMessage(plainly(op, numbers, places))
		}
		encoded, err := json.Marshal(want)
		require.NoError(t, err)
		got, err := reduced(t, "f: {"+field+"}", strings.Join(rows, ","))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, `"f":`+string(encoded), got, "seed %d: %s of %s", seed, field, rows)
	}
}
