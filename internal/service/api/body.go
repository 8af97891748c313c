package api

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recalc/recalc/status"
)

var (
	errBodyTooLarge = refusef(status.PayloadTooLarge, "the body is larger than 1 MiB")
	errBodyCut      = refusef(status.BadRequest, "the body did not arrive whole")
)

// body holds a request's JSON while it is parsed.
type body struct {
	// data aliases small, or a larger buffer that is charged to the budget.
	data    []byte
	budget  *budget
	charged int

	small   [smallBody]byte
	unread  bytes.Buffer // the one reader that jsontext parses in place
	decoder jsontext.Decoder
}

var bodies = sync.Pool{New: func() any { return new(body) }}

// readBody reads x's whole body. The caller releases it, error or not.
func (s *Server) readBody(x *exchange) (*body, error) {
	b := bodies.Get().(*body)
	b.data, b.budget = b.small[:0], &s.limits.bodyBytes
	chunked := &s.limits.chunked
	if x.route.access == open {
		b.budget, chunked = &s.limits.eventBytes, &s.limits.chunkedEvents
	}
	length := x.http.Request.Header.ContentLength()
	if length > maxBodyBytes {
		return b, errBodyTooLarge
	}
	if encoding := string(x.header("Content-Encoding")); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return b, refusef(status.BadRequest, "Content-Encoding %s is not read; send plain JSON", quote(encoding))
	}
	if x.chunked() {
		if !chunked.take(1) {
			return b, errOverloaded
		}
		defer chunked.give(1)
	}
	if x.hasBody() {
		if err := b.fill(x.http.RequestBodyStream()); err != nil {
			return b, err
		}
	}
	if len(b.data) < length {
		return b, errBodyCut
	}
	x.conn.enter(working)
	return b, nil
}

// fill grows the buffer as bytes arrive rather than by Content-Length, so a
// caller that promises much and sends little holds little.
func (b *body) fill(r io.Reader) error {
	for {
		if len(b.data) == cap(b.data) {
			size := min(2*cap(b.data), maxBodyBytes+1)
			if !b.budget.take(size - b.charged) {
				return errOverloaded
			}
			b.data, b.charged = append(make([]byte, 0, size), b.data...), size
		}
		n, err := r.Read(b.data[len(b.data):cap(b.data)])
		switch b.data = b.data[:len(b.data)+n]; {
		case len(b.data) > maxBodyBytes:
			return errBodyTooLarge
		case err == io.EOF:
			return nil
		case err != nil:
			return errBodyCut
		}
	}
}

func (b *body) release() {
	if b.charged > 0 {
		b.budget.give(b.charged)
		return // the pool must not keep a large buffer alive
	}
	bodies.Put(b)
}

// members calls read with the name of each member of the body's object. It
// consumes the value from b.decoder, or calls b.skip.
func (b *body) members(read func(name []byte) error) error {
	if len(b.data) > 0 && b.data[0] >= 0xEF { // a byte-order mark, from a file that an editor saved
		b.data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), b.data)
	}
	b.unread = *bytes.NewBuffer(b.data)
	// Refusing duplicates would keep every name of a large object; callers check the names they use.
	b.decoder.Reset(&b.unread, jsontext.AllowDuplicateNames(true))
	err := b.walk(read)
	if _, worded := errors.AsType[*refusal](err); err == nil || worded {
		return err
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return refusef(status.BadRequest, "the body is not valid JSON at byte %d: %.200v", syntax.ByteOffset, syntax.Err)
	}
	return refusef(status.BadRequest, "the body is not valid JSON")
}

func (b *body) walk(read func(name []byte) error) error {
	d := &b.decoder
	if d.PeekKind() != '{' {
		return refusef(status.BadRequest, "the body must be a JSON object")
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		if err := read(unquote(name)); err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return refusef(status.BadRequest, "the body goes on after its JSON object")
	}
	return nil
}

// skip passes over the next value.
func (b *body) skip() error {
	for depth := b.decoder.StackDepth(); ; {
		if _, err := b.decoder.ReadToken(); err != nil || b.decoder.StackDepth() == depth {
			return err
		}
		if b.decoder.StackDepth() > maxBodyDepth {
			return refusef(status.BadRequest, "the body is nested more than %d deep", maxBodyDepth)
		}
	}
}

// unquote returns the text of a JSON string that the decoder has validated.
func unquote(literal []byte) []byte {
	if bytes.IndexByte(literal, '\\') < 0 {
		return literal[1 : len(literal)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, literal)
	return text
}
