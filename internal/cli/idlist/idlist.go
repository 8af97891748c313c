// Package idlist reads a list of ids, one a line or one column of a table, as
// editors, spreadsheets and Windows save it.
//
// A list is taken whole or not at all. What surrounds an id is dropped: byte-order
// marks, line ends of any kind, padding, quotes and empty cells. The id itself is
// never changed, and a line that could be read in two ways is an error.
package idlist

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recalc/recalc/internal/keys"
)

const (
	// MaxLines is the longest list.
	MaxLines = 20_000_000
	// maxLineBytes leaves room for a spreadsheet's every empty cell.
	maxLineBytes = 64 << 10
	maxFaults    = 10
	// titleLines is how far down a plain list is watched for a heading.
	titleLines = 10
	separators = ",;\t|"
)

// Header says what the first line that is not blank holds.
type Header int

const (
	// Unstated takes it as an id, unless it reads like a column's heading, which is an error.
	Unstated Header = iota
	// Present skips it.
	Present
	// Absent takes it as an id.
	Absent
)

// Options says how to read a list.
type Options struct {
	Rule   keys.IDRule
	Header Header
	// Column, if set, makes the list a CSV table with the ids under this heading.
	Column string
	// Exact takes each line, or each cell of Column, as an id just as it stands.
	Exact bool
}

// List is the ids in order, with any repeats.
type List struct {
	IDs []string
	// Notes tell of lines that were taken as ids, but may not be meant as such.
	Notes []string
}

// Read reads a whole list. Its error names the first few lines at fault.
func Read(r io.Reader, o Options) (List, error) {
	l := newList(r, o)
	if o.Column != "" {
		l.readTable()
	} else {
		l.readLines()
	}
	if i := slices.IndexFunc(l.IDs, hasIdlePoint); i >= 0 && !o.Exact {
		l.Notes = append(l.Notes, fmt.Sprintf("%q is taken with its point. If an export added that, export the column as text.", l.IDs[i]))
	}
	return l.result()
}

// list is the state of one reading.
type list struct {
	Options
	List
	lines  *bufio.Scanner
	number int // of the current line
	faults []error
}

func (l *list) readLines() {
	first := true
	// A heading stands first, or near the top after a title or a blank line.
	mayHead := true
	for l.next() {
		id, several := l.lines.Text(), false
		if !l.Exact && !keys.MixedCase.Allows(id) {
			id, several = onlyCell(id, l.Rule)
		}
		switch {
		case id == "" || first && !l.Exact && strings.HasPrefix(id, "sep="): // the second tells Excel the separator
			mayHead = mayHead || l.number < titleLines
			continue
		case first && l.Header == Present:
		case several:
			l.fault(l.number, severalColumns(id, l.Rule))
		case mayHead && l.Header != Absent && !l.Exact && heading.MatchString(id):
			l.fault(l.number, fmt.Errorf("%q reads like a column's heading; use --column %s, or --header=false if it is an id", id, shellWord(id)))
		default:
			if err := l.add(id); err != nil && first {
				l.fault(l.number, fmt.Errorf("%w; if it is a heading, use --header", err))
			} else if err != nil {
				l.fault(l.number, err)
			}
		}
		first = false
		mayHead = len(l.IDs) == 0 || l.number < titleLines && strings.Contains(id, " ")
	}
	l.noteEnds()
}

// add takes id, or says why it is not one.
func (l *list) add(id string) error {
	if !l.Exact && !keys.MixedCase.Allows(id) {
		if err := mistake(id, l.Rule); err != nil {
			return err
		}
	}
	err := l.Rule.Check(id)
	switch {
	case err == nil:
		l.IDs = append(l.IDs, id)
	case strings.Contains(id, "\x00"):
		return errors.New("it holds NUL bytes; save the list as UTF-8 text or CSV")
	case !utf8.ValidString(id):
		return fmt.Errorf("%.140q is not UTF-8; save the list as UTF-8 text or CSV", id)
	}
	return err
}

// noteEnds tells of a first or last line that could be a heading or a total.
func (l *list) noteEnds() {
	if l.Exact || len(l.IDs) < 2 {
		return
	}
	first, last := l.IDs[0], l.IDs[len(l.IDs)-1]
	title := strings.Contains(first, " ") && !strings.Contains(l.IDs[1]+last, " ")
	if l.Header == Unstated && (title || columnWord.MatchString(first)) {
		l.Notes = append(l.Notes, fmt.Sprintf("The first line, %q, is taken as an id. If it is a heading, use --header.", first))
	}
	if totals.MatchString(last) {
		l.Notes = append(l.Notes, fmt.Sprintf("The last line, %q, is taken as an id.", last))
	}
}

func newList(r io.Reader, o Options) *list {
	lines := bufio.NewScanner(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, maxLineBytes), maxLineBytes)
	lines.Split(scanLines)
	return &list{Options: o, lines: lines}
}

// next moves to the next line, unless there is none or no point in going on.
func (l *list) next() bool {
	if len(l.faults) >= maxFaults || !l.lines.Scan() {
		return false
	}
	l.number++
	return l.number <= MaxLines
}

func (l *list) fault(line int, err error) {
	l.faults = append(l.faults, fmt.Errorf("line %d: %w", line, err))
}

func (l *list) result() (List, error) {
	switch err := l.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		l.fault(l.number+1, fmt.Errorf("it is over %d KB; use a text file with one id a line", maxLineBytes>>10))
	case err != nil:
		return List{}, err
	case l.number > MaxLines:
		return List{}, fmt.Errorf("the list has over %d million lines; split it", MaxLines/1_000_000)
	case len(l.faults) >= maxFaults:
		l.faults = append(l.faults, errors.New("later lines were not checked"))
	}
	if len(l.faults) > 0 {
		return List{}, errors.Join(l.faults...)
	}
	return l.List, nil
}

// scanLines is bufio.ScanLines for lines that may also end in a lone CR.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	switch end := bytes.IndexAny(data, "\r\n"); {
	case end < 0:
		return bufio.ScanLines(data, atEOF)
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	case data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil // an LF may follow
	default:
		return end + 1, data[:end], nil
	}
}
