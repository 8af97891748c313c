package jsonpick

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// MaxHeld is the size of the largest row, and of the largest envelope.
const MaxHeld = 16 << 20

const bufferSize = 64 << 10

var (
	errCutOff  = errors.New("the reply's JSON is cut off")
	errEmpty   = errors.New("the reply is empty")
	errTooDeep = fmt.Errorf("the reply nests over %d levels deep", MaxDepth)
	errTooBig  = fmt.Errorf("one row, or what surrounds the rows, is over %d MiB; check rows", MaxHeld>>20)
)

// Stream reads documents that hold an array of rows, one row at a time. Its
// memory is that of the largest row and the envelope: all that is not rows.
type Stream struct {
	*Scanner
	rows  Pointer
	steps []string

	reader   io.Reader
	each     func(*Scanner) error
	buffer   []byte
	at       int   // the next byte of buffer
	passed   int64 // bytes dropped from the front of buffer
	ended    bool
	envelope []byte
	found    bool
	borrowed int64 // of sharedBytes
}

// NewStream returns a Stream for documents whose rows lie at a pointer. It is
// not safe for concurrent use.
func (p *Picker) NewStream(rows Pointer) *Stream {
	return &Stream{Scanner: p.NewScanner(), rows: rows, steps: rows.Steps()}
}

// Read checks a whole document, and calls each with one row after another.
// It returns the document with [] in place of its rows, which is valid until
// the next Read, and whether they were an array. If not, it calls nothing.
func (s *Stream) Read(r io.Reader, each func(*Scanner) error) (envelope []byte, found bool, err error) {
	if cap(s.buffer) != bufferSize {
		s.buffer, s.envelope = make([]byte, 0, bufferSize), nil
	}
	s.reader, s.each, s.buffer, s.envelope = r, each, s.buffer[:0], s.envelope[:0]
	s.at, s.passed, s.ended, s.found = 0, 0, false, false
	defer s.letGo()
	err = s.document()
	s.reader, s.each = nil, nil
	return s.envelope, s.found, err
}

// Size returns how many bytes the latest Read took from its reader.
func (s *Stream) Size() int64 {
	size := s.passed + int64(len(s.buffer))
	if s.ended {
		size-- // the space that fill added
	}
	return size
}

func (s *Stream) document() error {
	if err := s.fill(); err != nil {
		return err
	}
	if mark := "\uFEFF"; bytes.HasPrefix(s.buffer, []byte(mark)) {
		s.at = len(mark)
	}
	if more, err := s.space(); err != nil {
		return err
	} else if !more {
		return errEmpty
	}
	if err := s.walk(0); err != nil {
		return err
	}
	more, err := s.space()
	if more {
		return fmt.Errorf("the reply goes on after its JSON ends, at byte %d", s.passed+int64(s.at))
	}
	return err
}

// space passes white space, and reports whether anything follows.
func (s *Stream) space() (more bool, err error) {
	for {
		if s.at = skipSpace(s.buffer, s.at); s.at < len(s.buffer) || s.ended {
			return s.at < len(s.buffer), nil
		}
		if err := s.fill(); err != nil {
			return false, err
		}
	}
}

// walk reads the value that the first depth steps toward the rows lead to.
func (s *Stream) walk(depth int) error {
	open := s.buffer[s.at]
	switch {
	case depth == len(s.steps) && open == '[':
		return s.readRows()
	case depth == len(s.steps), open != '[' && open != '{':
		return s.keepValue()
	}
	for n, seen := 0, false; ; n++ {
		end, key, closed := nextMember(s.buffer, s.at, open, n == 0)
		for ; end < 0; end, key, closed = nextMember(s.buffer, s.at, open, n == 0) {
			if err := s.recover(end); err != nil {
				return err
			}
		}
		if err := s.keep(end); err != nil || closed {
			return err
		}
		var err error
		switch onPath := (open == '{' && string(Unquote(key)) == s.steps[depth]) || (open == '[' && strconv.Itoa(n) == s.steps[depth]); {
		case !onPath:
			err = s.keepValue()
		case seen:
			err = errTwice(s.rows)
		default:
			seen, err = true, s.walk(depth+1)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Stream) readRows() error {
	s.found, s.envelope = true, append(s.envelope, "[]"...)
	for first := true; ; {
		end, _, closed := nextMember(s.buffer, s.at, '[', first)
		if closed {
			s.at = end
			return nil
		}
		if end >= 0 {
			end = s.scan(s.buffer, end)
		}
		if end < 0 {
			if err := s.recover(end); err != nil {
				return err
			}
			continue
		}
		s.at, first = end, false
		if err := s.each(s.Scanner); err != nil {
			return err
		}
	}
}

func (s *Stream) keepValue() error {
	for {
		end := skipValue(s.buffer, s.at, 0)
		if end >= 0 {
			return s.keep(end)
		}
		if err := s.recover(end); err != nil {
			return err
		}
	}
}

// keep moves the bytes up to end into the envelope.
func (s *Stream) keep(end int) error {
	if len(s.envelope)+end-s.at > MaxHeld {
		return errTooBig
	}
	if err := s.hold(cap(s.buffer), len(s.envelope)+end-s.at); err != nil {
		return err
	}
	s.envelope, s.at = append(s.envelope, s.buffer[s.at:end]...), end
	return nil
}

// recover reads on if a step failed for want of input, and else says why it failed.
func (s *Stream) recover(fault int) error {
	switch {
	case fault == tooDeep:
		return errTooDeep
	case fault != short:
		return fmt.Errorf("the reply is not valid JSON at byte %d", s.passed+int64(malformed-fault))
	case s.ended:
		return errCutOff
	}
	return s.fill()
}

// fill drops what has been passed and reads until the buffer is full. What is
// left at least doubles, so scanning it again keeps the time linear.
func (s *Stream) fill() error {
	rest := s.buffer[s.at:]
	switch {
	case len(rest) >= MaxHeld:
		return errTooBig
	case len(rest) > cap(s.buffer)/2 && cap(s.buffer) < MaxHeld:
		if err := s.hold(2*cap(s.buffer), len(s.envelope)); err != nil {
			return err
		}
		s.buffer = make([]byte, 0, 2*cap(s.buffer))
	}
	s.buffer, s.passed, s.at = append(s.buffer[:0], rest...), s.passed+int64(s.at), 0
	for len(s.buffer) < cap(s.buffer) {
		n, err := s.reader.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		if s.buffer = s.buffer[:len(s.buffer)+n]; errors.Is(err, io.EOF) {
			s.buffer, s.ended = append(s.buffer, ' '), true // It ends a number at the very end.
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
