package api

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// errHungUp ends a request whose caller has gone.
var errHungUp = errors.New("the caller hung up")

// patience is a request's context. It ends when the caller hangs up, after
// workLimit, or when the server stops waiting for it.
//
// Noticing a hang-up takes a goroutine and a system call, which would be a large
// part of a cached read. So nothing is watched until somebody waits, by calling
// Done. That is also the moment at which a read stops being cheap, so it is
// where the reads that wait for a source are counted and refused.
type patience struct {
	context.Context // the server's
	conn            *conn
	// room, if set, bounds the requests that wait.
	room *budget

	once    sync.Once
	waiting atomic.Pointer[wait]
}

type wait struct {
	ctx context.Context
	end func()
}

func (p *patience) Done() <-chan struct{} {
	p.once.Do(p.startWaiting)
	return p.current().Done()
}

func (p *patience) Err() error { return p.current().Err() }

// why says what ended the request.
func (p *patience) why() error { return context.Cause(p.current()) }

func (p *patience) current() context.Context {
	if w := p.waiting.Load(); w != nil {
		return w.ctx
	}
	return p.Context
}

func (p *patience) startWaiting() {
	ctx, cancel := context.WithCancelCause(p.Context)
	if p.room != nil && !p.room.take(1) {
		cancel(errOverloaded)
		p.waiting.Store(&wait{ctx, func() {}})
		return
	}
	ctx, stopTimer := context.WithTimeoutCause(ctx, workLimit, errTooSlow)
	stopWatching := p.conn.onHangUp(func() { cancel(errHungUp) })
	p.waiting.Store(&wait{ctx, func() {
		stopWatching()
		stopTimer()
		cancel(nil)
		p.room.give(1)
	}})
}

// end gives the connection back. The context may live on in a load that others share.
func (p *patience) end() {
	p.once.Do(func() {})
	if w := p.waiting.Load(); w != nil {
		w.end()
	}
}
