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
	"regexp"
	"strings"
	"unicode"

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
	separators   = ",;\t|"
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

var (
	heading    = regexp.MustCompile(`^(?:(?i:(?:[a-z_.-]*[_.-])?(?:u?u?id|key|sku|slug)s?|(?:name|code|category|customer|product|user)(?:id)?)|[A-Za-z]+I[dD]s?)$`)
	scientific = regexp.MustCompile(`^\d+(?:[.,]\d+)?[eE]\+\d+$`)
)

// Read returns the ids of a list in order, with any repeats. Its error names
// the first few lines at fault.
func Read(r io.Reader, rule keys.IDRule, header Header) ([]string, error) {
	l := newList(r)
	first := true
	for l.next() {
		id := l.lines.Text()
		good := rule.Allows(id)
		if !good {
			id = unwrap(id)
			good = rule.Allows(id)
		}
		switch {
		case id == "" || first && strings.HasPrefix(id, "sep="): // the second tells Excel the separator
			continue
		case first && header == Present:
		case len(l.ids) == 0 && header != Absent && heading.MatchString(id):
			l.fault(l.number, fmt.Errorf("%q reads like a column's heading; use --column %[1]s, or --header=false if it is an id", id))
		case good:
			l.ids = append(l.ids, id)
		case strings.ContainsAny(id, separators):
			l.fault(l.number, fmt.Errorf("%.140q has several columns; name that of the ids with --column HEADING", id))
		case first:
			l.fault(l.number, fmt.Errorf("%w; if it is a heading, use --header", whyBad(id, rule)))
		default:
			l.fault(l.number, whyBad(id, rule))
		}
		first = false
	}
	return l.result()
}

// list is the state of one reading.
type list struct {
	lines  *bufio.Scanner
	number int // of the current line
	ids    []string
	faults []error
}

func newList(r io.Reader) *list {
	lines := bufio.NewScanner(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, maxLineBytes), maxLineBytes)
	lines.Split(scanLines)
	return &list{lines: lines}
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

func (l *list) result() ([]string, error) {
	switch err := l.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		l.fault(l.number+1, fmt.Errorf("it is over %d KB; use a text file with one id a line", maxLineBytes>>10))
	case err != nil:
		return nil, err
	case l.number > MaxLines:
		return nil, fmt.Errorf("the list has over %d million lines; split it", MaxLines/1_000_000)
	case len(l.faults) >= maxFaults:
		l.faults = append(l.faults, errors.New("later lines were not checked"))
	}
	if len(l.faults) > 0 {
		return nil, errors.Join(l.faults...)
	}
	return l.ids, nil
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

// unwrap returns the one cell of a line that is not empty. With several, it returns them all.
func unwrap(line string) string {
	var cells []string
	for cell := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if cell = unquote(cell); cell != "" {
			cells = append(cells, cell)
		}
	}
	if len(cells) > 1 {
		return strings.TrimFunc(line, isPadding)
	}
	return strings.Join(cells, "")
}

// unquote takes a cell out of its padding and quotes, or the ="007" that keeps a spreadsheet's zeros.
func unquote(cell string) string {
	cell = strings.TrimFunc(cell, isPadding)
	for _, q := range [][2]string{{`"`, `"`}, {`'`, `'`}, {`="`, `"`}, {`“`, `”`}} {
		if rest, opened := strings.CutPrefix(cell, q[0]); opened {
			if inner, closed := strings.CutSuffix(rest, q[1]); closed {
				return strings.TrimFunc(inner, isPadding)
			}
		}
	}
	return cell
}

// isPadding includes the byte-order mark of a joined file, the zero-width space
// of pasted text, and the Ctrl-Z with which Windows' copy ends a file.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}

func whyBad(text string, rule keys.IDRule) error {
	switch {
	case strings.Contains(text, "\x00"):
		return errors.New("it holds NUL bytes; save the list as UTF-8 text or CSV")
	case scientific.MatchString(text):
		return fmt.Errorf("%.140q is a number that a spreadsheet has rounded; export the column as text", text)
	}
	return rule.Check(text)
}
