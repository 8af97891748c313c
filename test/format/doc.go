// Package format holds the tests of what recalc keeps in the store, which
// docs/storage.md describes. testdata has a fixture of each format that a
// release has written, as plain commands.
package format
