package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/recalc/recalc/aggregate"
	"github.com/recalc/recalc/internal/jsonpick"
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

// excused is a failure that is not the fault of the id. It is a worker.Blameless.
type excused struct {
	error
	wait      time.Duration
	throttled bool
}

func (e excused) Unwrap() error { return e.error }

// Blameless says how long to leave the source alone, and whether it is
// throttling rather than failing.
func (e excused) Blameless() (wait time.Duration, throttled bool) { return e.wait, e.throttled }

// excuseCrowding excuses a load for which other loads left no memory.
func excuseCrowding(err error) error {
	if errors.Is(err, jsonpick.ErrCrowded) || errors.Is(err, aggregate.ErrCrowded) {
		return excused{error: err}
	}
	return err
}

// timeoutError is a request that outlasted the endpoint's timeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no whole reply within the timeout of %s", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }
