// Package model tests the protocol by interleaving its real steps at random.
//
// Producers, workers and readers take turns, one store command at a time, on
// miniredis with a clock that the test moves. Any command may be lost, lose its
// reply, or arrive long after its sender gave up; processes die; entries and
// leases are evicted and expire. P1 to P4 are checked after every move, and a
// failure shrinks to a short trace.
//
//	go -C test test ./model -rapid.checks=20000 -rapid.seed=7
package model
