package api

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/recalc/recalc/internal/telemetry"
)

// phase is what a connection is doing. In every phase but working, the server
// is waiting for the client.
type phase int64

const (
	opened      phase = iota // nothing has arrived yet
	idle                     // between requests
	head                     // a request's headers are arriving
	payload                  // its body is arriving
	working                  // the handler has all it needs
	sending                  // the reply is going out
	interrupted              // working, but told to give up
	phaseBits   = 3
)

var epoch = time.Now()

// clock is monotonic time, in a form that fits an atomic.
func clock() time.Duration { return time.Since(epoch) }

// conn is a connection that knows its phase. With that, one watchdog enforces
// every time limit, where net/http would reset several timers per request. The
// methods that a handler calls accept a nil conn, as under another server.
type conn struct {
	net.Conn
	all *connections
	// state packs the time at which the phase began with the phase.
	state atomic.Int64
	// cancel ends the context of the connection's requests. It is set before any is read.
	cancel context.CancelCauseFunc
	// lines counts the newlines of the head that is arriving.
	lines atomic.Int32
}

type connKey struct{}

func connIn(ctx context.Context) *conn {
	c, _ := ctx.Value(connKey{}).(*conn)
	return c
}

func pack(p phase) int64 { return int64(clock()/time.Microsecond)<<phaseBits | int64(p) }

func unpack(state int64) (p phase, since time.Duration) {
	return phase(state & (1<<phaseBits - 1)), time.Duration(state>>phaseBits) * time.Microsecond
}

// enter starts a phase and returns the one before.
func (c *conn) enter(p phase) (before phase) {
	if c != nil {
		before, _ = unpack(c.state.Swap(pack(p)))
	}
	return before
}

func (c *conn) headRead(hasBody bool) {
	if hasBody {
		c.enter(payload)
	} else {
		c.enter(working)
	}
}

// replying reports whether the request was interrupted. The connection must then
// close after the reply, since its context has ended for later requests too.
func (c *conn) replying() bool { return c.enter(sending) == interrupted }

// interrupt tells the handler to give up, unless it has moved on from state.
func (c *conn) interrupt(state int64, why *refusal) {
	if c.state.CompareAndSwap(state, pack(interrupted)) {
		c.cancel(why)
	}
}

var errTooManyHeaders = errors.New("too many header lines")

// Read notices a request's first bytes. It also bounds the number of headers,
// since each costs far more memory than its few bytes.
func (c *conn) Read(p []byte) (int, error) {
	now, _ := unpack(c.state.Load())
	if now == head && c.lines.Load() > maxHeaderLines {
		return 0, errTooManyHeaders
	}
	n, err := c.Conn.Read(p)
	if n > 0 && now <= head {
		if now != head {
			c.enter(head)
			c.lines.Store(0)
		}
		c.lines.Add(int32(bytes.Count(p[:n], []byte("\n"))))
	}
	return n, err
}

// CloseWrite lets net/http deliver a refusal before it drops an unread body.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.all.forget(c)
	return c.Conn.Close()
}

// connections is a listener that bounds what it has accepted. At the bound it
// closes the connection that has kept it waiting longest. Refusing the newest
// instead would let slow clients lock everyone else out.
type connections struct {
	net.Listener
	metrics *telemetry.Metrics
	most    int
	// The time limits of a transfer in either direction, of a handler, and between requests.
	transfer, work, idle time.Duration

	mu   sync.Mutex
	open map[*conn]struct{}
}

func newConnections(m *telemetry.Metrics) *connections {
	return &connections{metrics: m, most: maxConnections, transfer: transferLimit, work: workLimit, idle: idleLimit, open: map[*conn]struct{}{}}
}

func (l *connections) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	for errors.Is(err, syscall.EMFILE) && l.shed() { // the process's own limit is the lower one
		raw, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, all: l}
	c.enter(opened)
	l.mu.Lock()
	l.open[c] = struct{}{}
	over := len(l.open) > l.most
	l.metrics.Connections.Inc()
	l.mu.Unlock()
	if over {
		l.shed()
	}
	return c, nil
}

func (l *connections) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.open[c]; ok {
		delete(l.open, c)
		l.metrics.Connections.Dec()
	}
}

// each calls f with every open connection and its state. f must not close one.
func (l *connections) each(f func(c *conn, state int64)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		f(c, c.state.Load())
	}
}

// shed closes the connection that has kept the server waiting longest, if there is one.
func (l *connections) shed() bool {
	var slowest *conn
	var earliest time.Duration
	l.each(func(c *conn, state int64) {
		if p, since := unpack(state); p != working && p != interrupted && (slowest == nil || since < earliest) {
			slowest, earliest = c, since
		}
	})
	if slowest == nil {
		return false
	}
	l.metrics.ConnectionsShed.Inc()
	slowest.Close()
	return true
}

// watch enforces the time limits until ctx ends.
func (l *connections) watch(ctx context.Context) {
	tick := time.NewTicker(l.transfer / 15)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		var late []*conn
		now := clock()
		l.each(func(c *conn, state int64) {
			switch p, since := unpack(state); {
			case p == working && now-since > l.work:
				c.interrupt(state, errTooSlow)
			case p == idle && now-since > l.idle, p != idle && p != working && now-since > l.transfer:
				late = append(late, c)
			}
		})
		for _, c := range late {
			c.Close()
		}
	}
}
