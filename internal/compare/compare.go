// Package compare tells whether two entries hold the same value.
package compare

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// computedAt is the one member that differs between two loads of the same value.
const computedAt = "computedAt"

// Entries reports whether a and b are the same but for a computedAt at the top.
// If they are objects and differ, it also names the members that do.
func Entries(a, b string) (same bool, members []string) {
	if withoutTime(a) == withoutTime(b) {
		return true, nil
	}
	first, firstOK := decode(a)
	second, secondOK := decode(b)
	x, xIsObject := first.(map[string]any)
	y, yIsObject := second.(map[string]any)
	if !xIsObject || !yIsObject {
		return firstOK && secondOK && reflect.DeepEqual(first, second), nil
	}
	all := maps.Clone(x)
	maps.Copy(all, y)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		inX, hasX := x[name]
		inY, hasY := y[name]
		if name != computedAt && (hasX != hasY || !reflect.DeepEqual(inX, inY)) {
			members = append(members, name)
		}
	}
	return len(members) == 0, members
}

// withoutTime cuts a computedAt that ends an object, as it does in recalc's own values.
func withoutTime(entry string) string {
	const opening = `,"` + computedAt + `":"`
	tail := max(len(entry)-len(opening)-40, 0)
	before, after, found := strings.Cut(entry[tail:], opening)
	if !found || strings.Index(after, `"`) != len(after)-len(`"}`) {
		return entry
	}
	return entry[:tail+len(before)]
}

// decode keeps numbers as they are written, so that none loses digits.
func decode(entry string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(entry))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil
}
