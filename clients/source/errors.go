package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/reduce"
)

// errAbsent ends a read whose first reply has a status of absent_on.
var errAbsent = errors.New("absent")

// statusError is a reply whose status is not a success.
type statusError int

func (e statusError) Error() string {
	message := fmt.Sprintf("the source answered %d %s", int(e), http.StatusText(int(e)))
	if e == http.StatusUnauthorized {
		return message + "; check auth"
	}
	return message
}

// excuseCrowding excuses a load for which other loads left no memory.
func excuseCrowding(err error) error {
	if errors.Is(err, jsonpick.ErrCrowded) || errors.Is(err, reduce.ErrCrowded) {
		return load.Excuse(err)
	}
	return err
}

// timeoutError is a request that outlasted the endpoint's timeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no whole reply within the timeout of %s", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }
