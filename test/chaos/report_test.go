package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

// counts tallies events by name.
type counts struct {
	mu     sync.Mutex
	byName map[string]int
}

func (c *counts) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName = map[string]int{}
	}
	c.byName[name]++
}

// rows returns a line for each name, and one for the total.
func (c *counts) rows() string {
	var text strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		fmt.Fprintf(&text, "%s\t%d\n", name, c.byName[name])
		total += c.byName[name]
	}
	return fmt.Sprintf("%stotal\t%d\n", &text, total)
}

// sample is the size of the replica that is never restarted, and of the store.
type sample struct {
	when             string
	replica          testenv.Usage
	keys, storeBytes int
	// pace is what the fleet has learned for one of the aggregates whose source throttles.
	pace float64
}

func (r *run) keepSampling(ctx context.Context, _ *rand.Rand) {
	for ; ctx.Err() == nil; sleep.For(ctx, max(*duration/20, 5*time.Second)) {
		r.takeSample(r.now().Round(time.Second).String())
	}
}

// takeSample waits out a fault that hides the store, but gives up on one that lasts.
func (r *run) takeSample(when string) {
	eventually(func() bool {
		s := sample{when: when, replica: r.replicas[0].Usage()}
		for _, server := range slices.Compact([]*testenv.Server{r.store, r.store.Queue}) {
			for _, node := range server.Nodes() {
				keys, err := node.Client.DBSize(context.Background()).Result()
				if err != nil {
					return false
				}
				if node.Info("replication", "role") == "master" {
					used, _ := strconv.Atoi(node.Info("memory", "used_memory_dataset"))
					s.keys, s.storeBytes = s.keys+int(keys), s.storeBytes+used
				}
			}
		}
		q, _ := r.queue(draining[0])
		s.pace = q.Source.Pace
		r.samples = append(r.samples, s)
		return true
	})
}

func (r *run) report(v Verdict) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n\nFAULT\tTIMES\n%s\nREPLY\tTIMES\n%s", r.faults.rows(), r.replies.rows())

	fmt.Fprint(table, "\nTIME\tGOROUTINES\tHEAP MB\tRESIDENT MB\tSTORE KEYS\tSTORE DATA MB\tPACE\n")
	for _, s := range r.samples {
		fmt.Fprintf(table, "%s\t%d\t%.1f\t%.1f\t%d\t%.1f\t%.1f\n", s.when, s.replica.Goroutines, s.replica.HeapMB, s.replica.ResidentMB, s.keys, float64(s.storeBytes)/(1<<20), s.pace)
	}

	broken := map[Rule]int{}
	for _, violation := range v.Violations {
		broken[violation.Rule]++
	}
	fmt.Fprint(table, "\nRULE\tVIOLATIONS\tOCCASIONS\n")
	for _, rule := range Rules {
		if fmt.Fprintf(table, "%s\t%d\t", rule, broken[rule]); v.Judged[rule] > 0 {
			fmt.Fprint(table, v.Judged[rule])
		}
		fmt.Fprintln(table)
	}
	table.Flush()

	if n := len(v.Waits); n > 0 {
		fmt.Fprintf(&text, "\nfrom request until seen finished: median %.1fs, p99 %.1fs, longest %.1fs (%s, accepted at %s)\n",
			v.Waits[n/2].Seconds(), v.Waits[n*99/100].Seconds(), v.Waits[n-1].Seconds(), v.Slowest.Key, v.Slowest.Request)
	}
	fmt.Fprintf(&text, "from a live request until its load, undisturbed: longest %.2fs\n", v.LongestLiveWait.Seconds())
	r.note(func(h *History) {
		var unjudged time.Duration
		for _, span := range h.Handovers {
			unjudged += span.End - span.Start
		}
		fmt.Fprintf(&text, "%d loads; %d accepted changes ended as dead ids; %d handovers, lasting %.0fs in all\n",
			len(h.Loads), v.Died, len(h.Handovers), unjudged.Seconds())
	})
	return text.String()
}

// meterCPU returns a function that logs the cores used since, by the test and by
// the processes that it has reaped.
func meterCPU(t *testing.T) func() {
	used := func() (total time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage) // fails only for a bad argument
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return total
	}
	began, before := time.Now(), used()
	return func() { t.Logf("the run used %.2f of a core", (used()-before).Seconds()/time.Since(began).Seconds()) }
}
