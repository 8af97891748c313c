package results

import (
	"encoding/json"
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/require"
)

func sample() *Run {
	w := &Workload{Name: "drain", Group: Headline, Title: "Drain <fast>"}
	rate, p99 := Metric{Unit: "ids/s"}, Metric{Name: "p99", Unit: "ms", Less: true}
	for _, value := range []float64{99_000, 29_960, 100} {
		w.Add(rate, Recalc, value)
	}
	w.Add(rate, Asynq, 5000)
	w.Add(rate, BullMQ, 10_000)
	w.Add(rate, Empty, 50_000)
	w.Add(p99, Recalc, 2)
	w.Add(p99, Asynq, 5)
	w.Add(p99, BullMQ, 20)
	w.AddCost("id", Recalc, Cost{Contender: 8, Store: 2, Harness: 100})
	w.AddCost("id", Asynq, Cost{Contender: 20, Store: 20, Harness: 100})
	return &Run{Workloads: []*Workload{w}}
}

func TestRatiosAreOfMediansAndAgainstTheBetterPeer(t *testing.T) {
	text := sample().Markdown()
	require.Contains(t, text, "| Drain <fast> (ids/s) | 30,000 | 5,000 | 10,000 | 50,000 | 2.9x |")
	require.Contains(t, text, "| Drain <fast>: p99 (ms) | 2.00 | 5.00 | 20.0 |  | 2.5x |")
	require.Contains(t, text, "| Drain <fast>, per id | 8.00 + 2.00 (100) | 20.0 + 20.0 (100) | 4.0x |")
	require.NotContains(t, text, titles[Source])
}

func TestSavedRunGivesTheSameTablesAndChart(t *testing.T) {
	saved, err := json.Marshal(sample())
	require.NoError(t, err)
	var run Run
	require.NoError(t, json.Unmarshal(saved, &run))
	require.Equal(t, sample().Markdown(), run.Markdown())
	require.Equal(t, sample().Chart(), run.Chart())

	var svg struct {
		Titles []string `xml:"g>text>tspan"`
	}
	require.NoError(t, xml.Unmarshal([]byte(run.Chart()), &svg))
	require.Subset(t, svg.Titles, []string{"Drain <fast>", "2.9x"})
}
