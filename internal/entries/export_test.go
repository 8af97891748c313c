package entries

// Shared reports whether the lease was already there, held by another load.
func (l Lease) Shared() bool { return l.shared }
