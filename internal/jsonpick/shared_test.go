package jsonpick

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLargeRowsShareOneBound(t *testing.T) {
	read := func(size int, each func(*Scanner) error) error {
		_, _, err := new(Picker).NewStream("").Read(strings.NewReader(`["`+strings.Repeat("a", size)+`"]`), each)
		return err
	}
	ignore := func(*Scanner) error { return nil }
	// Each row is held while the next is read.
	held := 0
	var nest func(*Scanner) error
	nest = func(*Scanner) error {
		held++
		require.NoError(t, read(1000, ignore), "a small row needs no share")
		return read(MaxHeld*3/4, nest)
	}

	require.ErrorIs(t, read(MaxHeld*3/4, nest), ErrCrowded)
	require.Equal(t, sharedBytes/MaxHeld, held)
	require.Zero(t, shared.Load())
}
