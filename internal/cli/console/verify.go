package console

import (
	"fmt"
	"strings"

	"github.com/recalc/recalc/status"
)

// shownOfEach is how many ids of each kind a verification prints.
const shownOfEach = 100

// Verification words the result of a verification: a line for each id, and a summary.
func Verification(name string, v status.Verification) string {
	var out strings.Builder
	list := func(kind string, n int, line func(i int) string) {
		for i := range min(n, shownOfEach) {
			fmt.Fprintf(&out, "%-8s  %s\n", kind, strings.TrimSpace(line(i)))
		}
		if n > shownOfEach {
			fmt.Fprintf(&out, "%-8s  and %s more, which --json lists\n", kind, Count(n-shownOfEach))
		}
	}
	list("wrong", len(v.Wrong), func(i int) string { return Word(v.Wrong[i].ID) + "  " + Text(strings.Join(v.Wrong[i].Fields, ", ")) })
	list("missing", len(v.Missing), func(i int) string { return Word(v.Missing[i]) })
	list("orphaned", len(v.Orphaned), func(i int) string { return Word(v.Orphaned[i]) })
	list("failed", len(v.Failed), func(i int) string { return Word(v.Failed[i].ID) + "  " + Text(v.Failed[i].Error) })

	differences := len(v.Wrong) + len(v.Missing) + len(v.Orphaned)
	fmt.Fprintf(&out, "Checked %s ids of %s: ", Count(v.Checked), Word(name))
	if differences == 0 {
		out.WriteString("no differences.")
	} else {
		fmt.Fprintf(&out, "%s wrong, %s missing, %s orphaned.", Count(len(v.Wrong)), Count(len(v.Missing)), Count(len(v.Orphaned)))
	}
	if len(v.Failed) > 0 {
		fmt.Fprintf(&out, " %s could not be loaded.", Count(len(v.Failed)))
	}
	if v.Changing > 0 {
		fmt.Fprintf(&out, " %s changed meanwhile.", Count(v.Changing))
	}
	if differences > 0 {
		fmt.Fprintf(&out, "\nTo repair them, enqueue those ids, or run: recalc refresh %s", Word(name))
	}
	return out.String()
}
