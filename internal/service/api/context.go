package api

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// errHungUp ends a request whose caller has gone.
var errHungUp = errors.New("the caller hung up")

// requestContext is a request's context. It ends when the caller hangs up, after
// workLimit, or when the server stops waiting for it.
//
// Noticing a hang-up takes a goroutine and a system call, which would be a large
// part of a cached read. So nothing is watched until somebody waits, by calling
// Done. That is also the moment at which a read stops being cheap, so it is
// where the reads that wait for a source are counted and refused.
type requestContext struct {
	context.Context // the server's
	conn            *conn
	// waiters, if set, bounds the requests that wait.
	waiters *budget

	once    sync.Once
	waiting atomic.Pointer[wait]
}

type wait struct {
	ctx context.Context
	end func()
}

func (c *requestContext) Done() <-chan struct{} {
	c.once.Do(c.startWaiting)
	return c.current().Done()
}

func (c *requestContext) Err() error { return c.current().Err() }

// cause says what ended the request.
func (c *requestContext) cause() error { return context.Cause(c.current()) }

func (c *requestContext) current() context.Context {
	if w := c.waiting.Load(); w != nil {
		return w.ctx
	}
	return c.Context
}

func (c *requestContext) startWaiting() {
	ctx, cancel := context.WithCancelCause(c.Context)
	if c.waiters != nil && !c.waiters.take(1) {
		cancel(errOverloaded)
		c.waiting.Store(&wait{ctx, func() {}})
		return
	}
	ctx, stopTimer := context.WithTimeoutCause(ctx, workLimit, errTooSlow)
	stopWatching := c.conn.onHangUp(func() { cancel(errHungUp) })
	c.waiting.Store(&wait{ctx, func() {
		stopWatching()
		stopTimer()
		cancel(nil)
		c.waiters.give(1)
	}})
}

// end gives the connection back. The context may live on in a load that others share.
func (c *requestContext) end() {
	c.once.Do(func() {})
	if w := c.waiting.Load(); w != nil {
		w.end()
	}
}
