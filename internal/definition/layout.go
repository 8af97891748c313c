package definition

import (
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// compile resolves the definition's pointers to the slots of its endpoints' pickers.
func (d *Definition) compile() {
	if d.Sweep != nil {
		d.Sweep.IDSlot = d.Sweep.compile().Add(d.Sweep.ID)
	}
	owners := reduce.Owners{Match: d.Source.Match}
	if d.Source.Bulk != nil {
		owners.Bulk = d.Source.Bulk.ID
	}
	d.plan = reduce.NewPlan(d.Shape, owners, d.Source.compile())
}

func (e *Endpoint) compile() *jsonpick.Picker {
	l := &e.Layout
	l.RowKey, l.LastRow = l.Picker.Add(e.RowKey), l.Picker.Add(e.Paging.LastRow)
	return &l.Picker
}
