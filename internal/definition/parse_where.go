package definition

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/recalc/recalc/internal/reduce"
)

var curlyQuoted = regexp.MustCompile(`^[“‘„].*[”’“]$`)

// parseWhere reads a mapping from pointers to what their values must be.
func parseWhere(n node) (conditions []reduce.Condition) {
	for _, entry := range n.entries() {
		conditions = append(conditions, reduce.Condition{Pointer: entry.parsePointer(entry.key), OneOf: parseSet(entry)})
	}
	return conditions
}

func parseSet(n node) (set reduce.Set) {
	for _, item := range n.items() {
		if !item.is(yaml.ScalarNode) {
			item.failf("where tests equality only; give a value, or a list of values")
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
