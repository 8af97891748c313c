package definition

import (
	"regexp"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// compile resolves the definition's pointers to the slots of its endpoints' pickers.
func (d *Definition) compile() {
	if d.Source.IsQuery {
		return
	}
	if d.Sweep != nil {
		d.Sweep.IDSlot = d.Sweep.compile().Add(d.Sweep.ID)
	}
	owners := reduce.Owners{Match: d.Source.Match}
	if d.Source.Bulk != nil {
		owners.Bulk = d.Source.Bulk.ID
	}
	d.plan = reduce.NewPlan(d.Shape, owners, d.Source.compile())
	// Guesses come after the plan, which needs nothing of them.
	if d.Source.Paging.Style > PagingNone {
		d.Source.Layout.ID = d.Source.Layout.Picker.Add("/id")
	}
	if owners == (reduce.Owners{}) && !d.Source.NoMatch {
		d.Source.findFiltered()
	}
}

func (e *Endpoint) compile() *jsonpick.Picker {
	l := &e.Layout
	l.RowKey, l.LastRow = l.Picker.Add(e.RowKey), l.Picker.Add(e.Paging.LastRow)
	return &l.Picker
}

var (
	idSuffix = regexp.MustCompile(`_+id$|I[dD]$`)
	// These names say nothing of which member of a row holds the id.
	plainFilters = []string{"", "id", "ids", "q", "query", "search", "filter", "where", "key", "value"}
)

// findFiltered picks the members of a row that are named like the filter on the
// id: for ?customer={id}, customer, customer_id, customerId and customer/id.
func (s *Source) findFiltered() {
	holders := []Pointer{""}
	switch {
	case s.Body != nil || strings.HasSuffix(string(s.Rows), "/hits"):
		holders = append(holders, "/node", "/_source")
	case strings.Contains(s.URL.query[0], "%5B"):
		holders = append(holders, "/attributes")
	}
	for _, use := range s.uses {
		name := idSuffix.ReplaceAllString(use.name, "")
		if slices.Contains(plainFilters, strings.ToLower(name)) {
			continue
		}
		for _, holder := range holders {
			for _, pointer := range []Pointer{holder.Child(use.name), holder.Child(name + "_id"), holder.Child(name + "Id"), holder.Child(name).Child("id"), holder.Child(name)} {
				s.Layout.Filtered = append(s.Layout.Filtered, s.Layout.Picker.Add(pointer))
			}
		}
	}
}
