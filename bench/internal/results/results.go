// Package results holds a run's figures, in the form that is saved as JSON, and
// turns them into Markdown tables and a chart.
package results

import (
	"slices"
)

// Contender names a column.
type Contender string

// The contenders. Those from Poller on make no promise or do none of the job, and show the ceiling.
const (
	Recalc    Contender = "recalc"
	Asynq     Contender = "asynq"
	BullMQ    Contender = "bullmq"
	River     Contender = "river"
	Graphile  Contender = "graphile"
	Aside     Contender = "rueidisaside"
	Poller    Contender = "poller"
	Unwatched Contender = "unwatched"
	Empty     Contender = "empty"
	FastHTTP  Contender = "fasthttp"
	Source    Contender = "source"
)

// Contenders lists them in the order of the columns.
var Contenders = slices.Concat([]Contender{Recalc}, peers, []Contender{Poller, Unwatched, Empty, FastHTTP, Source})

var (
	peers  = []Contender{Asynq, BullMQ, River, Graphile, Aside}
	titles = map[Contender]string{
		Recalc: "recalc", Asynq: "asynq", BullMQ: "BullMQ", River: "River", Graphile: "Graphile Worker", Aside: "rueidisaside",
		Poller: "Bare poller", Unwatched: "Nothing watching",
		Empty: "Empty `net/http`", FastHTTP: "Empty fasthttp", Source: "Source alone",
	}
)

// Ceiling reports whether c is there only to show the ceiling.
func (c Contender) Ceiling() bool { return c != Recalc && !slices.Contains(peers, c) }

// Headline is the group that the chart shows.
const Headline = "headline"

// Run is everything that one run measured.
type Run struct {
	// Method names the machine, the versions and the flags.
	Method    []string    `json:"method"`
	Workloads []*Workload `json:"workloads"`
	// Faults are trials that failed, and requests that were refused.
	Faults []string `json:"faults"`
}

// Workload is one job, with a sample for each contender and round.
type Workload struct {
	Name  string `json:"name"`
	Group string `json:"group"`
	Title string `json:"title"`
	Rows  []*Row `json:"rows"`
	// Costs is CPU time for each Op, such as an id.
	Op    string               `json:"op,omitempty"`
	Costs map[Contender][]Cost `json:"costs,omitempty"`
}

// Metric is something that a workload measures.
type Metric struct {
	// Name tells it from the workload's first metric, which needs none.
	Name string `json:"name,omitempty"`
	Unit string `json:"unit"`
	// Less says that less is better.
	Less bool `json:"lessIsBetter,omitempty"`
}

// Row is the samples of a metric.
type Row struct {
	Metric
	Samples map[Contender][]float64 `json:"samples"`
}

// Cost is the CPU time of one operation, in microseconds.
type Cost struct {
	Contender float64 `json:"contender"`
	Store     float64 `json:"store"`
	// Harness is the load generator, the source and the slow link.
	Harness float64 `json:"harness"`
}

// Add records a sample.
func (w *Workload) Add(m Metric, c Contender, value float64) {
	i := slices.IndexFunc(w.Rows, func(r *Row) bool { return r.Name == m.Name && r.Unit == m.Unit })
	if i < 0 {
		i, w.Rows = len(w.Rows), append(w.Rows, &Row{m, map[Contender][]float64{}})
	}
	w.Rows[i].Samples[c] = append(w.Rows[i].Samples[c], value)
}

// AddCost records the CPU time of an op.
func (w *Workload) AddCost(op string, c Contender, cost Cost) {
	if w.Costs == nil {
		w.Op, w.Costs = op, map[Contender][]Cost{}
	}
	w.Costs[c] = append(w.Costs[c], cost)
}

// Median returns the middle of values, of which there must be some.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratio is how many times better recalc is than the better peer, if there is an answer.
func (r *Row) ratio() (ratio float64, ok bool) {
	if len(r.Samples[Recalc]) == 0 {
		return 0, false
	}
	var ratios []float64
	for _, peer := range peers {
		if len(r.Samples[peer]) == 0 {
			continue
		}
		over, under := Median(r.Samples[Recalc]), Median(r.Samples[peer])
		if r.Less {
			over, under = under, over
		}
		if over <= 0 || under <= 0 {
			return 0, false
		}
		ratios = append(ratios, over/under)
	}
	if len(ratios) == 0 {
		return 0, false
	}
	return slices.Min(ratios), true
}

// costRow returns one part of the costs, or a sum of parts.
func (w *Workload) costRow(part func(Cost) float64) *Row {
	row := &Row{Metric{Less: true}, map[Contender][]float64{}}
	for c, costs := range w.Costs {
		for _, cost := range costs {
			row.Samples[c] = append(row.Samples[c], part(cost))
		}
	}
	return row
}
