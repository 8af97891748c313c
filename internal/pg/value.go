package pg

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
)

const computedAt = "computedAt"

// valueWriter turns the server's JSON of a row into a value: the id as a string,
// the other columns as they are, and the time. No number is parsed on the way.
type valueWriter struct {
	idName  []byte // as a JSON string
	ending  []byte
	decoder *jsontext.Decoder
}

func newValueWriter(idColumn string, now time.Time) valueWriter {
	name, _ := jsontext.AppendQuote(nil, idColumn) // It reports only that it replaced invalid UTF-8.
	return valueWriter{name, fmt.Appendf(nil, `,%q:%q}`, computedAt, now.UTC().Format("2006-01-02T15:04:05.000Z")), new(jsontext.Decoder)}
}

func (w valueWriter) value(id, row []byte) ([]byte, error) {
	b := make([]byte, 0, len(row)+len(w.ending)+2)
	b, err := jsontext.AppendQuote(append(append(append(b, '{'), w.idName...), ':'), id)
	if err != nil {
		return nil, errUnreadable
	}
	w.decoder.Reset(bytes.NewBuffer(row), jsontext.AllowDuplicateNames(true))
	if _, err := w.decoder.ReadToken(); err != nil {
		return nil, errUnreadable
	}
	for w.decoder.PeekKind() != '}' {
		name, err := w.decoder.ReadValue()
		if err != nil {
			return nil, errUnreadable
		}
		start, isID := len(b), bytes.Equal(name, w.idName)
		b = append(append(append(b, ','), name...), ':')
		column, err := w.decoder.ReadValue()
		if err != nil {
			return nil, errUnreadable
		}
		if b = jsonpick.AppendCompact(b, column); isID {
			b = b[:start]
		}
	}
	return append(b, w.ending...), nil
}

// errUnreadable stands for the decoder's own errors, which quote the row.
var errUnreadable = errors.New("the row is not valid JSON in UTF-8; check its json and text columns")
