package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/recalc/recalc/internal/sleep"
)

// recorder is a History in the making.
type recorder struct {
	began time.Time
	mu    sync.Mutex
	h     History
}

func (r *recorder) now() time.Duration { return time.Since(r.began) }

// time runs an observation, and returns when it did.
func (r *recorder) time(observe func()) Span {
	start := r.now()
	observe()
	return Span{start, r.now()}
}

func (r *recorder) note(change func(h *History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.h)
}

func (r *recorder) surprise(format string, args ...any) {
	what := fmt.Sprintf("at %.3fs ", r.now().Seconds()) + fmt.Sprintf(format, args...)
	r.note(func(h *History) { h.Surprises = append(h.Surprises, what) })
}

// mood is how the source treats its calls.
type mood struct {
	// slowest is the longest wait between reading an id and answering.
	slowest time.Duration
	// failing is the share of calls that get one of the ailments.
	failing  float64
	ailments []ailment
}

// healthy takes long enough for other faults to find loads under way.
var healthy = mood{slowest: 120 * time.Millisecond}

// An ailment answers badly. Where it can it includes the rows, so that a value
// made from them would be traced to it.
type ailment func(w http.ResponseWriter, rows string)

func failWith(status int) ailment {
	return func(w http.ResponseWriter, rows string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"data":%s}`, rows)
	}
}

// replyWith answers 200 with a body that shows itself to be partial.
func replyWith(format string) ailment {
	return func(w http.ResponseWriter, rows string) { fmt.Fprintf(w, format, rows) }
}

func hangUp(w http.ResponseWriter, rows string) {
	fmt.Fprintf(w, `{"data":%s`, rows)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// source serves GET /{aggregate}/{id}, and records every call. Its state is
// guarded by the recorder, so that loads are numbered in the order of their reads.
type source struct {
	*recorder
	url      string
	rng      *rand.Rand
	mood     mood
	versions map[Key]int
	released bool // set once the hanging ids answer
}

func newSource(t *testing.T, r *recorder, rng *rand.Rand) *source {
	s := &source{recorder: r, rng: rng, mood: healthy, versions: map[Key]int{}}
	mux := http.NewServeMux()
	mux.Handle("GET /{aggregate}/{id}", s)
	mux.HandleFunc("GET /"+busy, listing(sweptIDs))
	mux.HandleFunc("GET /"+materialized, listing(listedIDs))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *source) change(k Key) (version int) {
	s.note(func(*History) {
		s.versions[k]++
		version = s.versions[k]
	})
	return version
}

func (s *source) feel(m mood) { s.note(func(*History) { s.mood = m }) }

func (s *source) release() { s.note(func(*History) { s.released = true }) }

// moodFor spares the busy aggregate the source's faults, so that only its hanging ids fail.
func (s *source) moodFor(k Key) mood {
	switch {
	case k.Aggregate != busy:
		return s.mood
	case !s.released && slices.Contains(hangingIDs, k.ID):
		return mood{slowest: 1000 * time.Hour}
	}
	return mood{slowest: 20 * time.Millisecond}
}

func listing(ids []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string][]string{"data": ids}) // its caller may have been killed
	}
}

var replicaName = regexp.MustCompile(`replica-\d+`)

func (s *source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	load := Load{Key: Key{r.PathValue("aggregate"), r.PathValue("id")}, Replica: replicaName.FindString(r.UserAgent())}
	var serial int
	var delay time.Duration
	var ail ailment
	s.note(func(h *History) {
		load.At, load.Version = s.now(), s.versions[load.Key]
		h.Loads = append(h.Loads, load)
		mood := s.moodFor(load.Key)
		serial, delay = len(h.Loads), between(s.rng, 0, mood.slowest)
		if s.rng.Float64() < mood.failing {
			ail = pick(s.rng, mood.ailments)
		}
	})
	sleep.For(r.Context(), delay)

	rows := fmt.Sprintf(`[{"serial":%d}]`, serial)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	case ail != nil:
		ail(w, rows)
	default:
		s.note(func(h *History) { h.Loads[serial-1].Whole = true })
		fmt.Fprintf(w, `{"data":%s}`, rows)
	}
}

func pick[T any](rng *rand.Rand, items []T) T { return items[rng.IntN(len(items))] }

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)+1))
}
