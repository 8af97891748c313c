package idlist

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/recalc/recalc/internal/keys"
)

var (
	// heading matches what is far more often a heading than an id.
	heading = regexp.MustCompile(`^(?:(?i:(?:[a-z_. -]*[_. -])?(?:[ug]?u)?ids?|(?:category|customer|product|user)id)|[A-Za-z]*[a-z]I[dD]s?)$`)
	// columnWord matches what could be either.
	columnWord = regexp.MustCompile(`(?i)^(?:[a-z_. -]*[_. -])?(?:key|sku|slug|name|code|e-?mail|category|customer|product|user|account)s?$`)
	totals     = regexp.MustCompile(`(?i)^(?:(?:grand |sub-?)?totals?|sum):?$`)

	outerEmptyCells = regexp.MustCompile(`^(?: *(?:"")? *[,;\t|])+|(?:[,;\t|] *(?:"")? *)+$`)
)

// mistakes are lines that a wide rule would take for ids.
var mistakes = []struct {
	pattern *regexp.Regexp
	what    string
}{
	{regexp.MustCompile(`^-?\d+(?:[.,]\d+)?[eE]\+\d+$`), "is a number that a spreadsheet has rounded; export the column as text"},
	{regexp.MustCompile(`^-?\d{1,3}(?:[,'’\p{Zs}]\d{3})+(?:[.,]\d+)?$`), "is a number with its digits in groups; export the column as text"},
	{regexp.MustCompile(`^#(?:N/A|NAME\?|[A-Z/0]+!|#+)$`), "is a spreadsheet's error; repair the cell"},
	{regexp.MustCompile(`^(?:#+|//|--|[-*•]) `), "starts like a comment or a bullet; remove that"},
	{regexp.MustCompile("^(?:\\(\\d+ rows?\\)|[-+=| ]{3,}|```\\w*|[\\[\\]])$"), "is part of the frame around a list; remove it"},
	{regexp.MustCompile(`^["“][^"”]*$`), "opens a quote and does not close it; remove the quote"},
}

func mistake(text string, rule keys.IDRule) error {
	for _, m := range mistakes {
		if m.pattern.MatchString(text) {
			return fmt.Errorf("%.140q %s%s", text, m.what, orExact(text, rule))
		}
	}
	return nil
}

// hasIdlePoint reports whether id is a whole number written as a float, such as 1041.0.
func hasIdlePoint(id string) bool {
	whole, cut := strings.CutSuffix(id, ".0")
	return cut && keys.Integer.Allows(whole)
}

func severalColumns(line string, rule keys.IDRule) error {
	return fmt.Errorf("%.140q has several columns; name that of the ids with --column HEADING%s", line, orExact(line, rule))
}

// orExact ends a message about text that could be an id after all.
func orExact(text string, rule keys.IDRule) string {
	if rule.Allows(text) {
		return ", or use --exact if it is an id"
	}
	return ""
}

func shellWord(s string) string {
	if strings.Contains(s, " ") {
		return strconv.Quote(s)
	}
	return s
}

// onlyCell returns the one cell of a line that is not empty. With several, it returns them all.
func onlyCell(line string, rule keys.IDRule) (cell string, several bool) {
	line = strings.TrimFunc(line, isPadding)
	if !strings.ContainsAny(line, separators) {
		return unquote(line), false
	}
	line = strings.TrimFunc(outerEmptyCells.ReplaceAllString(line, ""), isPadding)
	if cell = unquote(line); cell != line {
		return cell, false
	}
	return line, strings.ContainsAny(line, ",;\t") || strings.Contains(line, "|") && (!rule.Allows(line) || isPipeRow(line))
}

// isPipeRow tells a row as psql prints it from an id such as auth0|64b1.
func isPipeRow(line string) bool {
	cells := strings.Split(line, "|")
	return strings.ContainsAny(line, ` "`) || keys.Integer.Allows(cells[0]) || keys.UUID.Allows(cells[0]) || slices.ContainsFunc(cells, heading.MatchString)
}

// unquote takes a cell out of its padding and quotes, or the ="007" that keeps a
// spreadsheet's zeros. Inside quotes, a quote is written twice.
func unquote(cell string) string {
	cell = strings.TrimFunc(cell, isPadding)
	for _, q := range [][2]string{{`"`, `"`}, {`'`, `'`}, {`="`, `"`}, {`“`, `”`}} {
		rest, opened := strings.CutPrefix(cell, q[0])
		inner, closed := strings.CutSuffix(rest, q[1])
		if twice := q[1] + q[1]; opened && closed && strings.Count(inner, q[1]) == 2*strings.Count(inner, twice) {
			return strings.TrimFunc(strings.ReplaceAll(inner, twice, q[1]), isPadding)
		}
	}
	return cell
}

// isPadding includes the byte-order mark of a joined file, the zero-width space
// of pasted text, and the Ctrl-Z with which Windows' copy ends a file.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}
