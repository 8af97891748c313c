package testenv

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/recalc/recalc/internal/sleep"
)

// Source imitates the products service. Every category has one product, whose
// stock is the category's version, so a stored totalStock tells which state of
// the source it came from. Versions start at 1. Its methods are safe for
// concurrent use.
//
//	GET /v1/products?category=ID   {"data": [{"price": 1, "stock": VERSION}], "error": null}
//	GET /v1/categories             {"data": [{"id": ID}, ...], "error": null}
type Source struct {
	URL string

	t testing.TB

	mu       sync.Mutex
	changes  map[string]int
	removed  map[string]bool
	calls    []Call
	counts   map[string]int
	script   Script
	holds    map[string]*Held
	listed   []string
	listings []Call
}

// Call is one request to the source.
type Call struct {
	ID      string // empty for a listing
	Version int    // read when the call arrived, however late it is answered
	At      time.Time
	Agent   string // the User-Agent, which names the replica
}

// A Script decides how a call is answered. It may block, until ctx ends with
// the caller's connection, and returns the status; 0 means 200.
type Script func(ctx context.Context, call Call) (status int)

// NewSource starts a healthy source for the length of the test.
func NewSource(t testing.TB) *Source {
	s := &Source{t: t, changes: map[string]int{}, removed: map[string]bool{}, counts: map[string]int{}, holds: map[string]*Held{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/products", s.products)
	mux.HandleFunc("GET /v1/categories", s.categories)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Change gives each id its next version, and returns that of the last.
func (s *Source) Change(ids ...string) (version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		s.changes[id]++
		delete(s.removed, id)
		version = s.changes[id] + 1
	}
	return version
}

// Remove leaves a category without products until its next Change.
func (s *Source) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed[id] = true
}

// Version returns the current version of id.
func (s *Source) Version(id string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes[id] + 1
}

// Calls returns every request for products so far, in order of arrival.
func (s *Source) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Count returns how many requests have arrived for id.
func (s *Source) Count(id string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[id]
}

// List sets the ids of the listing.
func (s *Source) List(ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = ids
}

// Listings returns every request for the listing so far.
func (s *Source) Listings() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.listings)
}

// Follow makes script answer later calls, in place of any earlier script.
func (s *Source) Follow(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Heal makes later calls succeed at once. Those that hang go on hanging.
func (s *Source) Heal() { s.Follow(nil) }

// Fail answers later calls with status.
func (s *Source) Fail(status int) { s.Follow(func(context.Context, Call) int { return status }) }

// Delay answers later calls after d.
func (s *Source) Delay(d time.Duration) {
	s.Follow(func(ctx context.Context, _ Call) int {
		sleep.For(ctx, d)
		return 0
	})
}

// Hang never answers later calls.
func (s *Source) Hang() { s.Delay(24 * time.Hour) }

// Held is one call whose answer is kept back.
type Held struct {
	t                testing.TB
	call             Call
	arrived, release chan struct{}
}

// Hold keeps back the answer to the next call for id, or the next listing if
// id is empty. Other calls are not affected.
func (s *Source) Hold(id string) *Held {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds[id] = &Held{t: s.t, arrived: make(chan struct{}), release: make(chan struct{})}
	return s.holds[id]
}

// Await waits for the call to arrive.
func (h *Held) Await() Call {
	h.t.Helper()
	awaitClosed(h.t, "a call to the source", h.arrived)
	return h.call
}

// Release lets the call be answered, with the version that it found.
func (h *Held) Release() { close(h.release) }

func (s *Source) products(w http.ResponseWriter, r *http.Request) {
	id := r.URL.Query().Get("category")
	s.mu.Lock()
	call := Call{ID: id, Version: s.changes[id] + 1, At: time.Now(), Agent: r.UserAgent()}
	s.calls = append(s.calls, call)
	s.counts[id]++
	removed := s.removed[id]
	s.mu.Unlock()

	rows := fmt.Sprintf(`[{"price":1,"stock":%d}]`, call.Version)
	if removed {
		rows = "[]"
	}
	s.answer(r.Context(), w, call, []byte(rows))
}

func (s *Source) categories(w http.ResponseWriter, r *http.Request) {
	type row struct {
		ID string `json:"id"`
	}
	s.mu.Lock()
	call := Call{At: time.Now(), Agent: r.UserAgent()}
	s.listings = append(s.listings, call)
	rows := make([]row, len(s.listed))
	for i, id := range s.listed {
		rows[i].ID = id
	}
	s.mu.Unlock()

	encoded, _ := json.Marshal(rows) // Strings always encode.
	s.answer(r.Context(), w, call, encoded)
}

func (s *Source) answer(ctx context.Context, w http.ResponseWriter, call Call, rows []byte) {
	s.mu.Lock()
	script, held := s.script, s.holds[call.ID]
	delete(s.holds, call.ID)
	s.mu.Unlock()

	if held != nil {
		held.call = call
		close(held.arrived)
		select {
		case <-held.release:
		case <-ctx.Done():
		}
	}
	status := http.StatusOK
	if script != nil {
		status = cmp.Or(script(ctx, call), status)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if status != http.StatusOK {
		fmt.Fprint(w, `{"data":null,"error":{"code":"FAILED","message":"the source was told to fail"}}`)
		return
	}
	fmt.Fprintf(w, `{"data":%s,"error":null}`, rows)
}
