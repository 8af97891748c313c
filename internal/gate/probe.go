package gate

import (
	"context"
	"slices"
	"time"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/sleep"
)

const (
	// probeDelay leaves time for ordinary work to show that the source is well.
	probeDelay = 50 * time.Millisecond
	// probeFor is how long after the last real failure the probes go on.
	probeFor = time.Minute
)

// Run sends the probes, until ctx ends. Their results are not stored.
func (g *Gate) Run(ctx context.Context) {
	pauses := growing(250*time.Millisecond, 2*time.Second)
	for ctx.Err() == nil {
		sleep.OrWake(ctx, endless, g.doubted)
		if !g.Tripped() { // once it has, every id waits for the probe
			sleep.For(ctx, probeDelay)
		}
		pauses.Reset()
		for ctx.Err() == nil && g.probe(ctx) {
			sleep.For(ctx, pauses.NextBackOff())
		}
	}
}

// probe loads one id if the source is in doubt, and reports whether to probe again.
func (g *Gate) probe(ctx context.Context) (again bool) {
	began := time.Now()
	id, proven, wanted := g.probeID()
	if !wanted {
		return false
	}
	err := ErrNoTurn
	if id != "" {
		err = g.loadOne(ctx, id)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.succeed(began, id)
		return false
	}
	if ctx.Err() == nil && g.noteError(err) && proven && g.worked.Before(began) {
		g.down = true
	}
	g.probed = began
	sleep.Wake(g.changed)
	return id != ""
}

// probeID chooses the id that worked last, and puts it at the end of the line. If
// none is known, or one has failed already, a suggested id goes first.
func (b *breaker) probeID() (id string, proven, wanted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.inDoubt() || time.Since(b.doubt) > probeFor {
		return "", false, false
	}
	if len(b.good) == 0 || b.down && b.suggested != "" {
		id, b.suggested = b.suggested, ""
		return id, false, true
	}
	last := len(b.good) - 1
	id = b.good[last]
	b.good = slices.Insert(b.good[:last], 0, id)
	return id, true, true
}

func (g *Gate) loadOne(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.Timeout)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		results, _ := g.paced(ctx, lane.Live, workerWait, []string{id})
		done <- results[0].Err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done(): // a source may ignore its context
		return ctx.Err()
	}
}
