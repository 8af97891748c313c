package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

// dial opens a connection to a sentinel or a data server.
func (s *Store) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if s.opts.TLSConfig == nil {
		return s.dialTCP(ctx, network, addr)
	}
	name, other := s.serverNames(addr)
	conn, err := s.dialTLS(ctx, network, addr, name)
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok && wrong.Certificate.VerifyHostname(other) == nil {
		s.certifiedAs.Store(addr, other)
		return s.dialTLS(ctx, network, addr, other)
	}
	return conn, err
}

// serverNames returns the names for which the node at addr may be certified, the
// likelier first. A node has a certificate of its own, or shares that of the
// URL's host, as do the nodes of a managed cluster that are known by address.
func (s *Store) serverNames(addr string) (first, second string) {
	if s.cfg.TLS != nil && s.cfg.TLS.ServerName != "" {
		return s.cfg.TLS.ServerName, s.cfg.TLS.ServerName
	}
	own, _, _ := net.SplitHostPort(addr)
	shared, _, _ := net.SplitHostPort(s.opts.Addrs[0])
	if last, known := s.certifiedAs.Load(addr); last == shared || !known && net.ParseIP(own) != nil {
		return shared, own
	}
	return own, shared
}

func (s *Store) dialTCP(ctx context.Context, network, addr string) (net.Conn, error) {
	began := time.Now()
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	s.noteReply(began)
	s.connections.Add(1)
	return &timedConn{TCPConn: conn.(*net.TCPConn), store: s}, nil
}

// Connections counts the connections made so far. While it stays the same, no
// reply has come from a server that has restarted or taken another's place.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Connections() uint64 { return s.connections.Load() }

func (s *Store) dialTLS(ctx context.Context, network, addr, serverName string) (net.Conn, error) {
	socket, err := s.dialTCP(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	cfg := s.opts.TLSConfig.Clone()
	cfg.ServerName = serverName
	conn := tls.Client(socket, cfg)
	if err := conn.HandshakeContext(ctx); err != nil {
		socket.Close()
		if errors.Is(err, context.DeadlineExceeded) { // A server without TLS waits for the rest of a command.
			err = fmt.Errorf("no answer to the TLS handshake; if the server has no TLS, use redis:// in the URL: %w", err)
		}
		return nil, err
	}
	return tlsConn{conn}, nil
}

// timedConn tells the Store how long the server takes to answer.
type timedConn struct {
	*net.TCPConn
	store *Store
}

func (c *timedConn) Read(p []byte) (int, error) {
	began := time.Now()
	n, err := c.TCPConn.Read(p)
	if n > 0 {
		c.store.noteReply(began)
	}
	return n, err
}

// tlsConn shows its socket, so that go-redis checks that the server has not
// closed an idle connection before it sends a command there. It does not look
// inside a bare tls.Conn, and a command that was sent cannot be sent again.
type tlsConn struct{ *tls.Conn }

func (c tlsConn) SyscallConn() (syscall.RawConn, error) {
	return c.NetConn().(syscall.Conn).SyscallConn()
}
