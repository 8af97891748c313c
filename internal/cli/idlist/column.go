package idlist

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// headingWithin is how far down a table's headings may be, under titles and notes.
const headingWithin = 100

// readTable reads the ids under a heading, in any case, of a CSV table. The line
// that has the heading also shows which separator the table uses.
func (l *list) readTable() {
	name := l.Column
	named := func(cell string) bool { return strings.EqualFold(unquote(cell), name) }
	first := ""
	for l.number < headingWithin && l.next() {
		first = cmp.Or(first, l.lines.Text())
		for _, separator := range separators {
			headings, _ := newTable(strings.NewReader(l.lines.Text()), separator).Read() // a title need not be CSV
			column := slices.IndexFunc(headings, named)
			if column < 0 {
				continue
			}
			if slices.ContainsFunc(headings[column+1:], named) {
				l.fault(l.number, fmt.Errorf("two columns are headed %q", name))
			} else {
				l.readRows(separator, column, len(headings))
			}
			return
		}
	}
	l.faults = append(l.faults, fmt.Errorf("no column is headed %q in the first %d lines; the file starts with %.140q", name, headingWithin, first))
}

func newTable(r io.Reader, separator rune) *csv.Reader {
	table := csv.NewReader(r)
	table.Comma, table.FieldsPerRecord, table.ReuseRecord = separator, -1, true
	table.TrimLeadingSpace = separator != '\t' // it would take a tab too, and so an empty cell
	return table
}

func (l *list) readRows(separator rune, column, width int) {
	table, above := newTable(&remainder{list: l}, separator), l.number
	filled := func(cell string) bool { return unquote(cell) != "" }
	var last []string
	var line int
	for {
		row, err := table.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			l.fault(above+malformed.StartLine, malformed.Err)
			continue
		} else if err != nil {
			break
		}
		if !slices.ContainsFunc(row, filled) {
			continue
		}
		line, _ = table.FieldPos(0)
		last = append(last[:0], row...)
		if len(row) > width && slices.ContainsFunc(row[width:], filled) {
			l.fault(above+line, errors.New("the row has more cells than the heading, so they may have shifted"))
		} else if err := l.addCell(row, column); err != nil {
			l.fault(above+line, err)
		}
	}
	if i := slices.IndexFunc(last, filled); i >= 0 && !l.Exact {
		if isTotal := func(i int) bool { return i < len(last) && totals.MatchString(unquote(last[i])) }; isTotal(i) || isTotal(column) {
			l.fault(above+line, errors.New("the last row reads like a total; remove it, or use --exact if it holds an id"))
		}
	}
}

func (l *list) addCell(row []string, column int) error {
	if column >= len(row) || unquote(row[column]) == "" {
		return errors.New("the row has no id")
	}
	id := strings.Clone(row[column]) // or it would keep its whole row in memory
	if !l.Exact {
		id = unquote(id)
	}
	if !l.Exact && strings.EqualFold(id, l.Column) && heading.MatchString(id) {
		return errors.New("the headings are repeated here; remove the row")
	}
	return l.add(id)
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
