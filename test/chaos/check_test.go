package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var seven = Key{"stock", "7"}

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func during(start, end int) Span { return Span{ms(start), ms(end)} }

func stored(serial, at int) Sighting {
	return Sighting{Key: seven, Span: during(at, at+5), Serial: serial}
}

func answered(replica string, serial, at int) Sighting {
	s := stored(serial, at)
	s.Replica = replica
	return s
}

// faultless is one id that is loaded, changed at 1 s, and recomputed.
func faultless() *History {
	return &History{
		Window: ms(200), MaxStale: ms(2000), Recovery: ms(500), Capacity: 3,
		Loads: []Load{
			{Key: seven, At: ms(100), Replica: "a", Version: 0, Whole: true},
			{Key: seven, At: ms(1200), Replica: "b", Version: 1, Whole: true},
		},
		Changes:    []Change{{Key: seven, Version: 1, Request: during(1000, 1010)}},
		Sightings:  []Sighting{stored(1, 200), stored(1, 1100), stored(2, 1400), stored(2, 4000)},
		Endings:    []Ending{{Key: seven, Span: during(500, 505)}, {Key: seven, Span: during(1300, 1305)}},
		Admissions: []Admission{{[]string{"p", "q"}, Accepted}, {[]string{"r", "s"}, Full}, {[]string{"t"}, Unconfirmed}},
		Hauls:      [][]string{{"p", "q"}, {}},
	}
}

// stuck leaves the id unfinished until 9 s, and with only its first load seen.
func stuck(h *History, seen ...Sighting) {
	h.Loads[1].At, h.Endings[1].Span, h.Sightings = ms(8900), during(9000, 9005), seen
}

// late makes the change a live one that waits until 9 s.
func late(h *History, disturbances ...Span) {
	stuck(h)
	h.Changes[0].Live, h.Disturbances = true, disturbances
}

// looked materializes the id, and has a look each 100 ms from 1 s on find it or not.
func looked(h *History, found ...bool) {
	h.Materialized = seven.Aggregate
	for i, f := range found {
		h.Presences = append(h.Presences, Presence{seven, during(1000+100*i, 1005+100*i), f})
	}
}

func lost(h *History, found ...bool) {
	looked(h, found...)
	h.Losses = []Loss{{seven, during(1050, 1055)}}
}

