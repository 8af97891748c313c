// Package source is the products service behind every contender. It knows what
// each id's value must be, and which ids have been read.
package source

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
)

// Config shapes the replies.
type Config struct {
	// Rows is the number of rows of each id, and Pages how many replies they take; 0 means 1.
	Rows, Pages int
	// Kind is the value that Check expects.
	Kind job.Kind
	// Delay is the time before each reply.
	Delay time.Duration
	// Listed is how many ids /v1/categories lists.
	Listed int
}

// Source is a running source. It is safe for concurrent use.
type Source struct {
	URL string

	cfg      Config
	variants []variant
	listener net.Listener

	mu       sync.Mutex
	totals   Totals
	holding  bool
	served   []int // in order, once each
	isServed map[int]bool
	versions map[int]int
	unread   map[int][]time.Time // changes since each id was last read
	waiter   *waiter
}

// Totals counts what a source has done.
type Totals struct {
	// Calls is the requests for products.
	Calls int
	// Changes is the changes that a call has read, and Waited their time until it came.
	Changes int
	Waited  time.Duration
}

type waiter struct {
	reached func() bool
	done    chan struct{}
}

// Start serves on a free loopback port until Close.
func Start(cfg Config) (*Source, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Source{
		URL: "http://" + listener.Addr().String(), cfg: cfg, listener: listener,
		isServed: map[int]bool{}, versions: map[int]int{}, unread: map[int][]time.Time{},
	}
	for seed := range variants {
		s.variants = append(s.variants, newVariant(seed, cfg))
	}
	go s.accept()
	return s, nil
}

// Close takes no more connections. Open ones end with their clients.
func (s *Source) Close() { s.listener.Close() }

// Hold sets whether new calls are left unanswered, for good.
func (s *Source) Hold(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = on
}

// Change gives the nth category other rows.
func (s *Source) Change(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions[n]++
	s.unread[n] = append(s.unread[n], time.Now())
}

// Totals returns the counts so far.
func (s *Source) Totals() Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals
}

// AwaitCall waits until there has been a call for products.
func (s *Source) AwaitCall(ctx context.Context) error {
	return s.await(ctx, "a call", func() bool { return s.totals.Calls > 0 })
}

// AwaitServed waits until all rows of count different ids have been asked for,
// and returns the first count of them in order.
func (s *Source) AwaitServed(ctx context.Context, count int) ([]int, error) {
	if err := s.await(ctx, fmt.Sprint("calls for ", count, " ids"), func() bool { return len(s.served) >= count }); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.served[:count]), nil
}

// AwaitServing waits until all rows of the nth category have been asked for.
func (s *Source) AwaitServing(ctx context.Context, n int) error {
	return s.await(ctx, "a call for "+ID(n), func() bool { return s.isServed[n] })
}

// await does not poll, which would take CPU from the contender. It has one caller at a time.
func (s *Source) await(ctx context.Context, what string, reached func() bool) error {
	w := &waiter{reached, make(chan struct{})}
	s.mu.Lock()
	s.waiter = w
	s.notify()
	s.mu.Unlock()
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the source awaited %s: %w", what, context.Cause(ctx))
	}
}

func (s *Source) notify() {
	if s.waiter != nil && s.waiter.reached() {
		close(s.waiter.done)
		s.waiter = nil
	}
}

func (s *Source) current(n int) *variant { return &s.variants[(n+s.versions[n])%variants] }

// read records one call, and appends the current rows of its ids unless it is to be held.
func (s *Source) read(rows []*variant, ids []int, lastPage bool) []*variant {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.notify()
	s.totals.Calls++
	if s.holding {
		return nil
	}
	for _, n := range ids {
		rows = append(rows, s.current(n))
		if lastPage && !s.isServed[n] {
			s.isServed[n], s.served = true, append(s.served, n)
		}
		for _, changed := range s.unread[n] {
			s.totals.Changes++
			s.totals.Waited += time.Since(changed)
		}
		delete(s.unread, n)
	}
	return rows
}
