package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/recalc/recalc/internal/cli/console"
)

// Tally counts findings by verdict.
func Tally(findings []Finding) map[Verdict]int {
	tally := map[Verdict]int{}
	for _, f := range findings {
		tally[f.Verdict]++
	}
	return tally
}

// Print writes findings for a person, under their subjects.
func Print(w io.Writer, findings []Finding) {
	width, subject := 0, ""
	for _, f := range findings {
		width = max(width, len(f.Check))
	}
	for _, f := range findings {
		if f.Subject != subject {
			subject = f.Subject
			fmt.Fprintln(w, console.Text(subject))
		}
		verdict, check, lines := string(f.Verdict), f.Check, []string{f.Detail}
		if f.Verdict == Fail || f.Verdict == Warn {
			verdict = strings.ToUpper(verdict)
		}
		if f.Subject == "settings" { // one fault a line, and none of it from a server
			lines = strings.Split(f.Detail, "\n")
		}
		if f.Fix != "" {
			lines = append(lines, "Fix: "+f.Fix)
		}
		for _, line := range lines {
			fmt.Fprintf(w, "  %-7s  %-*s  %s\n", verdict, width, check, console.Text(line))
			verdict, check = "", ""
		}
	}
	n := Tally(findings)
	fmt.Fprintf(w, "\n%d failed, %s, %d unknown, %d ok.\n", n[Fail], console.Plural(n[Warn], "warning"), n[Unknown], n[OK])
}
