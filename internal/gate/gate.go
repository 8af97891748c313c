// Package gate decides whose turn it is at a source. Every call of a source, a
// worker's, a reader's or a sweep's, passes through it.
package gate

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/load"
)

const (
	workerWait   = 10 * time.Second
	readerWait   = 5 * time.Second
	readerSitOut = time.Second
	maxHold      = time.Hour
)

// Gate is a breaker in front of a rate limit in front of a source.
type Gate struct {
	*Breaker
	source  load.Source
	limiter *limiter
}

// New returns a gate that shares its rate with other replicas under key.
func New(source load.Source, timeout time.Duration, s *store.Store, key string, log *slog.Logger) *Gate {
	g := &Gate{source: source, limiter: newLimiter(s, key, log)}
	g.Breaker = NewBreaker(load.Func(g.paced), timeout)
	return g
}

// SetRate changes the fleet's limit in calls a second; 0 lifts it.
func (g *Gate) SetRate(perSecond float64) { g.limiter.setRate(perSecond) }

// Listing returns a context under which a sweep's requests keep to the rate.
func (g *Gate) Listing(ctx context.Context) context.Context {
	return load.WithTurns(ctx, &turns{limiter: g.limiter, began: time.Now(), used: 1})
}

func (g *Gate) paced(ctx context.Context, ids []string) []load.Result {
	first := turn{began: time.Now(), reader: load.ForReader(ctx), patience: workerWait, sitOut: workerWait}
	if first.reader {
		first.patience, first.sitOut = readerWait, readerSitOut
	}
	if err := g.limiter.wait(ctx, first); err != nil {
		return load.Failed(len(ids), err)
	}
	results := load.Call(load.WithTurns(ctx, &turns{limiter: g.limiter, began: first.began}), g.source, ids)
	if wait := load.RefusalOf(results[0].Err).Wait; wait > 0 {
		g.limiter.hold(ctx, wait)
	}
	return results
}

// turns paces the requests of one load. The first has had its turn.
type turns struct {
	limiter *limiter
	began   time.Time
	used    int
}

func (t *turns) Next(ctx context.Context, refused error) error {
	if t.used++; t.used == 1 {
		return nil
	}
	if wait := load.RefusalOf(refused).Wait; wait > 0 {
		t.limiter.hold(ctx, wait)
	}
	err := t.limiter.wait(ctx, turn{began: t.began, reader: load.ForReader(ctx), patience: maxHold, sitOut: maxHold})
	// A load that had much of the rate to itself would, if excused, use that up for ever.
	if allowed := t.limiter.perSecond() * time.Since(t.began).Seconds(); err != nil && allowed > 0 && t.limiter.heldFor() <= 0 && float64(t.used) > allowed/4 {
		return fmt.Errorf("the pages take too long at this rate; raise load_timeout, or ask for larger pages: %w", context.DeadlineExceeded)
	}
	return err
}
