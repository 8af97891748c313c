package load

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// shape is how a Go type fares in JSON.
type shape struct {
	// err says what part of a value would be lost.
	err error
	// dynamic says that the type can hold an interface.
	dynamic bool
}

var shapes sync.Map // of reflect.Type to shape

func shapeOf(t reflect.Type) shape {
	if known, ok := shapes.Load(t); ok {
		return known.(shape)
	}
	var s shape
	if err := s.visit(t, map[reflect.Type]bool{}); err != nil {
		s.err = fmt.Errorf("a %s cannot be stored as JSON: %w", t, err)
	}
	shapes.Store(t, s)
	return s
}

func (s *shape) visit(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || encodesItself(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		s.dynamic = true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return s.visit(t.Elem(), seen)
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("JSON has no form for its %s; tag that field `json:\"-\"`", t)
	case reflect.Struct:
		for field := range t.Fields() {
			if encoded(field) {
				if err := s.visit(field.Type, seen); err != nil {
					return err
				}
			} else if holdsData(t, field) {
				return fmt.Errorf("the field %s is unexported, so it would be read back as zero; export it, tag it `json:\"-\"`, or give its type MarshalJSON and UnmarshalJSON", field.Name)
			}
		}
	default:
	}
	return nil
}

// encodesItself reports whether t has methods for both directions.
func encodesItself(t reflect.Type) bool {
	has := reflect.PointerTo(t).Implements
	return (has(reflect.TypeFor[json.Marshaler]()) || has(reflect.TypeFor[encoding.TextMarshaler]())) &&
		(has(reflect.TypeFor[json.Unmarshaler]()) || has(reflect.TypeFor[encoding.TextUnmarshaler]()))
}

// encoded reports whether encoding/json looks at a field.
func encoded(field reflect.StructField) bool {
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return field.Tag.Get("json") != "-" && (field.IsExported() || field.Anonymous && t.Kind() == reflect.Struct)
}

// holdsData reports whether a field that JSON skips would be missed. A lock is
// not, nor is the bookkeeping of a generated protocol buffer.
func holdsData(owner reflect.Type, field reflect.StructField) bool {
	_, generated := reflect.PointerTo(owner).MethodByName("ProtoReflect")
	lock := field.Type == reflect.TypeFor[sync.Mutex]() || field.Type == reflect.TypeFor[sync.RWMutex]()
	return !generated && !lock && owner.PkgPath() != "sync" && field.Tag.Get("json") != "-" && field.Name != "_" && field.Type.Size() > 0
}

// checkInterfaces holds what lies inside v's interfaces to the rules of shapeOf.
// v has been encoded, so it has no cycle.
func checkInterfaces(v reflect.Value) error {
	if !v.IsValid() {
		return nil
	}
	if s := shapeOf(v.Type()); s.err != nil || !s.dynamic {
		return s.err
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		return checkInterfaces(v.Elem())
	case reflect.Struct:
		for field, part := range v.Fields() {
			if !encoded(field) {
				continue
			}
			if err := checkInterfaces(part); err != nil {
				return err
			}
		}
	default:
		for _, part := range v.Seq2() {
			if err := checkInterfaces(part); err != nil {
				return err
			}
		}
	}
	return nil
}
