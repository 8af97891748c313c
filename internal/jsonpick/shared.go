package jsonpick

import (
	"fmt"
	"sync/atomic"
)

// A Stream may hold ownBytes. What all the process's Streams hold beyond that
// shares one bound, or hundreds of loads could each hold MaxHeld twice over.
const (
	ownBytes    = 2 * bufferSize
	sharedBytes = 8 * MaxHeld
)

// ErrCrowded means that other documents have taken the memory that this one
// needs. It does not wait for it: all of them might.
var ErrCrowded = fmt.Errorf("the replies being read hold %d MiB in large rows, or around their rows; check rows, or lower concurrency", sharedBytes>>20)

var shared atomic.Int64

// hold makes room for a buffer and an envelope of the given sizes.
func (s *Stream) hold(buffer, envelope int) error {
	more := int64(buffer+envelope-ownBytes) - s.borrowed
	if more <= 0 {
		return nil
	}
	if shared.Add(more) > sharedBytes {
		shared.Add(-more)
		return ErrCrowded
	}
	s.borrowed += more
	return nil
}

// letGo ends a Read. A Stream that waits for its next keeps nothing large alive.
func (s *Stream) letGo() {
	if s.borrowed > 0 {
		shared.Add(-s.borrowed)
		s.passed, s.borrowed = s.passed+int64(len(s.buffer)), 0
		s.buffer, s.envelope = nil, nil
		clear(s.Slots)
	}
}
