package reduce

import (
	"errors"
	"fmt"
	"sync/atomic"
)

const (
	// allowanceBlock digests are a load's own, and it borrows as many at a time.
	allowanceBlock = 10_000
	// sharedDigests lets any one load fill both its distinct fields and its row keys.
	sharedDigests = 2 * MaxDistinct
)

var (
	// ErrCrowded means that other loads hold the memory that this one needs.
	ErrCrowded = errors.New("has more values than there is room for beside the other loads; lower concurrency")

	errTooMany = fmt.Errorf("has over %d distinct values", MaxDistinct)

	borrowedDigests atomic.Int64
)

// Allowance bounds the digests that one load keeps, and those of all loads in the process.
type Allowance struct{ used, borrowed int64 }

// Take counts one more digest. Its error is the end of a sentence, whose subject
// the caller supplies.
func (a *Allowance) Take() error {
	switch {
	case a.used == MaxDistinct:
		return errTooMany
	case a.used < a.borrowed+allowanceBlock:
	case borrowedDigests.Add(allowanceBlock) > sharedDigests:
		borrowedDigests.Add(-allowanceBlock)
		return ErrCrowded
	default:
		a.borrowed += allowanceBlock
	}
	a.used++
	return nil
}

// Release ends the load.
func (a *Allowance) Release() {
	if a.borrowed > 0 {
		borrowedDigests.Add(-a.borrowed)
	}
	*a = Allowance{}
}
