package idlist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/keys"
)

// headingWithin is how far down a table's headings may be, under titles and notes.
const headingWithin = 100

// ReadColumn is Read for the ids under a heading, in any case, of a CSV table.
// The line that has the heading also shows which separator the table uses.
func ReadColumn(r io.Reader, rule keys.IDRule, name string) ([]string, error) {
	l := newList(r)
	named := func(cell string) bool { return strings.EqualFold(unquote(cell), name) }
	for l.number < headingWithin && l.next() {
		for _, separator := range separators {
			headings, _ := newTable(strings.NewReader(l.lines.Text()), separator).Read() // a title need not be CSV
			column := slices.IndexFunc(headings, named)
			if column < 0 {
				continue
			}
			if slices.ContainsFunc(headings[column+1:], named) {
				l.fault(l.number, fmt.Errorf("two columns are headed %q", name))
			} else {
				l.readRows(separator, column, len(headings), rule)
			}
			return l.result()
		}
	}
	l.faults = append(l.faults, fmt.Errorf("no column is headed %q in the first %d lines", name, headingWithin))
	return l.result()
}

func newTable(r io.Reader, separator rune) *csv.Reader {
	table := csv.NewReader(r)
	table.Comma, table.FieldsPerRecord, table.ReuseRecord = separator, -1, true
	table.TrimLeadingSpace = separator != '\t' // it would take a tab too, and so an empty cell
	return table
}

func (l *list) readRows(separator rune, column, width int, rule keys.IDRule) {
	table, above := newTable(&remainder{list: l}, separator), l.number
	filled := func(cell string) bool { return unquote(cell) != "" }
	for {
		row, err := table.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			l.fault(above+malformed.StartLine, malformed.Err)
			continue
		} else if err != nil {
			return
		}
		id := ""
		if column < len(row) {
			id = unquote(row[column])
		}
		switch line, _ := table.FieldPos(0); {
		case len(row) > width && slices.ContainsFunc(row[width:], filled):
			l.fault(above+line, errors.New("the row has more cells than the heading, so they may have shifted"))
		case rule.Allows(id):
			l.ids = append(l.ids, strings.Clone(id)) // or it would keep its whole row in memory
		case id != "":
			l.fault(above+line, whyBad(id, rule))
		case slices.ContainsFunc(row, filled):
			l.fault(above+line, errors.New("the row has no id"))
		}
	}
}

// remainder reads the rest of a list's lines, each ending in LF.
type remainder struct {
	list   *list
	unread []byte
}

func (r *remainder) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if !r.list.next() {
			return 0, io.EOF
		}
		r.unread = append(slices.Clip(r.list.lines.Bytes()), '\n')
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
