package recalc

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
	"github.com/recalc/recalc/internal/sleep"
)

//go:embed sole.lua
var soleLua string

var soleScript = lua.New(soleLua)

const (
	// ownerLife is how long the record of a queue's owner lasts unused.
	ownerLife = 30 * 24 * time.Hour
	// ownerEvery is how often the record is written again, since a store may lose it.
	ownerEvery = 3 * time.Second
	// ownerRetry is the pause before asking a store that failed again.
	ownerRetry = 100 * time.Millisecond
)

var errNotOwner = errors.New("a service can have only one Sole aggregate")

// confirmOwner makes sure that a Sole aggregate's queue is no other's. Its key
// lacks the aggregate's name, so two would take each other's ids.
func (a *Aggregate) confirmOwner(ctx context.Context) error {
	if !a.cfg.Sole {
		return nil
	}
	key := a.cfg.key(keys.Queue)
	record := keys.Sibling(key, "owner")
	life := strconv.Itoa(int(ownerLife.Seconds()))
	owner, err := a.cfg.QueueStore.Call(soleScript, []string{record}, a.cfg.Name, life).Run(ctx).Strings()
	if err != nil {
		return err
	}
	if owner[0] != a.cfg.Name {
		a.ownerSeen.Store(nil)
		return fmt.Errorf("aggregate %s: %w, and the queue %s belongs to %s; unset Sole or, if that one is gone for good, delete the key %s",
			a.cfg.Name, errNotOwner, key, owner[0], record)
	}
	a.ownerSeen.Store(new(time.Now()))
	return nil
}

// checkOwner is confirmOwner, but free while Run or Follow keeps the record.
func (a *Aggregate) checkOwner(ctx context.Context) error {
	if seen := a.ownerSeen.Load(); seen != nil && time.Since(*seen) < 2*ownerEvery {
		return nil
	}
	return a.confirmOwner(ctx)
}

// ifOwner makes an operator's call, unless that would reach another aggregate's queue.
func (a *Aggregate) ifOwner[T any](ctx context.Context, call func() (T, error)) (none T, err error) {
	if err := a.checkOwner(ctx); err != nil {
		return none, err
	}
	return call()
}

// asOwner calls run once the queue is known to be this aggregate's. If it turns
// out to be another's, it ends run's context and returns that error.
func (a *Aggregate) asOwner(ctx context.Context, run func(context.Context)) error {
	if !a.cfg.Sole {
		run(ctx)
		return nil
	}
	for err := a.confirmOwner(ctx); err != nil; err = a.confirmOwner(ctx) {
		if errors.Is(err, errNotOwner) {
			return err
		}
		if sleep.For(ctx, ownerRetry); ctx.Err() != nil {
			return nil
		}
	}
	ctx, stop := context.WithCancel(ctx)
	lost := make(chan error, 1)
	go func() {
		defer close(lost)
		defer stop()
		for sleep.For(ctx, ownerEvery); ctx.Err() == nil; sleep.For(ctx, ownerEvery) {
			if err := a.confirmOwner(ctx); errors.Is(err, errNotOwner) {
				lost <- err
				return
			}
		}
	}()
	run(ctx)
	stop()
	return <-lost
}
