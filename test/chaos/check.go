package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"
)

// Rule is something that every history must obey.
type Rule string

// The rules.
const (
	Honoured    Rule = "P1 every 202 is honoured"
	Forward     Rule = "P2 no value goes backwards"
	Deadline    Rule = "P3 none is stale past its deadline"
	Bounded     Rule = "P4 admission is exact"
	Directed    Rule = "P6 failures have a direction"
	WholeOnly   Rule = "P7 only whole replies become values"
	LiveFirst   Rule = "P8 live changes come first"
	AlwaysThere Rule = "P9 a materialized value is always there"
	Afresh      Rule = "a no-cache read loads afresh"
	Tidy        Rule = "no bookkeeping is left at rest"
)

// Rules lists every Rule.
var Rules = []Rule{Honoured, Forward, Deadline, Bounded, Directed, WholeOnly, LiveFirst, AlwaysThere, Afresh, Tidy}

// clockSlack allows for the store, which expires keys by the wall clock, and
// can be preempted between reading a lease's TTL and giving it to the entry.
const clockSlack = 250 * time.Millisecond

// Violation is evidence that a rule was broken.
type Violation struct {
	Rule     Rule
	Evidence string
}

func (v Violation) String() string { return string(v.Rule) + ": " + v.Evidence }

// Verdict is what Check found.
type Verdict struct {
	Violations []Violation
	// Judged counts the occasions on which each rule could have been broken.
	Judged map[Rule]int
	// Waits holds the time from each request until its id was seen finished, in order of size.
	Waits []time.Duration
	// Slowest is the change with the longest of those.
	Slowest Change
	// Died counts the changes whose id ended as dead.
	Died int
	// LongestLiveWait is the longest time from a request to its load, of those that kept P8.
	LongestLiveWait time.Duration
}

type checker struct {
	*History
	Verdict
	longestWait time.Duration
}

// story is the part of a history that concerns one key.
type story struct {
	calls     []Load // by arrival
	loads     []Load // the whole ones
	changes   []Change
	stored    []Sighting // those known to have come from the store, by start
	endings   []Ending   // by start
	presences []Presence // in order
	losses    []Loss
}

// Check judges a history that ended at rest.
func Check(h *History) Verdict {
	c := &checker{History: h, Judged: map[Rule]int{}}
	for key, s := range c.stories() {
		slices.SortFunc(s.stored, func(a, b Sighting) int { return cmp.Compare(a.Start, b.Start) })
		slices.SortFunc(s.endings, func(a, b Ending) int { return cmp.Compare(a.Start, b.Start) })
		c.checkHonoured(s)
		c.checkForward(s)
		c.checkLive(s)
		if key.Aggregate == h.Materialized {
			c.checkPresence(s) // P9 takes the place of P3
		} else {
			c.checkDeadline(s)
		}
	}
	c.checkAdmission()
	for _, key := range h.Leftovers {
		c.breaks(Tidy, "%s", key)
	}
	for _, what := range h.Surprises {
		c.breaks(Directed, "%s", what)
	}
	slices.Sort(c.Waits)
	return c.Verdict
}

func (c *checker) breaks(rule Rule, format string, args ...any) {
	c.Violations = append(c.Violations, Violation{rule, fmt.Sprintf(format, args...)})
}

func (c *checker) stories() map[Key]*story {
	stories := map[Key]*story{}
	of := func(k Key) *story {
		if stories[k] == nil {
			stories[k] = &story{}
		}
		return stories[k]
	}
	for _, l := range c.Loads {
		s := of(l.Key)
		if s.calls = append(s.calls, l); l.Whole {
			s.loads = append(s.loads, l)
		}
	}
	for _, change := range c.Changes {
		s := of(change.Key)
		s.changes = append(s.changes, change)
	}
	// Around a handover a look may have reached a primary that was already deposed.
	for _, e := range c.Endings {
		if s := of(e.Key); !c.handedOver(e.Span) {
			s.endings = append(s.endings, e)
		}
	}
	for _, look := range c.Presences {
		if s := of(look.Key); !c.handedOver(look.Span) {
			s.presences = append(s.presences, look)
		}
	}
	for _, loss := range c.Losses {
		s := of(loss.Key)
		s.losses = append(s.losses, loss)
	}
	for _, seen := range c.Sightings {
		// A replica may answer with a load of its own that it could not store.
		// The promises are about entries, which is all that it knows of others' loads.
		if s := of(seen.Key); c.checkSighting(seen) && c.loadOf(seen).Replica != seen.Replica && !c.handedOver(seen.Span) {
			s.stored = append(s.stored, seen)
		}
	}
	return stories
}

func (c *checker) loadOf(s Sighting) Load { return c.Loads[s.Serial-1] }

func (c *checker) handedOver(s Span) bool { return overlaps(c.Handovers, s) }

func (c *checker) describe(s Sighting) string {
	l := c.loadOf(s)
	return fmt.Sprintf("at %s %s showed load %d (version %d, by %s at %.3fs)",
		s.Span, cmp.Or(s.Replica, "the store"), s.Serial, l.Version, l.Replica, l.At.Seconds())
}

// checkSighting judges a value on its own, and reports whether it names a load of its key.
func (c *checker) checkSighting(s Sighting) bool {
	c.Judged[WholeOnly]++
	if s.Serial < 1 || s.Serial > len(c.Loads) || c.loadOf(s).Key != s.Key {
		c.breaks(WholeOnly, "%s: what was read at %s comes from no load of that id", s.Key, s.Span)
		return false
	}
	if !c.loadOf(s).Whole {
		c.breaks(WholeOnly, "%s: %s, which failed or was cut short", s.Key, c.describe(s))
	}
	if s.NoCache {
		if c.Judged[Afresh]++; c.loadOf(s).At < s.Start {
			c.breaks(Afresh, "%s: %s", s.Key, c.describe(s))
		}
	}
	return true
}

