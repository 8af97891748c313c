package api

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// phase is what a connection is doing. In every phase but working, the server
// is waiting for the client.
type phase int64

const (
	opened    phase = iota // nothing has arrived yet
	idle                   // between requests
	receiving              // a request is arriving
	working                // the handler has all it needs
	sending                // the reply is going out
	phaseBits = 3
)

var epoch = time.Now()

// clock is monotonic time, in a form that fits an atomic.
func clock() time.Duration { return time.Since(epoch) }

// conn is a connection that knows its phase. With that, one watchdog enforces
// every time limit, and a request sets no timer.
type conn struct {
	net.Conn
	// state packs the time at which the phase began with the phase.
	state atomic.Int64

	// The rest belongs to the goroutine that serves the connection.

	// token is the last one verified here, kept to save copying it again.
	token string
	// held is what the reply that is going out takes of limits.replyBytes.
	held int
	// early has been taken from the socket, and is what Read returns next.
	early []byte
	// While keeping is set, writes go to kept; see largeBody.
	keeping bool
	kept    []byte
}

func (c *conn) enter(p phase) {
	c.state.Store(int64(clock()/time.Microsecond)<<phaseBits | int64(p))
}

func (c *conn) phase() (p phase, since time.Duration) {
	state := c.state.Load()
	return phase(state & (1<<phaseBits - 1)), time.Duration(state>>phaseBits) * time.Microsecond
}

// Read passes on text with very many lines in small parts. fasthttp parses whatever
// one read brings of an unfinished head, and keeps the result while it waits for the
// rest; a full buffer of empty headers would grow to twenty times its size.
func (c *conn) Read(p []byte) (int, error) {
	if len(c.early) > 0 {
		n := copy(p[:min(len(p), smallRead)], c.early)
		if c.early = c.early[n:]; len(c.early) == 0 {
			c.early = nil
		}
		return n, nil
	}
	n, err := c.Conn.Read(p[:min(len(p), maxHeaderBytes)])
	if n > smallRead && hasTooManyLines(p[:n]) {
		c.early, n = bytes.Clone(p[smallRead:n]), smallRead
	}
	return n, err
}

// onHangUp calls gone if the client closes the connection before stop is
// called. Until then nothing else may read from it.
func (c *conn) onHangUp(gone func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		next := make([]byte, 1)
		n, err := c.Conn.Read(next)
		c.early = append(c.early, next[:n]...)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
	}()
	return func() { // on a closed connection the deadlines fail, and so has the read
		_ = c.SetReadDeadline(epoch)
		<-done
		_ = c.SetReadDeadline(time.Time{})
	}
}

// Close lets the client read a last reply first. Closing a socket with unread
// input, such as a refused body, would reset it and lose the refusal.
func (c *conn) Close() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		if p, _ := c.phase(); p == sending && tcp.CloseWrite() == nil && tcp.SetReadDeadline(time.Now().Add(closeWait)) == nil {
			_, _ = io.Copy(io.Discard, tcp)
		}
	}
	return c.Conn.Close()
}

// abort closes the connection at once. Any goroutine may call it.
func (c *conn) abort() { c.Conn.Close() }
