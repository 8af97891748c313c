// Package overload holds the tests that give the real binary too much, or the
// wrong thing. Each checks that memory stays bounded, that refusals are clear,
// and that the replica recovers by itself. Times are logged and never asserted:
//
//	go -C test test ./overload -v
package overload
