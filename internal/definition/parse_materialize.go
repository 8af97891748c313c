package definition

// parseMaterialize reads materialize, once the rest of d is known.
func parseMaterialize(m mapping, d *Definition) bool {
	n := m.get("materialize")
	if !n.boolean() {
		return false
	}
	switch {
	case !m.get("sweep").set():
		n.failf("needs a sweep, to know which ids to keep; add one, which needs no schedule")
	case (d.UsesClock() || d.SQL.UsesClock()) && d.TTL == 0:
		n.failf("a value depends on the clock, so it changes with no request; say how often to recompute it, as ttl: 1h")
	case m.get("refresh").says("invalidate"):
		m.get("refresh").failf("a materialized value is never deleted first; remove this key")
	}
	return true
}
