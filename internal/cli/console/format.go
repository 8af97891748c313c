package console

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// table aligns rows of cells, each of which stays text.
func table(w io.Writer, rows [][]string) {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = Text(cell)
		}
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	_ = aligned.Flush() // into memory
	_, _ = io.WriteString(w, text.String())
}

// Count writes n with commas between its thousands.
func Count(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural is "1 id" or "2,000 ids".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// span rounds a number of seconds to its two largest units.
func span(seconds float64) string {
	switch whole := int(math.Round(max(seconds, 0))); {
	case whole < 10:
		return strconv.FormatFloat(math.Round(max(seconds, 0)*10)/10, 'f', -1, 64) + "s"
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	case whole < 86400:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", whole/86400, whole/3600%24)
	}
}

func ago(at *time.Time, now time.Time) string {
	if at == nil {
		return "-"
	}
	return span(now.Sub(*at).Seconds()) + " ago"
}

func until(at *time.Time, now time.Time) string {
	if at == nil {
		return "-"
	}
	return "in " + span(at.Sub(now).Seconds())
}

// advice is something to know, and what to do about it.
type advice struct {
	fact string
	// detail is a further line, such as the last error.
	detail string
	next   []string
}

func (a advice) write(w io.Writer, subject string) {
	fmt.Fprintf(w, "\n%s\n", Text(subject+a.fact))
	if a.detail != "" {
		fmt.Fprintf(w, "  %s\n", Text(a.detail))
	}
	label := "Next:"
	for _, step := range a.next {
		fmt.Fprintf(w, "  %-5s %s\n", label, Text(step))
		label = ""
	}
}