// checkHonoured looks at the first time after each 202 that the queue had done
// with the id. By then it is dead, or was loaded after the request was sent, and
// no entry from before that is left. No timing comes into it, and a later
// request for the id cannot make up for one that was lost.
//
// There may be no entry at all: a request that was refused still expires it.
func (c *checker) checkHonoured(s *story) {
	for _, change := range s.changes {
		c.Judged[Honoured]++
		sent := change.Request.Start
		ending, ok := first(s.endings, func(e Ending) bool { return e.Start > change.Request.End })
		if !ok {
			c.breaks(Honoured, "%s: accepted at %s and never finished", change.Key, change.Request)
			continue
		}
		if ending.Dead {
			c.Died++
			continue
		}
		if c.Waits = append(c.Waits, ending.End-sent); ending.End-sent > c.longestWait {
			c.Slowest, c.longestWait = change, ending.End-sent
		}
		if load, ok := first(s.loads, func(l Load) bool { return l.At >= sent }); !ok || load.At > ending.End {
			c.breaks(Honoured, "%s: accepted at %s and gone from the queue at %s, with no load in between", change.Key, change.Request, ending.Span)
			continue
		}
		// A fill waits for no replica, so a handover may undo it. P3 then bounds the old entry.
		seen, ok := first(s.stored, func(seen Sighting) bool { return seen.Start > ending.End })
		if ok && c.loadOf(seen).At < sent && !c.handedOver(Span{sent, seen.End}) {
			c.breaks(Honoured, "%s: accepted at %s and gone from the queue at %s, yet %s", change.Key, change.Request, ending.Span, c.describe(seen))
		}
	}
}

// checkForward compares each entry with the newest that was seen before it. It
// goes by the order of loads, which is finer than that of versions. A handover
// may lose the last fills, so no comparison reaches across one.
func (c *checker) checkForward(s *story) {
	ended := slices.SortedFunc(slices.Values(s.stored), func(a, b Sighting) int { return cmp.Compare(a.End, b.End) })
	var newest Sighting
	for _, seen := range s.stored {
		for ; len(ended) > 0 && ended[0].End < seen.Start; ended = ended[1:] {
			if ended[0].Serial >= newest.Serial || c.handedOver(Span{newest.Start, ended[0].End}) {
				newest = ended[0]
			}
		}
		if newest.Serial == 0 || c.handedOver(Span{newest.Start, seen.End}) {
			continue
		}
		if c.Judged[Forward]++; seen.Serial < newest.Serial {
			c.breaks(Forward, "%s: %s, and then %s", seen.Key, c.describe(newest), c.describe(seen))
		}
	}
}

// checkDeadline compares each entry with the newest change whose deadline had
// passed. A 202 waits for the store's replicas, so a past handover is no excuse.
func (c *checker) checkDeadline(s *story) {
	changes := slices.SortedFunc(slices.Values(s.changes), func(a, b Change) int { return cmp.Compare(a.Request.End, b.Request.End) })
	var owed Change
	for _, seen := range s.stored {
		for ; len(changes) > 0 && changes[0].Request.End+c.MaxStale+clockSlack < seen.Start; changes = changes[1:] {
			if changes[0].Version > owed.Version {
				owed = changes[0]
			}
		}
		if owed.Version == 0 {
			continue
		}
		if c.Judged[Deadline]++; c.loadOf(seen).Version < owed.Version {
			c.breaks(Deadline, "%s: version %d was accepted at %s, yet %s", seen.Key, owed.Version, owed.Request, c.describe(seen))
		}
	}
}

// checkAdmission needs no times: each haul is one atomic reading of the queue.
func (c *checker) checkAdmission() {
	requestOf := map[string]int{}
	for i, a := range c.Admissions {
		for _, id := range a.IDs {
			requestOf[id] = i
		}
	}
	admitted := map[int]bool{}
	for _, haul := range c.Hauls {
		if len(haul) > c.Capacity {
			c.breaks(Bounded, "the queue held %d ids, and its cap is %d", len(haul), c.Capacity)
		}
		found := map[int]int{}
		for _, id := range haul {
			if i, ok := requestOf[id]; ok {
				found[i]++
			} else {
				c.breaks(Bounded, "the queue held %q, which no request named", id)
			}
		}
		for i, n := range found {
			if admitted[i] = true; n != len(c.Admissions[i].IDs) {
				c.breaks(Bounded, "the queue held only %d of the request for %v", n, c.Admissions[i].IDs)
			}
		}
	}
	for i, a := range c.Admissions {
		c.Judged[Bounded]++
		switch {
		case a.Answer == Accepted && !admitted[i]:
			c.breaks(Honoured, "%v were accepted into a paused queue, and vanished", a.IDs)
		case a.Answer == Full && admitted[i]:
			c.breaks(Bounded, "%v were refused for lack of room, and queued", a.IDs)
		}
	}
}

// first returns the first item that matches, given that all after it match too.
func first[T any](items []T, match func(T) bool) (item T, ok bool) {
	if i := sort.Search(len(items), func(i int) bool { return match(items[i]) }); i < len(items) {
		return items[i], true
	}
	return item, false
}
