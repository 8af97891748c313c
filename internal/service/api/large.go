package api

import (
	"io"
	"net"
)

// largeBody is the body of a reply that does not fit fasthttp's write buffer,
// through which it would take three system calls. It takes one instead: the
// connection keeps back the head, and sends it along with the pieces.
type largeBody struct {
	net.Buffers
	conn *conn
}

// sendLarge makes the pieces the reply's body, without copying them.
func (x *exchange) sendLarge(pieces ...[]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	x.http.Response.SetBodyStream(&largeBody{pieces, x.conn}, size)
	x.http.Response.ImmediateHeaderFlush = true
	x.conn.keeping = true
}

// SupportsBodyWriteTo has fasthttp call WriteTo, and not Read.
func (*largeBody) SupportsBodyWriteTo() bool { return true }

// WriteTo writes past fasthttp's buffer, which is empty once the head is flushed.
func (b *largeBody) WriteTo(io.Writer) (int64, error) { return b.conn.writeKept(b.Buffers...) }

// Close sends the head if the body was not sent, as for a HEAD request.
func (b *largeBody) Close() error {
	_, err := b.conn.writeKept()
	return err
}

// Write sends p, or keeps it for writeKept.
func (c *conn) Write(p []byte) (int, error) {
	if !c.keeping {
		return c.Conn.Write(p)
	}
	c.kept = append(c.kept, p...)
	return len(p), nil
}

// writeKept stops keeping, and sends what was kept and then the pieces. It counts only their bytes.
func (c *conn) writeKept(pieces ...[]byte) (int64, error) {
	kept := c.kept
	if c.keeping, c.kept = false, nil; len(kept) == 0 && len(pieces) == 0 {
		return 0, nil
	}
	all := append(net.Buffers{kept}, pieces...)
	n, err := all.WriteTo(c.Conn)
	return max(n-int64(len(kept)), 0), err
}
