package reduce_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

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

var comparisons = map[string][]int{"gt": {1}, "gte": {0, 1}, "lt": {-1}, "lte": {-1, 0}, "not": {-1, 1}}

func randomComparison(random *rand.Rand) string {
	return slices.Sorted(maps.Keys(comparisons))[random.IntN(len(comparisons))]
}

// grouped writes what a field with by, and perhaps top, must hold.
func grouped(op reduce.Op, groups map[string][]*big.Rat, places, top int) string {
	keys := slices.Sorted(maps.Keys(groups))
	format, brackets := `"%s":%s`, "{%s}"
	if top > 0 {
		exact := func(key string) *big.Rat { return cmp.Or(rat(plainly(op, groups[key], 300)), rat("-1e999")) }
		slices.SortStableFunc(keys, func(a, b string) int { return exact(b).Cmp(exact(a)) })
		keys, format, brackets = keys[:min(top, len(keys))], `{"key":"%s","value":%s}`, "[%s]"
	}
	for i, key := range keys {
		keys[i] = fmt.Sprintf(format, key, plainly(op, groups[key], places))
	}
	return fmt.Sprintf(brackets, strings.Join(keys, ","))
}

func TestReducersAgreeWithMathBig(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		op, places := []reduce.Op{reduce.Count, reduce.Sum, reduce.Avg, reduce.Min, reduce.Max}[random.IntN(5)], -1
		size := []int{1, 3, 9, 17, 18, 19, 40}[random.IntN(7)]
		comparison, limit := randomComparison(random), randomNumber(random, size)
		field := fmt.Sprintf("op: %s, of: /n/v, by: /g, where: {/keep: true, /w: {%s: %s}}, optional: true", op, comparison, limit)
		if op != reduce.Count && random.IntN(2) == 0 {
			places = []int{0, 1, 2, 17, 18, 19}[random.IntN(6)]
			field += fmt.Sprint(", round: ", places)
		}
		times, top := op != reduce.Count && random.IntN(2) == 0, random.IntN(2)*random.IntN(6)
		if times {
			field += ", times: /q"
		}
		if top > 0 {
			field += fmt.Sprint(", top: ", top)
		}
		var rows []string
		groups := map[string][]*big.Rat{}
		for range 1 + random.IntN(40) {
			group, keep, number := fmt.Sprint(random.IntN(5)), random.IntN(5) > 0, randomNumber(random, size)
			value := []string{number, number, `"` + number + `"`, "null"}[random.IntN(4)]
			factor, weight := randomNumber(random, size), []string{limit, randomNumber(random, size), randomNumber(random, size)}[random.IntN(3)]
			members := []string{`"g":` + group, fmt.Sprint(`"keep": `, keep), `"n":{"v":` + value + "}", `"v":[1]`, `"q":` + factor, `"w":` + weight}
			if seed%2 == 0 {
				random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
			}
			rows = append(rows, "{"+strings.Join(members, ",")+"}")
			switch {
			case !keep || !slices.Contains(comparisons[comparison], rat(weight).Cmp(rat(limit))):
			case value == "null":
				groups[group] = slices.Clip(groups[group])
			case times:
				groups[group] = append(groups[group], new(big.Rat).Mul(rat(number), rat(factor)))
			default:
				groups[group] = append(groups[group], rat(number))
			}
		}
		got, err := reduced(t, "f: {"+field+"}", strings.Join(rows, ","))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, `"f":`+grouped(op, groups, places, top), got, "seed %d: %s of %s", seed, field, rows)
	}
}

func TestTimesCompareAsInstantsWhateverTheirOffsets(t *testing.T) {
	layouts := []string{time.RFC3339Nano, "2006-01-02 15:04:05.000Z07:00", "2006-01-02T15:04:05.000000-0700"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Few instants, a little over an hour apart, so that many are equal and offsets reorder their texts.
		write := func(step int) string {
			zone := time.FixedZone("", (random.IntN(105)-48)*900)
			return `"` + time.UnixMilli(1_798_740_000_000+int64(step)*3_600_001).In(zone).Format(layouts[random.IntN(len(layouts))]) + `"`
		}
		comparison, limit := []string{"gt", "gte", "lt", "lte"}[random.IntN(4)], random.IntN(12)
		var rows []string
		kept, count := map[int][]string{}, 0
		for range 1 + random.IntN(20) {
			step := random.IntN(12)
			rows = append(rows, write(step))
			if slices.Contains(comparisons[comparison], cmp.Compare(step, limit)) {
				kept[step] = append(kept[step], rows[len(rows)-1])
				count++
			}
		}
		first, last := "null", "null"
		if steps := slices.Sorted(maps.Keys(kept)); count > 0 {
			first, last = slices.Min(kept[steps[0]]), slices.Min(kept[steps[len(steps)-1]])
		}
		fields := fmt.Sprintf("n: {op: count, %s}, first: {op: min, of: /v, %[1]s}, last: {op: max, of: /v, %[1]s}",
			fmt.Sprintf("where: {/v: {%s: %s}}", comparison, write(limit)))
		got, err := reduced(t, fields, values(rows...))
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, fmt.Sprintf(`"n":%d,"first":%s,"last":%s`, count, first, last), got, "seed %d: %s of %s", seed, fields, rows)
	}
}
