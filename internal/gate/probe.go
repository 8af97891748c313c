package gate

import (
	"context"
	"time"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
)

// Run sends the probes, until ctx ends. Their results are not stored.
func (b *Breaker) Run(ctx context.Context) {
	probes := pace(probeDelay, 2*time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.doubted:
		}
		probes.Reset()
		// Once it has tripped, every id waits for the probe.
		for end := time.Now().Add(probeDelay); b.Closed() && time.Until(end) > 0 && ctx.Err() == nil; {
			sleep.OrWake(ctx, time.Until(end), b.doubted)
		}
		for ctx.Err() == nil && b.probe(ctx) {
			sleep.For(ctx, probes.NextBackOff())
		}
	}
}

// probe loads an id that worked before, if the source is in doubt, and reports
// whether it still is.
func (b *Breaker) probe(ctx context.Context) (again bool) {
	var id string
	var known bool
	b.locked(func() {
		again = b.healthy.Before(b.doubt) && time.Since(b.doubt) < probeFor
		switch known = len(b.good) > 0; {
		case !again || time.Until(b.heldUntil) > 0:
		case known:
			id = b.good[0]
			b.good = append(b.good[1:], id)
		default:
			id, b.suggested = b.suggested, ""
			again = id != ""
		}
	})
	if id == "" {
		return again
	}
	call, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	began := time.Now()
	done := make(chan error, 1)
	go func() { done <- load.Call(call, b.source, []string{id})[0].Err }()
	var err error
	select {
	case err = <-done:
	case <-call.Done(): // a loader may ignore its context
		err = call.Err()
	}
	b.locked(func() {
		if err == nil {
			b.succeed(began, id)
		} else if ctx.Err() == nil {
			b.fail(err)
			b.probeFailed = b.probeFailed || known
		}
	})
	return err != nil
}
