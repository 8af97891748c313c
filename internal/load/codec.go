package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Codec turns a T into the JSON that is stored, and back, with nothing lost.
type Codec[T any] struct {
	// nilable says that null is a T. json would take it for any type, and leave it zero.
	nilable bool
	// dynamic says that a T can hold an interface, whose content only a value shows.
	dynamic bool
}

// NewCodec refuses a T of which JSON would drop a part.
func NewCodec[T any]() (Codec[T], error) {
	shape := shapeOf(reflect.TypeFor[T]())
	if shape.err != nil {
		return Codec[T]{}, shape.err
	}
	var zero T
	var text []byte
	func() {
		defer Recover(new(error)) // a MarshalJSON need not expect the zero value
		text, _ = json.Marshal(&zero)
	}()
	return Codec[T]{nilable: string(text) == "null", dynamic: shape.dynamic}, nil
}

// Encode makes a Result of what a Go function returned.
func (c Codec[T]) Encode(value T, err error) Result {
	if err != nil {
		return Result{Err: err}
	}
	// By pointer, so that a MarshalJSON on either receiver is used.
	text, err := json.Marshal(&value)
	if err == nil && c.dynamic {
		err = checkInterfaces(reflect.ValueOf(&value))
	}
	if err != nil {
		return Result{Err: err}
	}
	return Result{Value: text}
}

// Decode reads an entry. A number inside an interface becomes a json.Number,
// since a float64 would lose the last digits of a large integer.
func (c Codec[T]) Decode(entry []byte) (T, error) {
	var value T
	var err error
	switch {
	case !c.nilable && string(bytes.TrimSpace(entry)) == "null":
		err = errors.New("it is null")
	case c.dynamic && json.Valid(entry):
		decoder := json.NewDecoder(bytes.NewReader(entry))
		decoder.UseNumber()
		err = decoder.Decode(&value)
	default:
		err = json.Unmarshal(entry, &value)
	}
	if err != nil {
		return *new(T), fmt.Errorf("a %s cannot be read from this JSON: %w", reflect.TypeFor[T](), err)
	}
	return value, nil
}

// Slot is the value of one id during a read. It spares a hit a second decoding.
type Slot[T any] struct {
	value   T
	decoded bool
}

// Readable reports whether entry is a T, and keeps it in s if so.
func (c Codec[T]) Readable(s *Slot[T], entry []byte) bool {
	value, err := c.Decode(entry)
	*s = Slot[T]{value, err == nil}
	return s.decoded
}

// Value returns the outcome of the read that s was for, with ErrNotFound for an absence.
func (c Codec[T]) Value(s *Slot[T], r Result) (value T, err error) {
	switch {
	case r.Err != nil:
		return value, r.Err
	case r.Value == nil:
		return value, ErrNotFound
	case s.decoded:
		return s.value, nil
	}
	return c.Decode(r.Value)
}

// Values gathers the outcome of a read of many ids. It leaves out those that are
// absent, and keeps the first failure.
type Values[T any] struct {
	Codec[T]
	Found map[string]T
	Err   error
}

// Add takes the outcome of the read of id that s was for.
func (v *Values[T]) Add(id string, s *Slot[T], r Result) {
	if r.Err == nil && r.Value == nil {
		return
	}
	if value, err := v.Value(s, r); err == nil {
		v.Found[id] = value
	} else if v.Err == nil {
		v.Err = fmt.Errorf("id %.140q: %w", id, err)
	}
}
