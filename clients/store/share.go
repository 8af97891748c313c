package store

import "sync"

// shares holds what the users of one Store have in common.
type shares struct {
	mu    sync.Mutex
	byKey map[any]*share
}

type share struct {
	value any
	stop  func()
	users int
}

// Share returns the value that s keeps under key, which start makes for its first
// user. Each user calls leave once. The last of those calls also calls stop.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Share[K comparable, V any](key K, start func() (value V, stop func())) (value V, leave func()) {
	s.shares.mu.Lock()
	defer s.shares.mu.Unlock()
	sh := s.shares.byKey[key]
	if sh == nil {
		sh = &share{}
		sh.value, sh.stop = start()
		s.shares.byKey[key] = sh
	}
	sh.users++
	return sh.value.(V), func() {
		s.shares.mu.Lock()
		sh.users--
		last := sh.users == 0
		if last {
			delete(s.shares.byKey, key)
		}
		s.shares.mu.Unlock()
		if last {
			sh.stop()
		}
	}
}
