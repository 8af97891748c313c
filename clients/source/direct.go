package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// direct makes GET requests to one origin in plain HTTP/1.1, on the caller's
// goroutine. http.Transport passes each through two more, which on a near source
// costs more than reading the reply does.
type direct struct {
	address string

	mu     sync.Mutex
	idle   []*connection // the latest last
	expiry *time.Timer   // nil while none is idle
}

type connection struct {
	net.Conn
	limit     io.LimitedReader // bounds a reply's head
	reader    *bufio.Reader
	request   []byte
	idleSince time.Time
}

// newDirect returns nil unless r can do without TLS, a proxy and IDNA.
func newDirect(r *http.Request) *direct {
	proxy, err := http.ProxyFromEnvironment(r)
	if r.URL.Scheme != "http" || proxy != nil || err != nil || !httpguts.ValidHostHeader(r.URL.Host) {
		return nil
	}
	return &direct{address: net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80"))}
}

func (d *direct) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	if c := d.take(); c != nil {
		// The server may have closed it while it was idle, perhaps with a last 408.
		resp, answered, err := d.exchange(c, r)
		if err == nil && resp.StatusCode == http.StatusRequestTimeout {
			resp.Body.Close()
		} else if answered || ctx.Err() != nil {
			return resp, err
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	c := &connection{Conn: conn, limit: io.LimitedReader{R: conn}}
	c.reader = bufio.NewReaderSize(&c.limit, 8<<10)
	resp, _, err := d.exchange(c, r)
	return resp, err
}

func (d *direct) exchange(c *connection, r *http.Request) (resp *http.Response, answered bool, err error) {
	ctx := r.Context()
	stop := context.AfterFunc(ctx, func() { c.Close() })
	c.limit.N = maxHeaderBytes
	if err = c.write(r); err == nil {
		_, err = c.reader.Peek(1)
	}
	for answered = err == nil; err == nil && (resp == nil || resp.StatusCode < http.StatusOK); {
		resp, err = http.ReadResponse(c.reader, r)
	}
	if err != nil {
		stop()
		c.Close()
		if errors.Is(err, io.EOF) {
			err = errors.New("the source closed the connection without a reply")
		}
		return nil, answered, cmp.Or(ctx.Err(), err)
	}
	c.limit.N = math.MaxInt64
	resp.Body = &directBody{Reader: resp.Body, ctx: ctx, owner: d, conn: c, stop: stop, reusable: !resp.Close}
	return resp, true, nil
}

func (c *connection) write(r *http.Request) error {
	b := append(append(c.request[:0], "GET "...), r.URL.RequestURI()...)
	b = append(append(b, " HTTP/1.1\r\nHost: "...), cmp.Or(r.Host, r.URL.Host)...)
	for name, values := range r.Header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return errors.New("the header " + name + " holds a line break or a control character")
			}
			if name != "Host" {
				b = append(append(append(append(b, "\r\n"...), name...), ": "...), value...)
			}
		}
	}
	c.request = append(b, "\r\n\r\n"...)
	_, err := c.Write(c.request)
	return err
}

// directBody gives its connection back if the reply was read to its end, and nothing follows.
type directBody struct {
	io.Reader
	ctx             context.Context
	owner           *direct
	conn            *connection
	stop            func() bool
	reusable, ended bool
}

func (b *directBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.ended = errors.Is(err, io.EOF); err != nil && !b.ended {
		err = cmp.Or(b.ctx.Err(), err)
	}
	return n, err
}

func (b *directBody) Close() error {
	switch c := b.conn; {
	case c == nil:
	case b.stop() && b.reusable && b.ended && c.reader.Buffered() == 0:
		b.owner.keep(c)
	default:
		c.Close()
	}
	b.conn = nil
	return nil
}

func (d *direct) take() (c *connection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.idle) - 1; last >= 0 {
		c, d.idle[last], d.idle = d.idle[last], nil, d.idle[:last]
	}
	return c
}

func (d *direct) keep(c *connection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	c.idleSince, d.idle = time.Now(), append(d.idle, c)
	if d.expiry == nil {
		d.expiry = time.AfterFunc(idleTimeout, func() { d.closeIdle(idleTimeout) })
	}
}

// closeIdle closes the connections that have been idle for age or longer.
func (d *direct) closeIdle(age time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.idle) > 0 && time.Since(d.idle[0].idleSince) >= age {
		d.idle[0].Close()
		d.idle = slices.Delete(d.idle, 0, 1)
	}
	if len(d.idle) > 0 {
		d.expiry.Reset(idleTimeout - time.Since(d.idle[0].idleSince))
	} else if d.expiry != nil {
		d.expiry.Stop()
		d.expiry = nil
	}
}
