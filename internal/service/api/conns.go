package api

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/recalc/recalc/internal/service/telemetry"
	"github.com/recalc/recalc/internal/sleep"
)

// fileShortage is how long the bound stays lowered after the process ran out of
// files. If they are still short then, the next failure lowers it again.
const fileShortage = 10 * time.Second

// connections bounds the open connections. At the bound it closes the one that
// has kept the server waiting longest. Refusing the newest instead would let
// slow clients lock everyone else out.
type connections struct {
	metrics *telemetry.Metrics
	most    int
	// lowered takes the place of most until loweredUntil. Only accept uses them.
	lowered      int
	loweredUntil time.Duration
	// The time limits of a transfer in either direction, and between requests.
	transfer, idle time.Duration

	mu   sync.Mutex
	open map[*conn]struct{}
}

func newConnections(m *telemetry.Metrics) *connections {
	return &connections{metrics: m, most: maxConnections, transfer: transferLimit, idle: idleLimit, open: map[*conn]struct{}{}}
}

// accept returns the next connection. Its user calls forget when it has ended.
func (l *connections) accept(ln net.Listener) (*conn, error) {
	raw, err := ln.Accept()
	for errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		if errors.Is(err, syscall.EMFILE) {
			// The process's limit on open files is the lower one, and the store and the sources need some too.
			l.lowered, l.loweredUntil = min(l.bound(), max(l.count()*3/4, fewestConnections)), clock()+fileShortage
		}
		if !l.shed() {
			time.Sleep(10 * time.Millisecond)
		}
		l.trim()
		raw, err = ln.Accept()
	}
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw}
	c.enter(opened)
	l.mu.Lock()
	l.open[c] = struct{}{}
	l.metrics.Connections.Inc()
	l.mu.Unlock()
	l.trim()
	return c, nil
}

func (l *connections) bound() int {
	if l.lowered > 0 && clock() < l.loweredUntil {
		return l.lowered
	}
	return l.most
}

func (l *connections) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open)
}

// trim sheds connections down to the bound, as far as it can.
func (l *connections) trim() {
	for l.count() > l.bound() && l.shed() {
	}
}

func (l *connections) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.open[c]; ok {
		delete(l.open, c)
		l.metrics.Connections.Dec()
	}
}

// each calls f with every open connection, its phase and when that began.
func (l *connections) each(f func(c *conn, p phase, since time.Duration)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		p, since := c.phase()
		f(c, p, since)
	}
}

// shed closes the connection that has kept the server waiting longest, if there is one.
func (l *connections) shed() bool {
	var slowest *conn
	var earliest time.Duration
	l.each(func(c *conn, p phase, since time.Duration) {
		if p != working && (slowest == nil || since < earliest) {
			slowest, earliest = c, since
		}
	})
	if slowest == nil {
		return false
	}
	l.metrics.ConnectionsShed.Inc()
	l.forget(slowest)
	slowest.abort()
	return true
}

// watch enforces the time limits until ctx ends.
func (l *connections) watch(ctx context.Context) {
	for range sleep.Ticks(ctx, l.transfer/15) {
		now := clock()
		l.each(func(c *conn, p phase, since time.Duration) {
			if p == idle && now-since > l.idle || p != idle && p != working && now-since > l.transfer {
				c.abort()
			}
		})
	}
}

// await returns at deadline, or once no request is in a phase that began before began.
func (l *connections) await(began, deadline time.Duration) {
	for ; clock() < deadline; time.Sleep(5 * time.Millisecond) {
		busy := false
		l.each(func(_ *conn, p phase, since time.Duration) {
			silent := p == idle || p == opened && clock()-since > closeWait
			busy = busy || !silent && since <= began
		})
		if !busy {
			return
		}
	}
}
