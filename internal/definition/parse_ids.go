package definition

import (
	"cmp"

	"github.com/recalc/recalc/internal/keys"
)

// IDRule returns the spellings of an id that the aggregate accepts. Unless the
// file says, that is any text where an id cannot be read as anything else.
func (d *Definition) IDRule() keys.IDRule {
	if d.Source.numericID() {
		return cmp.Or(d.IDs, keys.Integer)
	}
	if d.Source.WholeID() {
		return cmp.Or(d.IDs, keys.Text)
	}
	return cmp.Or(d.IDs, keys.Token)
}

func parseIDs(n node, source *Source) keys.IDRule {
	rule, _ := keys.RuleNamed(n.oneOf("text", "token", "integer", "uuid", "lowercase"))
	if rule == keys.Text && !source.WholeID() {
		n.failf("the id goes inside a longer value or a comma list, where text could change what is asked; " +
			"use token, or give the id a path segment, query value or JSON string to itself")
	}
	return rule
}
