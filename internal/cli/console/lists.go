package console

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/recalc/recalc/status"
)

// IDs writes a row for each id. The columns about failures appear if any has failed.
func IDs(w io.Writer, ids []status.ID, now time.Time) {
	failed := slices.ContainsFunc(ids, func(id status.ID) bool { return id.LastError != "" })
	rows := [][]string{{"ID", "STATE"}}
	if failed {
		rows[0] = append(rows[0], "ATTEMPTS", "FAILED", "NEXT TRY", "LAST ERROR")
	}
	for _, id := range ids {
		row := []string{Word(id.ID), string(id.State)}
		if failed {
			row = append(row, Count(id.Attempts), ago(id.FailedAt, now), until(id.RetryAt, now), cmp.Or(id.LastError, "-"))
		}
		rows = append(rows, row)
	}
	table(w, rows)
}

// Tuning writes the settings in force, and the overrides behind them.
func Tuning(w io.Writer, t status.Tuning) {
	in, over := settingCells(t.Effective), settingCells(t.Overrides)
	rows := [][]string{{"SETTING", "IN FORCE", "OVERRIDE"}}
	for i, name := range []string{"ttl", "max-stale", "batch-delay", "concurrency", "rate"} {
		if t.Ignored != "" && over[i] != "-" {
			over[i] += " (ignored)"
		}
		rows = append(rows, []string{name, in[i], over[i]})
	}
	table(w, rows)
	if t.Ignored != "" {
		advice{
			fact: "The overrides are ignored: " + t.Ignored,
			next: []string{"override them with values that fit, or clear them with --reset"},
		}.write(w, "")
	}
}

func settingCells(s status.Settings) []string {
	duration := func(seconds float64) string { return time.Duration(seconds * float64(time.Second)).String() }
	limit := func(perSecond float64) string {
		if perSecond == 0 {
			return "no limit"
		}
		return strconv.FormatFloat(perSecond, 'f', -1, 64) + "/s"
	}
	return []string{cell(s.TTL, duration), cell(s.MaxStale, duration), cell(s.BatchDelay, duration), cell(s.Concurrency, Count), cell(s.Rate, limit)}
}

func cell[T int | float64](value *T, format func(T) string) string {
	if value == nil {
		return "-"
	}
	return format(*value)
}
