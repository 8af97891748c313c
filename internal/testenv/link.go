package testenv

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/sleep"
)

// Link is a TCP relay that can misbehave. Its methods are safe for concurrent
// use. Those that take text look for it in each piece that a client writes,
// so in front of a [TLS] store they skip the test.
type Link struct {
	// Addr is where clients connect.
	Addr string

	t       testing.TB
	opaque  bool // the traffic is encrypted
	running sync.WaitGroup

	mu       sync.Mutex
	target   string
	relays   map[*relay]struct{}
	delay    time.Duration
	silent   bool
	refusing bool
	traps    []*Trap
	counters []*counter
}

type counter struct {
	text []byte
	seen int
}

// relay is one client's connection and its counterpart to the target.
type relay struct {
	client, target net.Conn
	cut            context.CancelFunc
	deaf           bool  // bytes were lost, so nothing more may pass
	trap           *Trap // the trap that awaits the next reply
}

// NewLink relays to target, a server of the test's own, until the test ends.
func NewLink(t testing.TB, target string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &Link{Addr: listener.Addr().String(), t: t, target: target, relays: map[*relay]struct{}{}}
	ctx, cancel := context.WithCancel(context.Background())
	l.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.serve(ctx, client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		cancel()
		l.running.Wait()
	})
	return l
}

// Cut closes every open connection. New ones work.
func (l *Link) Cut() {
	l.locked(func() {
		for r := range l.relays {
			r.cut()
			r.client.Close()
		}
	})
}

// Refuse closes every connection, open or new, until [Link.Heal].
func (l *Link) Refuse() {
	l.locked(func() { l.refusing = true })
	l.Cut()
}

// Retarget sends new connections to another server of the test's own and leaves
// the open ones where they are, as a change in DNS does.
func (l *Link) Retarget(target string) { l.locked(func() { l.target = target }) }

// Delay holds back each reply by d, until [Link.Heal].
func (l *Link) Delay(d time.Duration) { l.locked(func() { l.delay = d }) }

// Blackhole swallows all traffic and closes nothing, until [Link.Heal]. A
// connection that lost bytes stays silent for good.
func (l *Link) Blackhole() { l.locked(func() { l.silent = true }) }

// Heal ends Refuse, Delay and Blackhole.
func (l *Link) Heal() { l.locked(func() { l.delay, l.silent, l.refusing = 0, false, false }) }

// Count returns a function that tells how often clients have sent text since
// this call, whether or not it was passed on.
func (l *Link) Count(text string) func() int {
	c := &counter{text: l.visible(text)}
	l.locked(func() { l.counters = append(l.counters, c) })
	return func() (seen int) {
		l.locked(func() { seen = c.seen })
		return seen
	}
}

func (l *Link) visible(text string) []byte {
	if l.opaque {
		l.t.Skip("a link cannot see through TLS")
	}
	return []byte(text)
}

// Trap catches one request.
type Trap struct {
	t                         testing.TB
	text                      []byte
	onReply                   func(*relay)
	caught, release, answered chan struct{}
}

// DropReply passes on the next request that contains text, and swallows the
// reply: the command runs and the client times out.
func (l *Link) DropReply(text string) *Trap {
	trap := l.set(text, func(r *relay) { r.deaf = true })
	close(trap.release)
	return trap
}

// CutReply passes on the next request that contains text, and closes the
// connection in place of the reply: the command runs and the client sees EOF.
func (l *Link) CutReply(text string) *Trap {
	trap := l.set(text, func(r *relay) { r.deaf = true; r.cut() })
	close(trap.release)
	return trap
}

// Hold keeps the next request that contains text until [Trap.Deliver], even if
// its client gives up and goes away.
func (l *Link) Hold(text string) *Trap { return l.set(text, func(*relay) {}) }

func (l *Link) set(text string, onReply func(*relay)) *Trap {
	trap := &Trap{
		t: l.t, text: l.visible(text), onReply: onReply,
		caught: make(chan struct{}), release: make(chan struct{}), answered: make(chan struct{}),
	}
	l.locked(func() { l.traps = append(l.traps, trap) })
	return trap
}

// AwaitCaught waits until a client has sent the request.
func (p *Trap) AwaitCaught() { p.t.Helper(); awaitClosed(p.t, "the request to be sent", p.caught) }

// AwaitAnswered waits until the target has answered the request.
func (p *Trap) AwaitAnswered() {
	p.t.Helper()
	awaitClosed(p.t, "the request to be answered", p.answered)
}

// Deliver passes on a held request, and waits until the target has answered.
func (p *Trap) Deliver() {
	p.t.Helper()
	p.AwaitCaught()
	close(p.release)
	p.AwaitAnswered()
}

// Release is [Trap.Deliver] without the waits, for a request that may never be
// sent or answered. One that is caught later passes at once.
func (p *Trap) Release() { close(p.release) }

func awaitClosed(t testing.TB, what string, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(Patience):
		t.Fatalf("waited %s for %s", Patience, what)
	}
}

func (l *Link) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *Link) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	var addr string
	l.locked(func() { addr = l.target })
	target, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() {
		client.Close()
		target.Close()
	})
	r := &relay{client: client, target: target, cut: cut}
	l.locked(func() {
		if l.relays[r] = struct{}{}; l.refusing {
			r.deaf = true
			cut()
		}
	})
	defer l.locked(func() { delete(l.relays, r) })

	l.running.Go(func() {
		pump(client, target, func(piece []byte) bool { return l.onRequest(ctx, r, piece) })
		// Closing only our half lets the target finish what it was sent.
		_ = target.(*net.TCPConn).CloseWrite()
	})
	pump(target, client, func([]byte) bool { return l.onReply(ctx, r) })
}

// pump copies the pieces that pass allows, until either side fails.
func pump(from, to net.Conn, pass func(piece []byte) bool) {
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if err == nil && pass(buf[:n]) {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

func (l *Link) onRequest(ctx context.Context, r *relay, piece []byte) (pass bool) {
	var trap *Trap
	l.locked(func() {
		for _, c := range l.counters {
			c.seen += bytes.Count(piece, c.text)
		}
		r.deaf = r.deaf || l.silent
		pass = !r.deaf
		if i := slices.IndexFunc(l.traps, func(p *Trap) bool { return bytes.Contains(piece, p.text) }); pass && i >= 0 {
			trap, r.trap = l.traps[i], l.traps[i]
			l.traps = slices.Delete(l.traps, i, i+1)
		}
	})
	if trap != nil {
		close(trap.caught)
		select {
		case <-trap.release:
		case <-ctx.Done():
			return false
		}
	}
	return pass
}

func (l *Link) onReply(ctx context.Context, r *relay) (pass bool) {
	var delay time.Duration
	l.locked(func() {
		if r.trap != nil {
			r.trap.onReply(r)
			close(r.trap.answered)
			r.trap = nil
		}
		r.deaf = r.deaf || l.silent
		pass, delay = !r.deaf, l.delay
	})
	sleep.For(ctx, delay)
	return pass
}
