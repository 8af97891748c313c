package gate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/lane"
)

// fill takes slots until none is given, while lanes have calls ready.
func fill(s *Slots, total int, lanes ...lane.Lane) {
	for ok := true; ok; {
		_, ok = s.Take(total, func(l lane.Lane) bool { return slices.Contains(lanes, l) })
	}
}

func TestCallsThatHangLeaveSlotsForLiveWork(t *testing.T) {
	var s Slots
	fill(&s, 16, lane.Retry)
	require.Equal(t, 8, s.Used())
	fill(&s, 16, lane.Retry, lane.Background)
	require.Equal(t, 14, s.Used())
	fill(&s, 16, lane.Live, lane.Retry, lane.Background)
	require.Equal(t, 2, s.Running(lane.Live))
}

func TestBusyLiveWorkLeavesATenthOfTheCallsToEachOtherLane(t *testing.T) {
	for _, total := range []int{1, 2, 16} {
		var s Slots
		var calls [lane.Count]int
		var running []lane.Lane
		for range 1000 {
			if l, ok := s.Take(total, func(lane.Lane) bool { return true }); ok {
				calls[l]++
				running = append(running, l)
			}
			if len(running) == total {
				s.Give(running[0])
				running = running[1:]
			}
		}
		require.Greater(t, calls[lane.Live], 700, total)
		require.GreaterOrEqual(t, calls[lane.Background], 90, total)
		require.GreaterOrEqual(t, calls[lane.Retry], 90, total)
	}
}