var histories = []struct {
	name   string
	change func(h *History)
	breaks Rule // empty if the history is within the promises
}{
	{"as it should be", func(*History) {}, ""},

	{"the id is dropped", func(h *History) { h.Loads, h.Sightings = h.Loads[:1], nil }, Honoured},
	{"the id never finishes", func(h *History) { h.Endings = h.Endings[:1] }, Honoured},
	{"the only load began before the request", func(h *History) { h.Loads[1].At = ms(999) }, Honoured},
	{"the only load failed", func(h *History) { h.Loads[1].Whole, h.Sightings = false, nil }, Honoured},
	{"a load that comes later makes up for nothing", func(h *History) { h.Loads[1].At = ms(1350) }, Honoured},
	{"the load is not stored", func(h *History) { h.Sightings = []Sighting{stored(1, 1400)} }, Honoured},
	{"a handover excuses no lost id", func(h *History) {
		h.Loads, h.Sightings, h.Handovers = h.Loads[:1], nil, []Span{during(900, 1200)}
	}, Honoured},
	{"an accepted id vanishes from the paused queue", func(h *History) { h.Hauls = nil }, Honoured},
	{"the load begins before the 202 arrives", func(h *History) { h.Loads[1].At = ms(1005) }, ""},
	{"the id is parked", func(h *History) { h.Loads, h.Sightings, h.Endings[1].Dead = h.Loads[:1], nil, true }, ""},
	{"a look overlaps the request", func(h *History) { h.Endings[0].Span = during(1005, 1020) }, ""},
	{"a deposed primary has not heard of the id", func(h *History) {
		h.Endings[0].Span, h.Handovers = during(1050, 1055), []Span{during(900, 1060)}
	}, ""},

	{"an old load replaces a new one", func(h *History) { h.Sightings = append(h.Sightings, stored(1, 1500)) }, Forward},
	{"a replica serves another's old load", func(h *History) { h.Sightings = append(h.Sightings, answered("b", 1, 1500)) }, Forward},
	{"a value goes back well after a handover", func(h *History) {
		h.Sightings, h.Handovers = append(h.Sightings, stored(1, 1500)), []Span{during(1310, 1390)}
	}, Forward},
	{"two reads overlap", func(h *History) {
		h.Sightings = append(h.Sightings, Sighting{Key: seven, Span: during(1150, 5000), Serial: 1})
	}, ""},
	{"a replica answers with its own slow load", func(h *History) { h.Sightings = append(h.Sightings, answered("a", 1, 1500)) }, ""},
	{"a handover undoes a fill", func(h *History) {
		h.Sightings, h.Handovers = append(h.Sightings, stored(1, 1600)), []Span{during(1450, 1550)}
	}, ""},

	{"an entry outlives its deadline", func(h *History) { stuck(h, stored(1, 3300)) }, Deadline},
	{"a handover brings back an entry for good", func(h *History) {
		stuck(h, stored(1, 3300))
		h.Handovers = []Span{during(1020, 3000)}
	}, Deadline},
	{"an entry lasts until its deadline", func(h *History) { stuck(h, stored(1, 3010)) }, ""},
	{"the deadline counts from a slow 202", func(h *History) {
		stuck(h, stored(1, 3300))
		h.Changes[0].Request.End = ms(2000)
	}, ""},
	{"a change that got no 202 has no deadline", func(h *History) {
		stuck(h, stored(1, 3300))
		h.Changes = nil
	}, ""},

	{"the cap is passed", func(h *History) { h.Capacity = 1 }, Bounded},
	{"a request is admitted in part", func(h *History) { h.Hauls[0] = []string{"p"} }, Bounded},
	{"a refused request is queued", func(h *History) { h.Hauls[1] = []string{"r", "s"} }, Bounded},
	{"an id comes from nowhere", func(h *History) { h.Hauls[1] = []string{"z"} }, Bounded},
	{"an unconfirmed request fills the queue", func(h *History) { h.Hauls[1] = []string{"p", "q", "t"} }, ""},

	{"a torn reply is stored", func(h *History) { h.Loads[0].Whole = false }, WholeOnly},
	{"an absence is stored", func(h *History) { h.Sightings[0].Serial = 0 }, WholeOnly},
	{"another id's value is stored", func(h *History) { h.Loads[0].Key.ID = "8" }, WholeOnly},

	{"a live change waits too long", func(h *History) { late(h) }, LiveFirst},
	{"a fault long before excuses no wait", func(h *History) { late(h, during(0, 490)) }, LiveFirst},
	{"a fault after the deadline excuses no wait", func(h *History) { late(h, during(2220, 8000)) }, LiveFirst},
	{"a live change waits after a fault", func(h *History) { late(h, during(0, 510)) }, ""},
	{"a live change waits in a stall", func(h *History) { late(h, during(2200, 2400)) }, ""},
	{"a live change's first load is in time, and fails", func(h *History) {
		late(h)
		h.Loads = []Load{h.Loads[0], {Key: seven, At: ms(2210)}, h.Loads[1]}
	}, ""},

	{"a materialized value is removed first", func(h *History) { looked(h, true, false, true) }, AlwaysThere},
	{"a handover loses a materialized value", func(h *History) {
		looked(h, true, false, true)
		h.Handovers = []Span{during(1020, 1040)}
	}, AlwaysThere},
	{"a lost value stays away", func(h *History) { lost(h, true, false, false) }, AlwaysThere},
	{"a lost value comes back, and goes again", func(h *History) { lost(h, true, false, true, false, true) }, AlwaysThere},
	{"a lost value comes back", func(h *History) { lost(h, true, false, false, true) }, ""},
	{"a materialized value outlives the deadline", func(h *History) {
		stuck(h, stored(1, 3300))
		looked(h, true)
	}, ""},

	{"a no-cache read joins an older load", func(h *History) {
		h.Sightings = []Sighting{{Key: seven, Span: during(1250, 1260), Serial: 2, Replica: "b", NoCache: true}}
	}, Afresh},
	{"a key is left", func(h *History) { h.Leftovers = []string{"claims"} }, Tidy},
	{"a read fails closed", func(h *History) { h.Surprises = []string{"503"} }, Directed},
}

func TestCheckTellsViolationsFromLimits(t *testing.T) {
	unbroken := map[Rule]bool{}
	for _, rule := range Rules {
		unbroken[rule] = true
	}
	for _, tc := range histories {
		delete(unbroken, tc.breaks)
		t.Run(tc.name, func(t *testing.T) {
			h := faultless()
			tc.change(h)
			violations := Check(h).Violations
			require.Equal(t, tc.breaks != "", len(violations) > 0, violations)
			for _, v := range violations {
				require.Equal(t, tc.breaks, v.Rule, v)
			}
		})
	}
	require.Empty(t, unbroken, "no history breaks these rules")
}

// On a busy machine each observation starts earlier and ends later than its effect.
func TestStallsRaiseNoAlarm(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	widen := func(s *Span) {
		s.Start -= ms(rng.IntN(2) * rng.IntN(3000))
		s.End += ms(rng.IntN(2) * rng.IntN(3000))
	}
	for _, tc := range histories {
		for i := 0; i < 500 && tc.breaks == ""; i++ {
			h := faultless()
			tc.change(h)
			for i := range h.Changes {
				widen(&h.Changes[i].Request)
			}
			for i := range h.Sightings {
				widen(&h.Sightings[i].Span)
			}
			for i := range h.Endings {
				widen(&h.Endings[i].Span)
			}
			// A run takes its last look after all else has ended.
			h.Endings = append(h.Endings, Ending{Key: seven, Span: during(60_000, 60_005), Dead: h.Endings[1].Dead})
			require.Empty(t, Check(h).Violations, "%s: %+v", tc.name, h)
		}
	}
}
