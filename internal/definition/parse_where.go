package definition

import (
	"encoding/json/jsontext"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/reduce"
)

var curlyQuoted = regexp.MustCompile(`^[“‘„].*[”’“]$`)

// parseWhere reads a mapping from pointers to what their values must be.
func parseWhere(n node) (conditions []reduce.Condition) {
	for _, entry := range n.entries() {
		c := reduce.Condition{Pointer: entry.parsePointer(entry.key)}
		if entry.is(yaml.MappingNode) {
			c.Not, c.Bounds = parseComparisons(entry)
		} else {
			c.OneOf = parseSet(entry)
		}
		conditions = append(conditions, c)
	}
	return conditions
}

func parseComparisons(n node) (not *reduce.Set, bounds []reduce.Bound) {
	m := n.mapping("gt", "gte", "lt", "lte", "not")
	if len(m.values) == 0 && !m.unclear {
		n.failf("is empty; give a value, a list of values, or a comparison such as {gte: 100}")
	}
	if m.get("not").set() {
		not = parseSet(m.get("not"))
	}
	for _, limit := range []node{m.atMostOne("gt", "gte"), m.atMostOne("lt", "lte")} {
		text := limit.text()
		if text == "" {
			continue
		}
		bound, err := reduce.NewBound(reduce.Comparison(limit.key), text)
		if err != nil {
			limit.failf("%q %v", limit.yaml.Value, err)
		} else if len(bounds) > 0 && bound.IsTime() != bounds[0].IsTime() {
			limit.failf("one limit is a number and the other a time; write both alike")
		}
		bounds = append(bounds, bound)
	}
	return not, bounds
}

func parseSet(n node) *reduce.Set {
	set := reduce.NewSet()
	for _, item := range n.items() {
		if !item.is(yaml.ScalarNode) {
			item.failf("a list holds plain values; write a comparison in its place, as {gte: 100}")
			continue
		}
		if item.yaml.Tag == "!!null" && item.yaml.Value != "" {
			set.AddNull()
			continue
		}
		text, _ := item.scalar()
		if item.yaml.Style == 0 && curlyQuoted.MatchString(item.yaml.Value) {
			item.failf(`curly quotes would be part of the text; use straight ones, or put straight ones around them`)
		}
		if item.yaml.Tag == "!!bool" {
			text = strings.ToLower(text)
		}
		// Only JSON's spelling makes a number: the postcode 01234 is not 1234.
		if item.yaml.Style == 0 && jsontext.Value(text).IsValid() {
			set.AddNumber(text)
		} else {
			set.AddText(text)
		}
	}
	return set
}
