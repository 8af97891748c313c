// Package e2e tests recalc's promises from outside, on replicas of the real
// binary and real servers. It holds only tests.
//
// A scenario is written once. It runs with default settings on the topology that
// RECALC_TEST_TOPOLOGY names, and with short windows on every topology.
//
// Each test logs what it measured, on lines that hold "measured:". Counts are
// always held to their targets. Times get some slack and rates are only logged,
// so that a busy machine passes; the flag -exact holds both to the letter, with
// the default command deadline. matrix.sh repeats the tests on other servers.
package e2e
