package reduce

// HasRows reports whether any row, good or bad, has named the i-th id.
func (r *Reducer) HasRows(i int) bool { return r.tallies[i].rows > 0 || r.tallies[i].err != nil }
