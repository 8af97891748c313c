// Package embedded runs a Redis-compatible store inside this process, for the
// demo, for development and for tests.
//
// Keys expire as real time passes, to within a tick. The store listens on
// loopback only, and serves no connection that does not open with its random
// password, so other programs on the machine can neither read it nor crash it.
// Nothing is written to disk: the data ends with the process.
package embedded

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/recalc/recalc/internal/sleep"
)

const (
	// A tick visits every key, so ticks spread out from minTick to maxTick as
	// the store grows, to stay near a tenth of the time.
	minTick = 25 * time.Millisecond
	maxTick = 250 * time.Millisecond

	// A connection has this long, and this many bytes, to show the password.
	loginTimeout = 5 * time.Second
	loginBytes   = 512
)

// Server is a running embedded store.
type Server struct {
	redis    *miniredis.Miniredis
	listener net.Listener
	password string
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Start starts an empty store on a free loopback port.
func Start() (*Server, error) {
	s := &Server{redis: miniredis.NewMiniRedis(), password: rand.Text()}
	s.redis.RequireAuth(s.password)
	// Dial is how miniredis starts without a listener of its own.
	pipe, err := s.redis.Dial()
	if err != nil {
		return nil, fmt.Errorf("start the embedded store: %w", err)
	}
	pipe.Close()
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		s.redis.Close()
		return nil, fmt.Errorf("start the embedded store: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.accept(ctx) })
	s.running.Go(func() { s.passTime(ctx) })
	return s, nil
}

// URL is the store's address. It holds the password: keep it out of logs.
func (s *Server) URL() string {
	u := url.URL{Scheme: "redis", User: url.UserPassword("", s.password), Host: s.listener.Addr().String()}
	return u.String()
}

// Close drops every connection and the data, and returns once the store has
// stopped. It may be called more than once.
func (s *Server) Close() {
	s.stop()
	s.listener.Close()
	s.running.Wait()
	s.redis.Close()
}

// passTime makes TTLs run down, which miniredis leaves to its owner.
func (s *Server) passTime(ctx context.Context) {
	last, wait := time.Now(), minTick
	for sleep.For(ctx, wait); ctx.Err() == nil; sleep.For(ctx, wait) {
		now := time.Now()
		s.redis.FastForward(now.Sub(last))
		last, wait = now, min(max(10*time.Since(now), minTick), maxTick)
	}
}

func (s *Server) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if err == nil {
			s.running.Go(func() { s.admit(ctx, conn) })
		} else if sleep.For(ctx, minTick); ctx.Err() != nil { // Running out of descriptors passes.
			return
		}
	}
}

// admit hands conn to miniredis once it has shown the password. miniredis
// parses a command before it checks the login, and trusts what it parses: an
// empty array panics, and any stated length is allocated.
func (s *Server) admit(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { conn.Close() })

	reader := bufio.NewReaderSize(conn, loginBytes)
	for opening := []byte{}; !bytes.Contains(opening, []byte(s.password)); {
		var err error
		if opening, err = reader.Peek(len(opening) + 1); err != nil {
			return
		}
	}
	if keep() {
		s.redis.Server().ServeConn(peekedConn{conn, reader})
	}
}

// peekedConn is a connection whose first bytes are already in a buffer.
type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
