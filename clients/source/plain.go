package source

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"

	"github.com/valyala/fasthttp"
)

// maxPlainHeaderBytes is the size of fasthttp's read buffer, which must hold a reply's headers.
const maxPlainHeaderBytes = 64 << 10

// plainTransport sends plain HTTP to one server through fasthttp, which takes
// much less CPU for a call than net/http.
//
// fasthttp knows no context, and does not tell which connection a call is on. So
// each call borrows a client with one connection, and cancels by closing that.
type plainTransport struct {
	address string

	mu   sync.Mutex
	idle []*plainClient // the last was used most recently
}

// plainFor returns a transport for u's origin, or nil if that needs TLS or a proxy.
func plainFor(u *url.URL) *plainTransport {
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u}); u.Scheme != "http" || proxy != nil || err != nil {
		return nil
	}
	if u.Port() == "" {
		return &plainTransport{address: net.JoinHostPort(u.Hostname(), "80")}
	}
	return &plainTransport{address: u.Host}
}

// plainClient makes one call at a time.
type plainClient struct {
	client   fasthttp.HostClient
	request  fasthttp.Request
	response fasthttp.Response
	owner    *plainTransport

	ctx    context.Context //nolint:containedctx // fasthttp passes none to dial
	stop   func() bool     // stops watching ctx
	dialed bool            // during this call

	mu   sync.Mutex
	conn net.Conn
}

func (t *plainTransport) borrow() *plainClient {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := len(t.idle) - 1; n >= 0 {
		c := t.idle[n]
		t.idle = t.idle[:n]
		return c
	}
	c := &plainClient{owner: t}
	c.client = fasthttp.HostClient{
		Addr: t.address, Dial: c.dial, MaxIdleConnDuration: idleTimeout, ReadBufferSize: maxPlainHeaderBytes,
		StreamResponseBody: true, DisablePathNormalizing: true, SecureErrorLogMessage: true, MaxIdemponentCallAttempts: 1,
	}
	return c
}

// CloseIdleConnections closes the connections that no call is using.
func (t *plainTransport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.idle {
		c.client.CloseIdleConnections()
	}
}

func (t *plainTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	c := t.borrow()
	c.ctx, c.dialed = r.Context(), false
	c.stop = context.AfterFunc(c.ctx, c.hangUp)
	if err := c.do(r); err != nil {
		err = c.cause(err)
		_ = c.Close()
		return nil, err
	}
	reply := &http.Response{StatusCode: c.response.StatusCode(), Header: http.Header{}, Body: &plainBody{c}, Request: r}
	for name, value := range c.response.Header.All() {
		reply.Header[string(name)] = append(reply.Header[string(name)], string(value))
	}
	return reply, nil
}

func (c *plainClient) do(r *http.Request) error {
	c.request.Reset()
	c.request.Header.SetMethod(r.Method)
	c.request.SetRequestURI("http://" + r.URL.Host + r.URL.RequestURI())
	c.request.UseHostHeader = r.Host != ""
	for name, values := range r.Header {
		for _, value := range values {
			c.request.Header.Add(name, value)
		}
	}
	if r.Body != nil {
		if _, err := io.Copy(c.request.BodyWriter(), r.Body); err != nil {
			return err
		}
	}
	err := c.client.Do(&c.request, &c.response)
	// A server that ends an idle connection closes it, and may first write a 408.
	closed := errors.Is(err, fasthttp.ErrConnectionClosed) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, net.ErrClosed)
	if !c.dialed && c.ctx.Err() == nil && (closed || (err == nil && c.response.StatusCode() == http.StatusRequestTimeout)) {
		c.response.SetConnectionClose()
		_ = c.response.CloseBodyStream()
		c.client.CloseIdleConnections()
		err = c.client.Do(&c.request, &c.response)
	}
	return err
}

func (c *plainClient) dial(address string) (net.Conn, error) {
	conn, err := dialer.DialContext(c.ctx, "tcp", address)
	c.mu.Lock()
	c.conn, c.dialed = conn, true
	c.mu.Unlock()
	if c.ctx.Err() != nil {
		c.hangUp()
	}
	return conn, err
}

func (c *plainClient) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.Close()
	}
}

// cause returns the context's error in place of the one that hanging up caused,
// and never a part of the reply, which fasthttp's errors may quote.
func (c *plainClient) cause(err error) error {
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case network || errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case errors.Is(err, fasthttp.ErrConnectionClosed):
		return errors.New("the source closed the connection without a reply")
	case strings.Contains(err.Error(), "small read buffer"):
		return errors.New("the reply's headers are over 64 KiB")
	}
	return errMalformed
}

// Close ends the call. fasthttp keeps the connection only if the body was read to its end.
func (c *plainClient) Close() error {
	err := c.response.CloseBodyStream()
	if !c.stop() { // hangUp may not have run yet, and must not meet the next call.
		c.client.CloseIdleConnections()
		return err
	}
	c.ctx = nil
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.owner.idle = append(c.owner.idle, c)
	return err
}

// plainBody is a reply's body. Once it is closed, its client belongs to another call.
type plainBody struct{ call *plainClient }

func (b *plainBody) Read(into []byte) (int, error) {
	if b.call == nil || b.call.response.BodyStream() == nil {
		return 0, io.EOF
	}
	n, err := b.call.response.BodyStream().Read(into)
	if err != nil && err != io.EOF { //nolint:errorlint // A reader's end is io.EOF itself.
		err = b.call.cause(err)
	}
	return n, err
}

func (b *plainBody) Close() error {
	call := b.call
	if b.call = nil; call == nil {
		return nil
	}
	return call.Close()
}
