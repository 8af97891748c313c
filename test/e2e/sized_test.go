package e2e

// sized returns small, or under -full the size at which the figures in the docs were measured.
func sized[T any](small, large T) T {
	if *full {
		return large
	}
	return small
}
