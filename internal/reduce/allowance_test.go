package reduce

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLoadsShareOneBoundOnDigests(t *testing.T) {
	exhaust := func(a *Allowance) (err error) {
		t.Cleanup(a.Release)
		for err == nil {
			err = a.Take()
		}
		return err
	}
	var first, second, third, small Allowance
	require.ErrorIs(t, exhaust(&first), errTooMany)
	require.ErrorIs(t, exhaust(&second), errTooMany)
	require.ErrorIs(t, exhaust(&third), ErrCrowded)
	require.NoError(t, small.Take())
	first.Release()
	require.NoError(t, third.Take())
}
