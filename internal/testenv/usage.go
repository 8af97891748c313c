package testenv

import (
	"net/http"
	"strconv"
	"strings"
)

// Usage is what a replica holds at one moment.
type Usage struct {
	Goroutines, Connections int
	// HeapMB includes garbage. ResidentMB is 0 on systems that do not report it.
	HeapMB, ResidentMB float64
}

// Usage reads the replica's own metrics. It is all zeros if they do not come.
func (r *Replica) Usage() Usage {
	metrics := map[string]float64{}
	for line := range strings.Lines(string(r.Do(http.MethodGet, "/metrics", nil).Body)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		metrics[name], _ = strconv.ParseFloat(value, 64)
	}
	return Usage{
		Goroutines: int(metrics["go_goroutines"]), Connections: int(metrics["recalc_http_connections"]),
		HeapMB: metrics["go_memstats_heap_alloc_bytes"] / (1 << 20), ResidentMB: metrics["process_resident_memory_bytes"] / (1 << 20),
	}
}
