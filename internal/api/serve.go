package api

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// lastWords is how long a stopping server waits for a request from a connection
// that has just opened, and for interrupted handlers to send their 503.
const lastWords = 300 * time.Millisecond

// Serve answers requests on ln until ctx ends. It then stops within about grace:
//
//  1. /ready fails, and connections close after their current request. New ones
//     are still served, since a load balancer learns of the stop late.
//  2. Once the requests that were under way have finished, the listener closes.
//  3. Requests that outlast grace get a 503.
func (s *Server) Serve(ctx context.Context, ln net.Listener, grace time.Duration) error {
	s.conns.Listener = ln
	server := &http.Server{
		Handler:        s,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelError),
		ConnContext: func(ctx context.Context, accepted net.Conn) context.Context {
			c := accepted.(*conn)
			ctx, c.cancel = context.WithCancelCause(ctx)
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateIdle {
				c.(*conn).enter(idle)
			}
		},
		DisableGeneralOptionsHandler: true,
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer server.Close()
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	running.Go(func() { s.conns.watch(watching) })
	failed := make(chan error, 1)
	running.Go(func() { failed <- server.Serve(s.conns) })

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopped := clock()
	s.stopping.Store(true)
	server.SetKeepAlivesEnabled(false)
	s.conns.await(stopped, stopped+grace)
	ln.Close()
	s.conns.await(stopped+grace, stopped+grace)
	s.conns.each(func(c *conn, state int64) {
		if p, _ := unpack(state); p == working {
			c.interrupt(state, errStopping)
		}
	})
	s.conns.await(clock()+lastWords, clock()+lastWords)
	return nil
}

// await returns at deadline, or once no request is in a phase that began before began.
func (l *connections) await(began, deadline time.Duration) {
	for ; clock() < deadline; time.Sleep(5 * time.Millisecond) {
		busy := false
		l.each(func(_ *conn, state int64) {
			p, since := unpack(state)
			silent := p == idle || p == opened && clock()-since > lastWords
			busy = busy || !silent && since <= began
		})
		if !busy {
			return
		}
	}
}
