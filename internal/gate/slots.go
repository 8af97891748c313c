package gate

import "github.com/recalc/recalc/internal/lane"

// passesAllowed is how many calls of other lanes may overtake a lane that has one ready.
const passesAllowed = 8

// Slots shares a worker's calls at once among the lanes. Live work gets the next
// free slot, and some are kept for it alone. Retries never have more than half,
// so that ids which hang cannot take them all. Its owner keeps it from concurrent use.
type Slots struct {
	// passed counts the calls that have overtaken each lane since it last got a slot.
	running, passed [lane.Count]int
}

// Used counts the calls under way.
func (s *Slots) Used() int {
	return s.running[lane.Live] + s.running[lane.Retry] + s.running[lane.Background]
}

// Running counts a lane's calls under way.
func (s *Slots) Running(l lane.Lane) int { return s.running[l] }

// Share returns how many of total slots a lane could have if only it had more to do.
// It is at least one, since every lane's turn comes.
func (s *Slots) Share(l lane.Lane, total int) int {
	share := total - (s.Used() - s.running[l])
	if l != lane.Live {
		share -= kept(total)
	}
	if l == lane.Retry {
		share = min(share, total/2)
	}
	return max(share, 1)
}

// kept is how many free slots only live work may take.
func kept(total int) int { return min(total-1, max(total/8, 1)) }

// Take gives a slot to one of the lanes that have a call ready, if any may start.
func (s *Slots) Take(total int, ready func(lane.Lane) bool) (chosen lane.Lane, ok bool) {
	free, others := total-s.Used(), s.Used()-s.running[lane.Live]
	var waiting [lane.Count]bool
	for _, l := range lane.Queued {
		waiting[l] = free > 0 && ready(l) &&
			(l == lane.Live || others < total-kept(total)) &&
			(l != lane.Retry || s.running[l] < max(total/2, 1))
		switch {
		case !waiting[l]:
		case s.passed[l] >= passesAllowed && l != lane.Live:
			chosen, ok = l, true // it has waited long enough to go before the earlier lanes
		case !ok && (l == lane.Live || free > kept(total)):
			chosen, ok = l, true
		}
	}
	if !ok {
		return chosen, false
	}
	for l, waits := range waiting {
		if waits {
			s.passed[l]++
		}
	}
	s.passed[chosen] = 0
	s.running[chosen]++
	return chosen, true
}

// Give returns a slot.
func (s *Slots) Give(l lane.Lane) { s.running[l]-- }
