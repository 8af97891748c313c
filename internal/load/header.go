package load

import "strings"

// WantsFresh reports whether a request's Cache-Control lines have no-cache or no-store.
func WantsFresh(lines ...string) bool {
	for _, line := range lines {
		for directive := range strings.SplitSeq(line, ",") {
			if d := strings.TrimSpace(directive); strings.EqualFold(d, "no-cache") || strings.EqualFold(d, "no-store") {
				return true
			}
		}
	}
	return false
}
