package definition

import (
	"cmp"

	"github.com/recalc/recalc/internal/reduce"
)

// parseShape reads the keys of an aggregate that say what its values are made of.
func parseShape(m mapping, source *Source) reduce.Shape {
	d := reduce.Shape{IDField: cmp.Or(m.get("id_field").text(), "id")}
	if d.IDField == reduce.ComputedAt {
		m.get("id_field").failf("every value ends with %s; choose another name", reduce.ComputedAt)
	}
	if source.IsQuery {
		refuseShape(m)
		return d
	}
	parseFields(m.need("fields", "{orders: {op: count}}"), &d)
	if d.Raw && m.get("id_field").set() {
		m.get("id_field").failf("has no effect with fields: raw; remove it")
	}
	// A raw reply of [] is stored as it is, unless the file says otherwise.
	empty := m.get("empty").oneOf("absent", "zero")
	d.EmptyZero = empty == "zero" || (empty == "" && d.Raw && source.Bulk == nil)
	return d
}

func parseFields(n node, d *reduce.Shape) {
	if d.Raw = n.says("raw"); d.Raw || !n.set() {
		return
	}
	for _, entry := range n.entries() {
		if entry.key == d.IDField || entry.key == reduce.ComputedAt {
			entry.failf("every value already has this field; choose another name, or rename the id with id_field")
		}
		d.Fields = append(d.Fields, parseField(entry))
	}
	if len(d.Fields) == 0 {
		n.failf("is empty; add a field such as orders: {op: count}, or write fields: raw")
	}
}

func parseField(n node) reduce.Field {
	m := n.mapping("op", "of", "times", "where", "by", "top", "round", "optional")
	f := reduce.Field{
		Name:     n.key,
		Op:       reduce.Op(m.need("op", "count").oneOf(string(reduce.Count), string(reduce.Sum), string(reduce.Avg), string(reduce.Min), string(reduce.Max), string(reduce.Distinct))),
		Of:       m.get("of").pointerOrRoot(),
		Times:    m.get("times").pointer(),
		Top:      m.get("top").integer(1, 1000),
		By:       m.get("by").pointer(),
		Round:    -1,
		Optional: m.get("optional").boolean(),
	}
	if f.Op != reduce.Count && f.Op != "" {
		m.need("of", "/total")
	}
	if f.Times != "" && (f.Op == reduce.Count || f.Op == reduce.Distinct) {
		m.get("times").failf("has no effect on a count; use op: sum, or remove it")
	}
	if m.get("top").set() {
		m.need("by", "/sku")
	}
	if round := m.get("round"); round.set() {
		if f.Round = round.integer(0, 100); f.Op == reduce.Count || f.Op == reduce.Distinct {
			round.failf("has no effect on a count; remove it")
		}
	}
	f.Where = parseWhere(m.get("where"))
	return f
}
