package results

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Markdown returns the medians: for each group a table of figures and one of CPU time.
func (run *Run) Markdown() string {
	var b strings.Builder
	for _, line := range run.Method {
		fmt.Fprintf(&b, "- %s\n", line)
	}
	var groups []string
	for _, w := range run.Workloads {
		if !slices.Contains(groups, w.Group) {
			groups = append(groups, w.Group)
		}
	}
	for _, group := range groups {
		fmt.Fprintf(&b, "\n## %s%s\n", strings.ToUpper(group[:1]), group[1:])
		writeTable(&b, "", figures(run.group(group)))
		writeTable(&b, "CPU time in µs: the contender + the store (and the load and source).", costs(run.group(group)))
	}
	if len(run.Faults) > 0 {
		b.WriteString("\n## Faults\n\n")
	}
	for _, fault := range run.Faults {
		fmt.Fprintf(&b, "- %s\n", strings.Join(strings.Fields(fault), " "))
	}
	return b.String()
}

func (run *Run) group(name string) []*Workload {
	return slices.DeleteFunc(slices.Clone(run.Workloads), func(w *Workload) bool { return w.Group != name })
}

func line(first string, cell func(Contender) string, last ...string) []string {
	cells := []string{first}
	for _, c := range Contenders {
		cells = append(cells, cell(c))
	}
	return append(cells, last...)
}

func heading(last ...string) [][]string {
	return [][]string{line("Workload", func(c Contender) string { return titles[c] }, last...)}
}

func figures(workloads []*Workload) [][]string {
	table := heading("Over the better peer")
	for _, w := range workloads {
		for _, row := range w.Rows {
			table = append(table, line(row.label(w), row.cell, row.ratioCell()))
		}
	}
	return table
}

func costs(workloads []*Workload) [][]string {
	table := heading("Over the better peer")
	for _, w := range workloads {
		if w.Costs == nil {
			continue
		}
		own := w.costRow(func(c Cost) float64 { return c.Contender })
		store := w.costRow(func(c Cost) float64 { return c.Store })
		harness := w.costRow(func(c Cost) float64 { return c.Harness })
		both := w.costRow(func(c Cost) float64 { return c.Contender + c.Store })
		table = append(table, line(w.Title+", per "+w.Op, func(c Contender) string {
			if len(w.Costs[c]) == 0 {
				return ""
			}
			return fmt.Sprintf("%s + %s (%s)", own.cell(c), store.cell(c), harness.cell(c))
		}, both.ratioCell()))
	}
	return table
}

func (r *Row) label(w *Workload) string {
	if r.Name == "" {
		return fmt.Sprintf("%s (%s)", w.Title, r.Unit)
	}
	return fmt.Sprintf("%s: %s (%s)", w.Title, r.Name, r.Unit)
}

func (r *Row) cell(c Contender) string {
	if len(r.Samples[c]) == 0 {
		return ""
	}
	return Figure(Median(r.Samples[c]))
}

// ratioCell rounds down, so that it never flatters recalc.
func (r *Row) ratioCell() string {
	ratio, ok := r.ratio()
	if !ok {
		return ""
	}
	return fmt.Sprintf("%.1fx", math.Floor(ratio*10+1e-9)/10)
}

// Figure writes three significant digits, which is all that a run can tell.
func Figure(value float64) string {
	if value == 0 {
		return "0"
	}
	places := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	unit := math.Pow10(-places)
	return message.NewPrinter(language.English).Sprintf(fmt.Sprintf("%%.%df", min(max(places, 0), 2)), math.Round(value/unit)*unit)
}

// writeTable leaves out the columns that are empty, and a table that is.
func writeTable(b *strings.Builder, caption string, table [][]string) {
	if len(table) == 1 {
		return
	}
	if caption != "" {
		fmt.Fprintf(b, "\n%s\n", caption)
	}
	lines, rule := make([]string, len(table)), "|---|"
	for column := range table[0] {
		if !slices.ContainsFunc(table[1:], func(cells []string) bool { return cells[column] != "" }) {
			continue
		}
		for i, cells := range table {
			lines[i] += "| " + cells[column] + " "
		}
		if column > 0 {
			rule += "--:|"
		}
	}
	fmt.Fprintf(b, "\n%s|\n%s\n%s|\n", lines[0], rule, strings.Join(lines[1:], "|\n"))
}
