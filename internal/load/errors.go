package load

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNotFound is how a Go function says that an id has no value.
	ErrNotFound = errors.New("not found")
	// ErrOverloaded means that a load was not tried, because too many are waiting.
	ErrOverloaded = errors.New("too many loads are under way")
	// ErrIncomplete ends a listing that was read to its end while its pages shifted.
	// Every id that it gave is good, but others may exist, so it proves none gone.
	ErrIncomplete = errors.New("the listing changed while it was read, so it may have missed ids")
	// ErrTooLarge marks a value over MaxValueBytes.
	ErrTooLarge = fmt.Errorf("the value is over the limit of %d KB", MaxValueBytes>>10)
)

// Refusal is a failure that says something about the source as a whole.
type Refusal struct {
	Err error
	// Wait is how long the source asked to be left alone, or 0.
	Wait time.Duration
	// Throttled is set for a rate limit: the source works, and wants fewer calls.
	Throttled bool
	// Excused is set when the id is not at fault, as with a rate limit or a
	// refused login. The failure then uses none of its attempts.
	Excused bool
}

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Excuse marks err as no fault of the id's.
func Excuse(err error) error { return Refusal{Err: err, Excused: true} }

// Throttle marks err as a rate limit. wait is 0 if the source named no pause.
func Throttle(err error, wait time.Duration) error {
	if err == nil {
		err = errors.New("the source is throttling")
	}
	return Refusal{Err: err, Wait: wait, Throttled: true, Excused: true}
}

// RefusalOf returns the Refusal in err's chain, or the zero one.
func RefusalOf(err error) Refusal {
	r, _ := errors.AsType[Refusal](err)
	return r
}

// PanicError is the failure of a source that panicked.
type PanicError struct {
	Value string
	Stack []byte
}

func (e *PanicError) Error() string { return "panic: " + e.Value }
