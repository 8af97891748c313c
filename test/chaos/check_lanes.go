package chaos

import (
	"slices"
	"time"
)

// liveSlack is the second that P8 allows beyond the window.
const liveSlack = time.Second

// checkLive holds each live change to its window and a second. P8 is about
// recalc's own other work, so it judges no change that waited in or soon after a
// disturbance. A load counts whatever became of it.
func (c *checker) checkLive(s *story) {
	for _, change := range s.changes {
		sent, deadline := change.Request.Start, change.Request.End+c.Window+liveSlack
		if !change.Live || overlaps(c.Disturbances, Span{sent - c.Recovery, deadline}) {
			continue
		}
		c.Judged[LiveFirst]++
		load, ok := first(s.calls, func(l Load) bool { return l.At >= sent })
		switch {
		case !ok:
			c.breaks(LiveFirst, "%s: accepted at %s and never loaded", change.Key, change.Request)
		case load.At > deadline:
			c.breaks(LiveFirst, "%s: accepted at %s and not loaded until %.3fs", change.Key, change.Request, load.At.Seconds())
		default:
			c.LongestLiveWait = max(c.LongestLiveWait, load.At-sent)
		}
	}
}

// checkPresence allows a materialized key to be missing only from its loss until
// it is next seen. A handover in between may undo that fill, so it does not count.
func (c *checker) checkPresence(s *story) {
	for _, look := range s.presences {
		if c.Judged[AlwaysThere]++; look.Found {
			continue
		}
		excused := slices.ContainsFunc(s.losses, func(loss Loss) bool {
			return loss.Start <= look.End && !slices.ContainsFunc(s.presences, func(back Presence) bool {
				return back.Found && back.Start > loss.End && back.End < look.Start && !c.handedOver(Span{back.Start, look.End})
			})
		})
		if !excused {
			c.breaks(AlwaysThere, "%s: it was missing at %s", look.Key, look.Span)
			return // one gap is seen by many looks
		}
	}
	if n := len(s.presences); n > 0 && !s.presences[n-1].Found {
		c.breaks(AlwaysThere, "%s: it was lost, and had not come back by %s", s.presences[n-1].Key, s.presences[n-1].Span)
	}
}

func overlaps(spans []Span, s Span) bool {
	return slices.ContainsFunc(spans, func(other Span) bool { return other.Start <= s.End && s.Start <= other.End })
}
