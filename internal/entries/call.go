package entries

import (
	"context"
	"fmt"
	"time"

	"github.com/recalc/recalc/internal/load"
)

// overrun is how long past its timeout a source has to return its own error.
const overrun = 50 * time.Millisecond

// call is a call of a source for readers, during which its leases are renewed.
type call struct {
	// ctx ends when the source returns or its time is up.
	ctx     context.Context
	loaded  chan []load.Result
	ids     int
	timeout time.Duration
}

func (e *Entries) startCall(ctx context.Context, source load.Source, leases []Lease) call {
	ids := make([]string, len(leases))
	for i, l := range leases {
		ids[i] = l.ID
	}
	ctx, cancel := context.WithTimeout(ctx, e.cfg.LoadTimeout)
	c := call{ctx, make(chan []load.Result, 1), len(ids), e.cfg.LoadTimeout}
	go func() {
		defer cancel()
		defer e.KeepAlive(ctx, leases)()
		c.loaded <- load.Call(ctx, source, ids)
	}()
	return c
}

// wait returns the results, at the timeout even if the source does not return.
func (c call) wait() []load.Result {
	if <-c.ctx.Done(); len(c.loaded) > 0 {
		return <-c.loaded
	}
	select {
	case results := <-c.loaded:
		return results
	case <-time.After(overrun):
		return load.Failed(c.ids, fmt.Errorf("the source ignored its timeout of %s: %w", c.timeout, context.DeadlineExceeded))
	}
}
