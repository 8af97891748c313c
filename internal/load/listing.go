package load

import "errors"

// ErrIncomplete ends a listing that was read to its end while its pages shifted.
// Every id that it gave is good, but others may exist, so it proves none gone.
var ErrIncomplete = errors.New("the listing changed while it was read, so it may have missed ids")
